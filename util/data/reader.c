#include "base/log.h"
#include "base/progress.h"
#include "deferred.h"
#include "sorter.h"

enum { BATCHES_PER_PROGRESS = 64 };

struct reader {
	struct recording recording;
	struct decoder decoder;
	struct input input;
	struct lanes lanes;
	size_t current_lane;
	struct sorter *sorter; /* Null when records go out as stored */
	struct stream_batch batch;
	bool warned;
	struct progress progress;
	uint64_t batch_count;
	struct u64_map counter_values;

	/* The leading records that reader_open() had to read, until they are given out. */
	VEC(struct record) prologue;
	struct arena prologue_bytes;

	bool joins_callchains;
	struct joiner joiner;
};

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	progress_release(&reader->progress);
	u64_map_release(&reader->counter_values);
	joiner_release(&reader->joiner);
	sorter_free(reader->sorter);
	lanes_release(&reader->lanes);
	VEC_RELEASE(&reader->prologue);
	arena_release(&reader->prologue_bytes);
	input_release(&reader->input);
	decoder_release(&reader->decoder);
	event_list_release(&reader->recording.events);
	features_release(&reader->recording.features);
	free(reader);
}

const struct recording *reader_recording(const struct reader *reader)
{
	return &reader->recording;
}

/* The index of the event that has this sample id, or NO_INDEX. */
static uint32_t reader_event_of_id(const struct reader *reader, uint64_t id)
{
	const uint64_t *event = u64_map_find(&reader->decoder.event_of_id, id);
	return event ? (uint32_t)*event : NO_INDEX;
}

struct counter_step reader_step_counter(struct reader *reader, const struct record *record, const struct sample *sample,
					uint32_t index)
{
	const struct event *leader = &reader->recording.events.items[record->event];
	struct sample_counter counter = sample_counter(leader, sample, index);
	bool has_ids = leader->attr.read_format & PERF_FORMAT_ID;
	uint32_t event = has_ids ? reader_event_of_id(reader, counter.id) : record->event + index;
	if (event >= reader->recording.events.count)
		return (struct counter_step){};
	/* An inherited counter is read per thread, all under one id. */
	uint64_t key = hash_pair(hash_pair(counter.id, event), leader->attr.inherit ? (uint32_t)sample->tid : 0);
	uint64_t *last = u64_map_ensure(&reader->counter_values, key, 0);
	uint64_t increase = counter.value >= *last ? counter.value - *last : counter.value;
	*last = counter.value;
	return (struct counter_step){ counter.id, increase, event };
}

static void note_incomplete(struct reader *reader)
{
	reader->recording.incomplete = true;
	if (!reader->warned)
		log_warning("'%s' %s; reading the records that are whole", reader->recording.name,
			    reader->input.killed ? "was never finished: its recorder was killed or is still running" :
						   "is cut short");
	reader->warned = true;
}

/* Reads the lane's next records into the reader's batch. */
static struct error *read_lane(struct reader *reader, struct lane *lane)
{
	struct stream_batch *batch = &reader->batch;
	TRY(lanes_read(&reader->lanes, lane, batch));
	struct error *err = batch->count == 1 ? decoder_apply(&reader->decoder, &batch->records[0]) : nullptr;
	if (lane->stream.torn)
		note_incomplete(reader);
	if (!err)
		return nullptr;
	batch->count = 0;
	return lanes_judge(&reader->lanes, lane, err);
}

static struct error *read_prologue(struct reader *reader)
{
	struct lane *lane = &reader->lanes.items[0];
	for (size_t total_size = 0; total_size <= MAX_PROLOGUE_SIZE;) {
		uint32_t type;
		TRY(error_wrap(stream_peek_type(&lane->stream, &type), "cannot read '%s'", reader->recording.name));
		if (type != RECORD_ATTR && type != RECORD_FEATURE && type != RECORD_EVENT_TYPE &&
		    type != RECORD_TRACING_DATA)
			return nullptr;
		TRY(read_lane(reader, lane));
		if (lane->ended)
			return nullptr;
		struct record record = reader->batch.records[0];
		size_t size = (size_t)record.size + record.payload_size;
		record.bytes = arena_memdup(&reader->prologue_bytes, record.bytes, size);
		VEC_PUSH(&reader->prologue, record);
		total_size += size + sizeof(record);
	}
	return error_new(ERROR_LIMIT, "cannot read '%s': its events and features take more than %d MB",
			 reader->recording.name, MAX_PROLOGUE_SIZE >> 20);
}

struct error *reader_open(const struct reader_options *options, struct reader **ret)
{
	CLEANUP(reader_freep) struct reader *reader = xcalloc(1, sizeof(*reader));
	struct recording *recording = &reader->recording;
	const struct reader *again = options->again;
	reader->decoder.recording = recording;
	reader->warned = again != nullptr;
	TRY(again ? input_reopen(&reader->input, &again->input, &again->recording, &reader->decoder) :
		    input_open(&reader->input, options, &reader->decoder));

