#include "view/export.h"

#include "base/pool.h"
#include "base/table.h"
#include "protobuf.h"

#include <libdeflate.h>

/* Field numbers of pprof's profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_TYPE
};
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_OFFSET,
	MAPPING_FILE,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

enum { ENTRIES_PER_PART = 1 << 15, COMPRESSION_LEVEL = 1 };

struct used_binary {
	uint32_t binary;
	uint64_t lowest, highest;
};

struct encoder {
	const struct profile *profile;
	struct string_pool strings, function_keys;
	uint32_t *column_of_event; /* of its sample count, with its period next; NO_INDEX if it is left out */
	uint32_t column_count;
	uint32_t *location_of_frame; /* 0 for a frame that is not used */
	uint32_t location_count;
	struct u64_map mapping_of_binary;
	VEC(struct used_binary) binaries; /* by mapping id less one */
	VEC(struct outbuf) task_labels; /* encoded, by task */
	struct outbuf tables, message, inner;
	struct outbuf *parts; /* compressed: the tables, then the samples */
};

static uint32_t string_id(struct encoder *encoder, const char *text)
{
	/* Protocol buffers insist on UTF-8. */
	CLEANUP(outbuf_release) struct outbuf safe = {};
	outbuf_safe(&safe, text ? text : "");
	return string_pool_add(&encoder->strings, safe.data, safe.size);
}

static void put_value_type(struct encoder *encoder, unsigned field, const char *type, const char *unit)
{
	put_number(&encoder->message, VALUE_TYPE, string_id(encoder, type));
	put_number(&encoder->message, VALUE_UNIT, string_id(encoder, unit));
	put_nested(&encoder->tables, field, &encoder->message);
}

/* The first event gets the names that stores expect of a CPU profile: "samples" and "cpu". */
static void put_sample_types(struct encoder *encoder, uint32_t only_event)
{
	const struct profile *profile = encoder->profile;
	for (uint32_t index = 0; index < profile->totals.count; index++) {
		const struct profile_total *total = &profile->totals.items[index];
		encoder->column_of_event[index] = NO_INDEX;
		if (!total->samples || (only_event != NO_INDEX && index != only_event))
			continue;
		const struct event *event = &replay_recording(profile->replay)->events.items[index];
		bool first = !encoder->column_count;
		CLEANUP(freep) char *count_type = first ? xstrdup("samples") : xasprintf("%s_samples", event->name);
		const char *type = first && event_counts_time(event) ? "cpu" : event->name;
		const char *unit = event_counts_time(event) ? "nanoseconds" : "count";
		put_value_type(encoder, PROFILE_SAMPLE_TYPE, count_type, "count");
		put_value_type(encoder, PROFILE_SAMPLE_TYPE, type, unit);
		if (first) {
			put_value_type(encoder, PROFILE_PERIOD_TYPE, type, unit);
			put_number(&encoder->tables, PROFILE_PERIOD, total->period / total->samples);
			put_number(&encoder->tables, PROFILE_DEFAULT_TYPE, string_id(encoder, type));
		}
		encoder->column_of_event[index] = encoder->column_count;
		encoder->column_count += 2;
	}
}

/* pprof ties a function to one file, so one whose lines lie in several is several. */
static uint32_t function_id(struct encoder *encoder, const struct place *place)
{
	uint64_t key[] = { place->function, (uintptr_t)place->file };
	size_t known = encoder->function_keys.strings.count;
	uint32_t id = string_pool_add(&encoder->function_keys, key, sizeof(key)) + 1;
	if (id > known) {
		struct names *names = encoder->profile->names;
		put_number(&encoder->inner, FUNCTION_ID, id);
		put_number(&encoder->inner, FUNCTION_NAME,
			   string_id(encoder, names_function_name(names, place->function)));
		put_number(&encoder->inner, FUNCTION_SYSTEM_NAME,
			   string_id(encoder, names_function(names, place->function)->symbol.name));
		put_number(&encoder->inner, FUNCTION_FILE, string_id(encoder, place->file));
		put_nested(&encoder->tables, PROFILE_FUNCTION, &encoder->inner);
	}
	return id;
}

static uint64_t mapping_id(struct encoder *encoder, uint32_t binary, uint64_t address)
{
	uint64_t id = *u64_map_ensure(&encoder->mapping_of_binary, binary, encoder->binaries.count + 1);
	if (id > encoder->binaries.count)
		VEC_PUSH(&encoder->binaries, { binary, address, address });
	struct used_binary *used = &encoder->binaries.items[id - 1];
	used->lowest = MIN(used->lowest, address);
	used->highest = MAX(used->highest, address);
	return id;
}

