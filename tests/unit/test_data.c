/* Seeded properties of the reader and the writer. */
#include "support/unit.h"

#include "base/file.h"
#include "data/reader.h"
#include "data/writer.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { RINGS = 4, MAX_CHAIN = 40, UNKNOWN_TYPE = 200 };

/* A record as it was made. Its number is in the word after a sample's id, and in the first of any other. */
struct made {
	size_t offset;
	uint64_t time;
	uint32_t event;
};

struct model {
	struct event_list events;
	struct outbuf bytes;
	VEC(struct made) records;
};

static void model_release(struct model *model)
{
	event_list_release(&model->events);
	outbuf_release(&model->bytes);
	VEC_RELEASE(&model->records);
}

static void add_record(struct model *model, uint32_t type, uint32_t event, uint64_t time, const uint64_t *words,
		       size_t count)
{
	VEC_PUSH(&model->records, (struct made){ model->bytes.size, time, event });
	struct perf_event_header header = { type, 0, (uint16_t)(sizeof(header) + count * sizeof(*words)) };
	outbuf_write(&model->bytes, &header, sizeof(header));
	outbuf_write(&model->bytes, words, count * sizeof(*words));
}

static void add_random_record(struct model *model, uint64_t time, uint64_t *seed)
{
	uint64_t number = model->records.count, choice = random_next(seed) % 50;
	uint32_t event = random_next(seed) % model->events.count;
	uint64_t id = model->events.items[event].ids.items[0];
	if (choice == 0) {
		add_record(model, UNKNOWN_TYPE, 0, 0, &number, 1);
	} else if (choice < 5) {
		time = choice == 1 ? 0 : time;
		add_record(model, RECORD_LOST_SAMPLES, event, time, (uint64_t[]){ number, time, id }, 3);
	} else {
		uint64_t length = random_next(seed) % MAX_CHAIN;
		uint64_t words[4 + MAX_CHAIN] = { id, number, time, length };
		for (uint64_t i = 0; i < length; i++)
			words[4 + i] = random_next(seed) % 1000;
		add_record(model, RECORD_SAMPLE, event, time, words, 4 + length);
	}
}

/* Rounds of dumps from several rings. A round's times overlap the next one's, repeat, and now and then go back. */
static struct model make_model(uint64_t seed, size_t rounds, size_t most_per_ring)
{
	enum { ROUND_TIME = 10000 };
	struct model model = {};
	for (uint64_t i = 0, count = 1 + random_next(&seed) % 3; i < count; i++) {
		struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .config = i, .sample_id_all = 1 };
		attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN;
		struct event *event = event_list_add(&model.events, &attr, sizeof(attr), i ? nullptr : "first");
		VEC_PUSH(&event->ids, 256 * (i + 1));
	}
	for (uint64_t round = 1; round <= rounds; round++) {
		for (size_t ring = 0; ring < RINGS; ring++) {
			uint64_t count = random_next(&seed) % most_per_ring;
			for (uint64_t i = 0; i < count; i++) {
				uint64_t jitter = random_next(&seed) % 20 ? 0 : random_next(&seed) % 100;
				add_random_record(&model,
						  round * ROUND_TIME + i * (ROUND_TIME + 2000) / count / 8 * 8 + jitter,
						  &seed);
			}
		}
		add_record(&model, RECORD_FINISHED_ROUND, 0, 0, nullptr, 0);
	}
	return model;
}

struct format {
	bool pipe_mode;
	int compression_level;
};

static const struct format formats[] = { { false, 0 }, { true, 0 }, { false, 1 }, { true, 1 } };

struct path {
	char text[64];
};