	lanes_init(&reader->lanes, &reader->input, &reader->decoder);
	TRY(read_prologue(reader));
	if (!recording->events.count)
		return error_new(ERROR_CORRUPT, "cannot read '%s': it describes no events", recording->name);
	if (recording->incomplete)
		note_incomplete(reader);

	reader->joins_callchains =
		options->order != READER_FILE_ORDER && event_list_defers_callchains(&recording->events);
	progress_init(&reader->progress, "Reading the recording", lanes_position(&reader->lanes).total);
	/* Without times on the other records, sorting would take samples away from the mappings they came between. */
	if ((options->order == READER_TIME_ORDER || reader->joins_callchains) &&
	    recording->events.items[0].attr.sample_id_all)
		reader->sorter = sorter_new(&reader->lanes, &reader->decoder);
	else
		block_pool_start_pager(&reader->lanes.pool);
	*ret = TAKE(reader);
	return nullptr;
}

static struct error *next_as_stored(struct reader *reader)
{
	reader->batch.count = 0;
	for (; reader->current_lane < reader->lanes.count; reader->current_lane++) {
		struct lane *lane = &reader->lanes.items[reader->current_lane];
		if (!lane->ended)
			TRY(read_lane(reader, lane));
		if (!lane->ended)
			break;
		stream_release(&lane->stream);
	}
	return nullptr;
}

static struct error *next_by_time(struct reader *reader)
{
	TRY(sorter_next(reader->sorter, &reader->batch));
	if (sorter_position(reader->sorter).torn)
		note_incomplete(reader);
	return nullptr;
}

static void show_progress(struct reader *reader)
{
	if (++reader->batch_count % BATCHES_PER_PROGRESS == 0)
		progress_update(
			&reader->progress,
			(reader->sorter ? sorter_position(reader->sorter) : lanes_position(&reader->lanes)).done);
}

struct error *reader_next(struct reader *reader, struct record_batch *ret)
{
	const struct stream_batch *batch = &reader->batch;
	if (reader->prologue.count) {
		*ret = (struct record_batch){ reader->prologue.items, reader->prologue.count,
					      reader->recording.data_offset, reader->input.files.items[0].name, false };
		reader->prologue.count = 0;
		return nullptr;
	}
	*ret = (struct record_batch){};
	do {
		TRY(reader->sorter ? next_by_time(reader) : next_as_stored(reader));
		const char *file = reader->input.files.items[MIN(reader->current_lane, reader->lanes.count - 1)].name;
		*ret = (struct record_batch){ batch->records, batch->count, batch->offset, file, batch->decompressed };
		if (reader->joins_callchains)
			joiner_process(&reader->joiner, &reader->recording.events, ret);
	} while (!ret->count && batch->count);
	if (ret->count)
		show_progress(reader);
	else
		progress_release(&reader->progress);
	return nullptr;
}

struct survey {
	record_visitor *visit;
	void *context;
	struct time_span *span; /* or null */
	uint64_t records_left;
};

static void survey_stream(struct stream *stream, struct survey *survey)
{
	struct stream_batch batch;
	struct time_span *span = survey->span;
	CLEANUP(error_freep) struct error *err = nullptr;
	stream->skip_compressed = !span;
	while (survey->records_left && !(err = stream_next(stream, &batch)) && batch.count) {
		const struct record *first = &batch.records[0];
		if (survey->visit && (first->type == RECORD_EVENT_UPDATE || first->type == RECORD_BUILD_ID))
			survey->visit(survey->context, first);
		for (const struct record *record = first; span && record < first + batch.count; record++) {
			/* A time of 0 wraps around to the largest number, and so is never the first. */
			span->first = MIN(span->first - 1, record->time - 1) + 1;
			span->last = MAX(span->last, record->time);
			if (survey->visit &&
			    (record->type == RECORD_COMM || record->type == RECORD_FORK || record->type == RECORD_EXIT))
				survey->visit(survey->context, record);
		}
		survey->records_left -= MIN(survey->records_left, batch.count);
	}
}

static void survey_files(struct reader *reader, struct survey survey)
{
	CLEANUP(block_pool_release) struct block_pool pool = {};
	if (survey.records_left == UINT64_MAX)
		block_pool_start_pager(&pool);
	for (size_t i = 0; reader->recording.seekable && i < reader->input.files.count; i++) {
		CLEANUP(stream_release) struct stream stream = input_stream(&reader->input, i, &pool, &reader->decoder);
		survey_stream(&stream, &survey);
	}
}

void reader_survey(struct reader *reader, record_visitor *visit, void *context, struct time_span *span_ret)
{
	if (span_ret)
		*span_ret = (struct time_span){};
	survey_files(reader, (struct survey){ visit, context, span_ret, UINT64_MAX });
}

void reader_survey_start(struct reader *reader, record_visitor *visit, void *context, size_t count)
{
	survey_files(reader, (struct survey){ visit, context, nullptr, count });
}
