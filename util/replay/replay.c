/* Drives a replay: records in, effects on the machine and calls to the handler out. */
#include "engine.h"

#include <sys/resource.h>

/* Every binary that is named keeps its files open, and a system-wide recording can have thousands. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

struct error *replay_open(const struct replay_options *options, struct replay **ret)
{
	struct reader_options input = options->input;
	input.order = READER_TIME_ORDER;
	struct reader *reader;
	TRY(reader_open(&input, &reader));
	raise_descriptor_limit();

	struct replay *replay = xmalloc(sizeof(*replay));
	*replay = (struct replay){
		.reader = reader,
		.recording = reader_recording(reader),
		.catalog = catalog_new(reader),
		.finder = finder_new(&options->finder),
		.max_stack = options->max_stack ? (uint32_t)MIN(options->max_stack, UINT32_MAX) : UINT32_MAX,
		.merge_unmapped_callers = options->merge_unmapped_callers,
		.frame_cache = xcalloc(FRAME_CACHE_SIZE, sizeof(*replay->frame_cache)),
	};
	machine_init(&replay->machine, replay->catalog);
	replay->binaries =
		(struct binaries){ .catalog = replay->catalog, .finder = replay->finder, .goal = FIND_SYMBOLS };
	*ret = replay;
	return nullptr;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	binaries_release(&replay->binaries);
	machine_release(&replay->machine);
	finder_free(replay->finder);
	catalog_free(replay->catalog);
	reader_free(replay->reader);
	VEC_RELEASE(&replay->frames);
	index_table_release(&replay->frame_table);
	free(replay->frame_cache);
	VEC_RELEASE(&replay->stack);
	VEC_RELEASE(&replay->stack_addresses);
	VEC_RELEASE(&replay->misses);
	free(replay->unwound);
	VEC_RELEASE(&replay->hits);
	free(replay);
}

static void span_include(struct time_span *span, uint64_t time)
{
	if (time - 1 >= UINT64_MAX - 1) /* 0 and all ones mean "no time" */
		return;
	if (!span->first || time < span->first)
		span->first = time;
	span->last = MAX(span->last, time);
}

/* With :S a sample carries counters, and stands for the increase of each since it was last read. */
static struct error *deliver_counters(struct replay *replay, const struct replay_handler *handler,
				      const struct replay_sample *sample)
{
	struct replay_sample member = *sample;
	for (uint32_t i = 0; i < sample->fields.counter_count; i++) {
		struct counter_step step = reader_step_counter(replay->reader, sample->record, &sample->fields, i);
		member.event = step.event;
		member.fields.id = step.id;
		member.fields.period = step.increase;
		if (step.increase)
			TRY(handler->sample(handler->context, &member));
	}
	return nullptr;
}

static struct error *handle_sample(struct replay *replay, const struct replay_handler *handler,
				   const struct record *record)
{
	static const struct process unknown_process = { .version = UINT32_MAX / 2 };

	replay->totals.samples++;
	span_include(&replay->totals.span, record->time);
	if (!handler->sample)
		return nullptr;
	struct replay_sample sample;
	if (UNLIKELY(!sample_parse(&replay->recording->events.items[record->event], record, &sample.fields)))
		return error_new(ERROR_CORRUPT, "cannot read '%s': sample %zu is shorter than its fields",
				 replay->recording->name, (size_t)replay->totals.samples);

	struct thread *thread = machine_thread(&replay->machine, sample.fields.pid, sample.fields.tid);
	if (UNLIKELY(thread->process->code_before_exec.index) && record_cpumode(record) == PERF_RECORD_MISC_USER)
		machine_end_exec(&replay->machine, thread->process);
	replay->process = thread->process;
	if (UNLIKELY(catalog_in_gap(replay->catalog, record->time))) {
		replay->process = &unknown_process;
		replay->totals.in_gaps++;
	}
	sample.record = record;
	sample.event = record->event;
	sample.task = thread->task != NO_INDEX ? thread->task : machine_task(&replay->machine, thread);
	if (UNLIKELY(sample.fields.counter_count))
		return deliver_counters(replay, handler, &sample);
	return handler->sample(handler->context, &sample);
}

static struct error *handle_other(struct replay *replay, const struct replay_handler *handler,
				  const struct record *record)
{
	machine_apply(&replay->machine, record);
	if (record->type == RECORD_LOST) {
		replay->totals.lost_records += record_lost_count(record);
		replay->totals.lost_chunks++;
	} else if (record->type == RECORD_LOST_SAMPLES) {
		replay->totals.lost_samples += record_lost_count(record);
	}
	return handler->record ? handler->record(handler->context, record) : nullptr;
}

struct error *replay_run(struct replay *replay, const struct replay_handler *handler)
{
	struct time_span span = {};
	for (size_t handled = 0;;) {
		struct record_batch batch;
		TRY(reader_next(replay->reader, &batch));
		if (!batch.count)
			break;
		/* Fetching ahead is wasted on a handler that turns most samples away. */
		bool fetches = replay->frames.count > FEW_FRAMES && replay->leaves_asked > handled / 4;
		replay->leaves_asked = 0;
		handled = batch.count;
		for (const struct record *record = batch.records; record < batch.records + batch.count; record++) {
			if (fetches && batch.records + batch.count - record > FETCH_DISTANCE)
				replay_fetch_ahead(replay, record + FETCH_DISTANCE);
			if (LIKELY(record->type == RECORD_SAMPLE)) {
				TRY(handle_sample(replay, handler, record));
			} else {
				span_include(&span, record->time);
				TRY(handle_other(replay, handler, record));
			}
		}
	}
	span_include(&span, replay->totals.span.first);
	span_include(&span, replay->totals.span.last);
	catalog_finish(replay->catalog, span);
	return nullptr;
}

bool replay_survey_span(struct replay *replay, struct time_span *ret)
{
	if (features_sample_span(&replay->recording->features, &ret->first, &ret->last))
		return true;
	if (replay->recording->seekable)
		reader_survey(replay->reader, nullptr, nullptr, ret);
	return replay->recording->seekable;
}

uint32_t replay_mapped_binary(const struct replay *replay)
{
	return replay->machine.mapped_binary;
}

uint32_t replay_task_of(struct replay *replay, int32_t pid, int32_t tid)
{
	return machine_task(&replay->machine, machine_thread(&replay->machine, pid, tid));
}

const struct recording *replay_recording(const struct replay *replay)
{
	return replay->recording;
}

struct catalog *replay_catalog(const struct replay *replay)
{
	return replay->catalog;
}

struct finder *replay_finder(const struct replay *replay)
{
	return replay->finder;
}

const struct task *replay_task(const struct replay *replay, uint32_t task)
{
	return &replay->machine.tasks.items[task];
}

const char *replay_cgroup_path(const struct replay *replay, uint64_t id)
{
	const uint64_t *number = u64_map_find(&replay->machine.cgroups, id);
	return number ? replay->machine.strings.strings.items[*number].text : nullptr;
}

const struct replay_totals *replay_totals(const struct replay *replay)
{
	return &replay->totals;
}