static struct path path_of(int fd)
{
	struct path path;
	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

/* Returns a descriptor of the written recording. */
static int write_model(const struct model *model, struct format format)
{
	char name[] = "/tmp/idperf-test-XXXXXX";
	CLEANUP(fd_closep) int empty = mkstemp(name);
	struct path descriptor = path_of(empty);
	struct writer_options options = { .path = format.pipe_mode ? descriptor.text : name,
					  .compression_level = format.compression_level };
	CLEANUP(features_release) struct features features = {};
	features_set_string(&features, FEATURE_HOSTNAME, "here");
	CLEANUP(writer_freep) struct writer *writer = nullptr;
	assert_ok(writer_open(&options, &writer));
	assert_int_equal(writer_is_pipe(writer), format.pipe_mode);
	assert_ok(writer_begin(writer, &model->events, &features));
	VEC_FOR_EACH (made, &model->records)
		writer_add(writer, model->bytes.data + made->offset);
	assert_ok(writer_finish(writer));
	int fd = open(name, O_RDWR | O_CLOEXEC);
	assert_int_equal(unlink(name), 0);
	return fd;
}

static struct reader *open_written(const struct model *model, struct format format, enum reader_order order)
{
	CLEANUP(fd_closep) int fd = write_model(model, format);
	struct path path = path_of(fd);
	struct reader *reader = nullptr;
	assert_ok(reader_open(&(struct reader_options){ .path = path.text, .order = order }, &reader));
	return reader;
}

static bool belongs_to_container(const struct record *record)
{
	return record_is_compressed(record) || record->type == RECORD_ATTR || record->type == RECORD_FEATURE;
}

static void assert_is_made(const struct model *model, const struct record *record, size_t number)
{
	assert_in_range(number, 0, model->records.count - 1);
	const struct made *made = &model->records.items[number];
	assert_memory_equal(record->bytes, model->bytes.data + made->offset, record->size);
	assert_int_equal(record->time, made->time);
	assert_int_equal(record->event, made->event);
}

/* Reads to the end, checks that it gives the model's first records, and returns their number. */
static size_t read_prefix(const struct model *model, struct reader *reader)
{
	size_t count = 0;
	for (struct record_batch batch = { .count = 1 }; batch.count;) {
		assert_ok(reader_next(reader, &batch));
		for (size_t i = 0; i < batch.count; i++)
			if (!belongs_to_container(&batch.records[i]))
				assert_is_made(model, &batch.records[i], count++);
	}
	return count;
}

TEST(what_is_written_is_read)
{
	for (uint64_t seed = 1; seed <= 2 * ARRAY_SIZE(formats); seed++) {
		CLEANUP(model_release) struct model model = make_model(seed, 12, 1500);
		CLEANUP(reader_freep)
		struct reader *reader = open_written(&model, formats[seed % ARRAY_SIZE(formats)], READER_FILE_ORDER);
		const struct recording *recording = reader_recording(reader);
		assert_string_equal(features_string(&recording->features, FEATURE_HOSTNAME), "here");
		assert_int_equal(recording->events.count, model.events.count);
		for (size_t i = 0; i < model.events.count; i++)
			assert_string_equal(recording->events.items[i].name, model.events.items[i].name);
		assert_int_equal(read_prefix(&model, reader), model.records.count);
		assert_false(recording->incomplete);
	}
}

static void assert_read_by_time(const struct model *model, struct reader *reader)
{
	size_t count = 0, last_number = 0;
	uint64_t last_time = 0;
	for (struct record_batch batch = { .count = 1 }; batch.count;) {
		assert_ok(reader_next(reader, &batch));
		for (const struct record *record = batch.records; record < batch.records + batch.count; record++) {
			count += !belongs_to_container(record);
			if (!record->time)
				continue;
			size_t number = load_u64(record->bytes + (record->type == RECORD_SAMPLE ? 16 : 8));
			assert_is_made(model, record, number);
			assert_true(record->time > last_time || (record->time == last_time && number > last_number));
			last_time = record->time;
			last_number = number;
		}
	}
	assert_int_equal(count, model->records.count);
}

TEST(time_order_is_a_stable_sort)
{
	for (uint64_t seed = 1; seed <= 2 * ARRAY_SIZE(formats); seed++) {
		CLEANUP(model_release) struct model model = make_model(seed, 12, 1500);
		CLEANUP(reader_freep)
		struct reader *reader = open_written(&model, formats[seed % ARRAY_SIZE(formats)], READER_TIME_ORDER);
		struct time_span span, expected = { .first = UINT64_MAX };
		reader_survey(reader, nullptr, nullptr, &span);
		VEC_FOR_EACH (made, &model.records)
			if (made->time)
				expected = (struct time_span){ MIN(expected.first, made->time),
							       MAX(expected.last, made->time) };
		assert_memory_equal(&span, &expected, sizeof(span));
		assert_read_by_time(&model, reader);
	}
}

/* Keeps the expected warnings out of the test's output. Returns what restore_stderr() needs. */
static int silence_stderr(void)
{
	int saved = dup(STDERR_FILENO);
	CLEANUP(fd_closep) int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	dup2(nowhere, STDERR_FILENO);
	return saved;
}

static void restore_stderr(int *saved)
{
	dup2(*saved, STDERR_FILENO);
	fd_closep(saved);
}

/* Cuts a byte at a time. Once the events themselves are cut, nothing can be read. */
static void assert_cuts_give_prefixes(const struct model *model, struct format format)
{
	CLEANUP(fd_closep) int fd = write_model(model, format);
	CLEANUP(restore_stderr) int saved = silence_stderr();
	struct path path = path_of(fd);
	size_t previous = model->records.count, lengths = 0;
	for (off_t size = lseek(fd, 0, SEEK_END) - 1; size >= 0; size--) {
		assert_int_equal(ftruncate(fd, size), 0);
		CLEANUP(reader_freep) struct reader *reader = nullptr;
		CLEANUP(error_freep)
		struct error *err = reader_open(&(struct reader_options){ .path = path.text }, &reader);
		if (err) {
			assert_int_equal(previous, 0);
			continue;
		}
		size_t count = read_prefix(model, reader);
		assert_true(count <= previous);
		assert_true(reader_recording(reader)->incomplete || format.pipe_mode);
		lengths += count < previous;
		previous = count;
	}
	assert_true(format.compression_level ? lengths > 1 : lengths == model->records.count);
}

TEST(a_cut_recording_gives_a_prefix)
{
	for (uint64_t seed = 1; seed <= ARRAY_SIZE(formats); seed++) {
		CLEANUP(model_release) struct model model = make_model(seed, 3, 6);
		assert_cuts_give_prefixes(&model, formats[seed - 1]);
	}
}

/* Whatever the reader lets through must be safe to take apart. */
static void read_damaged(const char *path, enum reader_order order)
{
	CLEANUP(reader_freep) struct reader *reader = nullptr;
	CLEANUP(error_freep)
	struct error *err = reader_open(&(struct reader_options){ .path = path, .order = order }, &reader);
	for (struct record_batch batch = { .count = 1 }; !err && batch.count;) {
		err = reader_next(reader, &batch);
		for (size_t i = 0; i < batch.count; i++) {
			const struct record *record = &batch.records[i];
			const struct event_list *events = &reader_recording(reader)->events;
			struct sample sample;
			assert_in_range(record->event, 0, events->count - 1);
			if (record->type == RECORD_SAMPLE &&
			    sample_parse(&events->items[record->event], record, &sample))
				assert_true(sample.chain_length * sizeof(uint64_t) < record->size);
		}
	}
	assert_true(!err || strstr(err->message, path));
}

TEST(damage_is_survived_or_named)
{
	CLEANUP(restore_stderr) int saved = silence_stderr();
	for (uint64_t seed = 1; seed <= ARRAY_SIZE(formats); seed++) {
		CLEANUP(model_release) struct model model = make_model(seed, 3, 6);
		CLEANUP(fd_closep) int fd = write_model(&model, formats[seed - 1]);
		struct path path = path_of(fd);
		uint64_t random = seed;
		for (off_t size = lseek(fd, 0, SEEK_END), at = 0; at < size; at++) {
			uint8_t original, damaged = (uint8_t)random_next(&random);
			assert_int_equal(pread(fd, &original, 1, at), 1);
			assert_int_equal(pwrite(fd, &damaged, 1, at), 1);
			read_damaged(path.text, random_next(&random) % 2 ? READER_TIME_ORDER : READER_FILE_ORDER);
			assert_int_equal(pwrite(fd, &original, 1, at), 1);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read),
		cmocka_unit_test(time_order_is_a_stable_sort),
		cmocka_unit_test(a_cut_recording_gives_a_prefix),
		cmocka_unit_test(damage_is_survived_or_named),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