static uint32_t put_location(struct encoder *encoder, uint32_t index)
{
	struct names *names = encoder->profile->names;
	const struct frame *frame = replay_frame(encoder->profile->replay, index);
	uint64_t address = frame->offset - (frame->is_return_address && frame->offset);
	put_number(&encoder->message, LOCATION_ID, ++encoder->location_count);
	if (frame->binary != NO_INDEX)
		put_number(&encoder->message, LOCATION_MAPPING,
			   mapping_id(encoder, names_representative(names, frame->binary), address));
	put_number(&encoder->message, LOCATION_ADDRESS, address);
	struct places places = names_places(names, index);
	for (const struct place *place = places.items; place < places.items + places.count; place++) {
		if (place->function == NO_INDEX)
			continue;
		put_number(&encoder->inner, LINE_FUNCTION, function_id(encoder, place));
		put_number(&encoder->inner, LINE_NUMBER, place->line);
		put_nested(&encoder->message, LOCATION_LINE, &encoder->inner);
	}
	put_nested(&encoder->tables, PROFILE_LOCATION, &encoder->message);
	return encoder->location_count;
}

/* One binary serves every process, so addresses are offsets in it, and its mapping says just that. */
static void put_mapping(struct encoder *encoder, const struct used_binary *used)
{
	const struct profile *profile = encoder->profile;
	const struct build_id *id = profile_build_id(profile, used->binary);
	enum binary_kind kind = catalog_identity(replay_catalog(profile->replay), used->binary)->kind;
	struct outbuf *message = &encoder->message;
	put_number(message, MAPPING_ID, (uint64_t)(used - encoder->binaries.items) + 1);
	put_number(message, MAPPING_START, kind == BINARY_KERNEL || kind == BINARY_JIT ? used->lowest : 0);
	put_number(message, MAPPING_LIMIT, MIN(used->highest, UINT64_MAX - 1) + 1);
	put_number(message, MAPPING_FILE, string_id(encoder, names_binary_path(profile->names, used->binary)));
	put_number(message, MAPPING_BUILD_ID, string_id(encoder, build_id_format(id).text));
	/* A reader may look for missing names by id, but must not take them from whatever is at the path. */
	bool settled = names_symbols(profile->names, used->binary) || !id->size;
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		put_number(message, field, settled);
	put_nested(&encoder->tables, PROFILE_MAPPING, message);
}

static void put_label(struct encoder *encoder, struct outbuf *out, const char *key, unsigned field, uint64_t value)
{
	put_number(&encoder->inner, LABEL_KEY, string_id(encoder, key));
	put_number(&encoder->inner, field, value);
	put_nested(out, SAMPLE_LABEL, &encoder->inner);
}

static void encode_task(struct encoder *encoder, uint32_t index)
{
	while (encoder->task_labels.count <= index)
		VEC_PUSH(&encoder->task_labels, {});
	struct outbuf *labels = &encoder->task_labels.items[index];
	if (labels->size)
		return;
	const struct task *task = replay_task(encoder->profile->replay, index);
	put_label(encoder, labels, "thread", LABEL_TEXT, string_id(encoder, task->comm));
	put_label(encoder, labels, "pid", LABEL_NUMBER, (uint64_t)(int64_t)task->pid);
	put_label(encoder, labels, "tid", LABEL_NUMBER, (uint64_t)(int64_t)task->tid);
}

static bool is_exported(const struct encoder *encoder, const struct profile_entry *entry)
{
	return !entry->filtered && encoder->column_of_event[entry->event] != NO_INDEX;
}

/* pprof takes the first mapping for the program. Here that is the busiest file that is no library. */
static void reserve_program_mapping(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	const struct catalog *catalog = replay_catalog(profile->replay);
	CLEANUP(freep) uint64_t *samples_in_binary = xcalloc(catalog_count(catalog), sizeof(uint64_t));
	VEC_FOR_EACH (entry, &profile->entries) {
		uint32_t binary = replay_frame(profile->replay, entry->leaf)->binary;
		if (binary != NO_INDEX && is_exported(encoder, entry))
			samples_in_binary[binary] += entry->samples;
	}
	uint32_t program = NO_INDEX;
	for (uint32_t binary = 0; binary < catalog_count(catalog); binary++) {
		const struct identity *identity = catalog_identity(catalog, binary);
		if (identity->kind == BINARY_FILE && !ends_with(identity->short_name, ".so") &&
		    !strstr(identity->short_name, ".so.") &&
		    samples_in_binary[binary] > (program == NO_INDEX ? 0 : samples_in_binary[program]))
			program = binary;
	}
	if (program != NO_INDEX)
		mapping_id(encoder, names_representative(profile->names, program), 0);
}

