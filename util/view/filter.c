#include "view/filter.h"

#include "base/cpu_list.h"
#include "base/table.h"
#include "time_filter.h"

enum verdict { UNDECIDED, ACCEPTED, REFUSED };

struct verdicts {
	uint8_t *items;
	size_t count, capacity;
};

struct filter {
	struct replay *replay;
	struct names *names;
	struct string_pool comms, dsos, symbols;
	struct u64_map pids, tids;
	struct cpu_list cpus;
	struct time_ranges times;
	struct verdicts tasks, frames, functions;
};

void filter_options_release(struct filter_options *options)
{
	string_list_release(&options->comms);
	string_list_release(&options->dsos);
	string_list_release(&options->symbols);
	string_list_release(&options->pids);
	string_list_release(&options->tids);
}

static void add_names(struct string_pool *set, const struct string_list *list)
{
	VEC_FOR_EACH (item, list)
		string_pool_intern(set, *item);
}

static struct error *add_ids(struct u64_map *set, const struct string_list *list, const char *option)
{
	VEC_FOR_EACH (item, list) {
		uint64_t id;
		if (!parse_u64(*item, &id) || id > INT32_MAX)
			return error_new(ERROR_USAGE, "bad %s '%s': it is not a number", option, *item);
		u64_map_ensure(set, id, 0);
	}
	return nullptr;
}

static struct error *require_field(const struct recording *recording, uint64_t field, const char *what)
{
	VEC_FOR_EACH (event, &recording->events)
		if (!event_is_dummy(event) && !(event->attr.sample_type & field))
			return error_new(ERROR_UNSUPPORTED, "the samples of '%s' in '%s' have no %s", event->name,
					 recording->name, what);
	return nullptr;
}

struct error *filter_new(const struct filter_options *options, struct replay *replay, struct names *names,
			 struct filter **ret)
{
	CLEANUP(filter_freep) struct filter *filter = xmalloc(sizeof(*filter));
	*filter = (struct filter){ .replay = replay, .names = names };
	add_names(&filter->comms, &options->comms);
	add_names(&filter->dsos, &options->dsos);
	add_names(&filter->symbols, &options->symbols);
	TRY(add_ids(&filter->pids, &options->pids, "--pid"));
	TRY(add_ids(&filter->tids, &options->tids, "--tid"));
	if (options->cpus) {
		TRY(error_wrap(cpu_list_parse(options->cpus, &filter->cpus), "option --cpu"));
		TRY(require_field(replay_recording(replay), PERF_SAMPLE_CPU, "CPU number: record with --sample-cpu"));
	}
	if (options->time) {
		TRY(time_ranges_parse(options->time, replay, &filter->times));
		TRY(require_field(replay_recording(replay), PERF_SAMPLE_TIME, "time: record with -T"));
	}
	*ret = TAKE(filter);
	return nullptr;
}

void filter_free(struct filter *filter)
{
	if (!filter)
		return;
	string_pool_release(&filter->comms);
	string_pool_release(&filter->dsos);
	string_pool_release(&filter->symbols);
	u64_map_release(&filter->pids);
	u64_map_release(&filter->tids);
	VEC_RELEASE(&filter->cpus);
	VEC_RELEASE(&filter->times);
	VEC_RELEASE(&filter->tasks);
	VEC_RELEASE(&filter->frames);
	VEC_RELEASE(&filter->functions);
	free(filter);
}

bool filter_accepts_moment(const struct filter *filter, const struct sample *sample)
{
	if (filter->cpus.count && !cpu_list_has(&filter->cpus, sample->cpu))
		return false;
	VEC_FOR_EACH (range, &filter->times)
		if (sample->time >= range->first && sample->time <= range->last)
			return true;
	return !filter->times.count;
}

static bool name_passes(const struct string_pool *set, const char *name)
{
	return !set->strings.count || string_pool_find(set, name, strlen(name)) != NO_INDEX;
}

static bool id_passes(const struct u64_map *set, int32_t id)
{
	return !set->entries.count || u64_map_find(set, (uint32_t)id);
}

static bool decide_once(struct filter *filter, struct verdicts *verdicts, uint32_t index,
			bool (*decide)(struct filter *filter, uint32_t index))
{
	while (verdicts->count <= index)
		VEC_PUSH(verdicts, UNDECIDED);
	if (verdicts->items[index] == UNDECIDED)
		verdicts->items[index] = decide(filter, index) ? ACCEPTED : REFUSED;
	return verdicts->items[index] == ACCEPTED;
}

static bool task_passes(struct filter *filter, uint32_t index)
{
	const struct task *task = replay_task(filter->replay, index);
	return name_passes(&filter->comms, task->comm) && id_passes(&filter->pids, task->pid) &&
	       id_passes(&filter->tids, task->tid);
}

bool filter_accepts_task(struct filter *filter, uint32_t task)
{
	return decide_once(filter, &filter->tasks, task, task_passes);
}

/* A list is split at commas, which C++ parameters are full of, so a name may leave those out. */
static bool function_passes(struct filter *filter, uint32_t function)
{
	CLEANUP(outbuf_release) struct outbuf brief = {};
	demangle(names_function(filter->names, function)->symbol.name, DEMANGLE_SHORT, &brief);
	return name_passes(&filter->symbols, outbuf_text(&brief)) ||
	       name_passes(&filter->symbols, names_function_name(filter->names, function));
}

static bool frame_passes(struct filter *filter, uint32_t frame)
{
	uint32_t binary = replay_frame(filter->replay, frame)->binary;
	if (!name_passes(&filter->dsos, names_binary_name(filter->names, binary)) &&
	    !name_passes(&filter->dsos, names_binary_path(filter->names, binary)))
		return false;
	if (!filter->symbols.strings.count)
		return true;
	uint32_t function = names_symbol(filter->names, frame);
	return function != NO_INDEX && decide_once(filter, &filter->functions, function, function_passes);
}

bool filter_accepts_frame(struct filter *filter, uint32_t frame)
{
	return (!filter->dsos.strings.count && !filter->symbols.strings.count) ||
	       decide_once(filter, &filter->frames, frame, frame_passes);
}