static void put_tables(struct encoder *encoder, const struct string_list *caveats)
{
	const struct profile *profile = encoder->profile;
	reserve_program_mapping(encoder);
	VEC_FOR_EACH (entry, &profile->entries) {
		if (!is_exported(encoder, entry))
			continue;
		encode_task(encoder, entry->task);
		struct stack stack = profile_stack(profile, entry);
		for (uint32_t i = stack.depth; i-- > 0;)
			if (UNLIKELY(!encoder->location_of_frame[stack.frames[i]]))
				encoder->location_of_frame[stack.frames[i]] = put_location(encoder, stack.frames[i]);
	}
	VEC_FOR_EACH (used, &encoder->binaries)
		put_mapping(encoder, used);

	struct time_span span = replay_totals(profile->replay)->span;
	struct clock_reference clock;
	if (features_clock(&replay_recording(profile->replay)->features, &clock))
		put_number(&encoder->tables, PROFILE_TIME, clock.wall_ns + (span.first - clock.clock_ns));
	put_number(&encoder->tables, PROFILE_DURATION, span.last - span.first);

	VEC_FOR_EACH (caveat, caveats)
		put_number(&encoder->tables, PROFILE_COMMENT, string_id(encoder, *caveat));
	VEC_FOR_EACH (string, &encoder->strings.strings)
		put_bytes(&encoder->tables, PROFILE_STRING, string->text, string->length);
}

static void put_samples(const struct encoder *encoder, size_t first, struct outbuf *out)
{
	const struct profile *profile = encoder->profile;
	CLEANUP(outbuf_release) struct outbuf sample = {};
	CLEANUP(outbuf_release) struct outbuf packed = {};
	for (size_t index = first; index < MIN(first + ENTRIES_PER_PART, profile->entries.count); index++) {
		const struct profile_entry *entry = &profile->entries.items[index];
		if (!is_exported(encoder, entry))
			continue;
		struct stack stack = profile_stack(profile, entry);
		for (uint32_t i = 0; i < stack.depth; i++)
			put_varint(&packed, encoder->location_of_frame[stack.frames[i]]);
		put_nested(&sample, SAMPLE_LOCATIONS, &packed);
		for (uint32_t column = 0; column < encoder->column_count; column += 2) {
			bool own = column == encoder->column_of_event[entry->event];
			put_varint(&packed, own ? entry->samples : 0);
			put_varint(&packed, own ? entry->period : 0);
		}
		put_nested(&sample, SAMPLE_VALUES, &packed);
		const struct outbuf *labels = &encoder->task_labels.items[entry->task];
		outbuf_write(&sample, labels->data, labels->size);
		put_nested(out, PROFILE_SAMPLE, &sample);
	}
}

/* Both a message's fields and gzip members may simply follow one another, so the parts are made side by side. */
static void compress_part(void *context, size_t part)
{
	const struct encoder *encoder = context;
	CLEANUP(outbuf_release) struct outbuf samples = {};
	if (part)
		put_samples(encoder, (part - 1) * ENTRIES_PER_PART, &samples);
	const struct outbuf *plain = part ? &samples : &encoder->tables;
	if (!plain->size)
		return;
	struct libdeflate_compressor *compressor = alloc_checked(libdeflate_alloc_compressor(COMPRESSION_LEVEL));
	size_t bound = libdeflate_gzip_compress_bound(compressor, plain->size);
	struct outbuf *packed = &encoder->parts[part];
	packed->size =
		libdeflate_gzip_compress(compressor, plain->data, plain->size, outbuf_reserve(packed, bound), bound);
	libdeflate_free_compressor(compressor);
}

void export_pprof(const struct profile *profile, uint32_t event, const struct string_list *caveats, struct outbuf *out)
{
	size_t part_count = 1 + ALIGN_UP(profile->entries.count, ENTRIES_PER_PART) / ENTRIES_PER_PART;
	struct encoder encoder = {
		.profile = profile,
		.column_of_event = xcalloc(profile->totals.count, sizeof(uint32_t)),
		.location_of_frame = xcalloc(replay_frame_count(profile->replay), sizeof(uint32_t)),
		.parts = xcalloc(part_count, sizeof(struct outbuf)),
	};
	string_id(&encoder, "");
	put_sample_types(&encoder, event);
	put_tables(&encoder, caveats);
	pool_run(part_count, compress_part, &encoder);
	for (size_t part = 0; part < part_count; part++) {
		outbuf_write(out, encoder.parts[part].data, encoder.parts[part].size);
		outbuf_release(&encoder.parts[part]);
	}

	free(encoder.parts);
	free(encoder.column_of_event);
	free(encoder.location_of_frame);
	string_pool_release(&encoder.strings);
	string_pool_release(&encoder.function_keys);
	u64_map_release(&encoder.mapping_of_binary);
	VEC_RELEASE(&encoder.binaries);
	VEC_FOR_EACH (labels, &encoder.task_labels)
		outbuf_release(labels);
	VEC_RELEASE(&encoder.task_labels);
	outbuf_release(&encoder.tables);
	outbuf_release(&encoder.message);
	outbuf_release(&encoder.inner);
}
