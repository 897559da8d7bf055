#include "view/profile.h"

#include "aggregator.h"
#include "base/table.h"
#include "collect/unpack.h"

struct loader {
	const struct profile_options *options;
	struct profile *profile;
	struct aggregator *aggregator;
	profile_sieve *sieve;
	void *sieve_context;
	VEC(uint32_t) stand_ins; /* by task */
	struct u64_map first_task_of_name;
};

static inline void add_to_total(struct profile *profile, uint32_t event, uint64_t samples, uint64_t period)
{
	while (UNLIKELY(profile->totals.count <= event))
		VEC_PUSH(&profile->totals, {});
	profile->totals.items[event].samples += samples;
	profile->totals.items[event].period += period;
}

static uint32_t stand_in_for(struct loader *loader, uint32_t task)
{
	while (UNLIKELY(loader->stand_ins.count <= task)) {
		uint32_t next = (uint32_t)loader->stand_ins.count;
		const char *name = replay_task(loader->profile->replay, next)->comm;
		VEC_PUSH(&loader->stand_ins,
			 (uint32_t)*u64_map_ensure(&loader->first_task_of_name, (uintptr_t)name, next));
	}
	return loader->stand_ins.items[task];
}

static struct error *add_sample(void *context, const struct replay_sample *sample)
{
	struct loader *loader = context;
	const struct profile_options *options = loader->options;
	struct profile *profile = loader->profile;
	if (!filter_accepts_moment(profile->filter, &sample->fields))
		return nullptr;
	if (loader->sieve && !loader->sieve(loader->sieve_context, profile, sample)) {
		add_to_total(profile, sample->event, 1, sample->fields.period);
		return nullptr;
	}

	uint32_t leaf = replay_leaf(profile->replay, sample);
	struct profile_entry *entry =
		aggregator_add(loader->aggregator,
			       options->stacks ? replay_stack(profile->replay, sample) : (struct stack){ &leaf, 1 });
	entry->event = sample->event;
	entry->task = options->merge_threads ? stand_in_for(loader, sample->task) : sample->task;
	entry->leaf = leaf;
	entry->cpu = options->by_cpu ? sample->fields.cpu : -1;
	entry->cgroup = options->by_cgroup ? sample->fields.cgroup : 0;
	entry->period = sample->fields.period;
	names_prefetch(profile->names);
	return nullptr;
}

static void sum_and_filter(struct profile *profile)
{
	while (profile->totals.count < replay_recording(profile->replay)->events.count)
		VEC_PUSH(&profile->totals, {});
	VEC_FOR_EACH (entry, &profile->entries) {
		add_to_total(profile, entry->event, entry->samples, entry->period);
		entry->filtered = !filter_accepts_task(profile->filter, entry->task) ||
				  !filter_accepts_frame(profile->filter, entry->leaf);
	}
}

struct error *profile_load(const struct profile_options *options, struct profile **ret)
{
	return profile_load_sifted(options, nullptr, nullptr, ret);
}

struct error *profile_load_sifted(const struct profile_options *options, profile_sieve *sieve, void *context,
				  struct profile **ret)
{
	CLEANUP(profile_freep) struct profile *profile = xcalloc(1, sizeof(*profile));
	struct profile_options effective = *options;
	TRY(archive_open_input(&effective.replay.input, &effective.replay.finder));
	TRY(replay_open(&effective.replay, &profile->replay));

	if (options->stacks && !replay_has_stacks(profile->replay)) {
		effective.stacks = false;
		effective.names.inlines &= options->inlines_without_stacks;
	}
	profile->has_callers = effective.stacks;
	effective.merge_threads &= !options->filter.pids.count && !options->filter.tids.count;
	profile->names = names_new(profile->replay, &effective.names);
	TRY(filter_new(&options->filter, profile->replay, profile->names, &profile->filter));

	struct loader loader = { .options = &effective,
				 .profile = profile,
				 .aggregator = aggregator_new(profile),
				 .sieve = sieve,
				 .sieve_context = context };
	struct error *err =
		replay_run(profile->replay, &(struct replay_handler){ .sample = add_sample, .context = &loader });
	aggregator_finish(loader.aggregator);
	VEC_RELEASE(&loader.stand_ins);
	u64_map_release(&loader.first_task_of_name);
	TRY(err);
	names_resolve_all(profile->names);
	sum_and_filter(profile);
	*ret = TAKE(profile);
	return nullptr;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	filter_free(profile->filter);
	names_free(profile->names);
	replay_free(profile->replay);
	VEC_RELEASE(&profile->entries);
	VEC_RELEASE(&profile->totals);
	VEC_RELEASE(&profile->stacks);
	arena_release(&profile->arena);
	free(profile);
}

/* "cycles" also stands for "cycles:P" and "cycles/period=1/". */
static bool event_is_called(const struct event *event, const char *name)
{
	return starts_with(event->name, name) && strchr(":/", event->name[strlen(name)]);
}

struct error *profile_choose_event(const struct profile *profile, const char *name, uint32_t *ret)
{
	const struct recording *recording = replay_recording(profile->replay);
	CLEANUP(outbuf_release) struct outbuf sampled = {};
	*ret = NO_INDEX;
	for (uint32_t event = 0; event < profile->totals.count; event++) {
		const struct event *candidate = &recording->events.items[event];
		if (!profile->totals.items[event].samples)
			continue;
		outbuf_printf(&sampled, "%s%s", sampled.size ? ", " : "", candidate->name);
		if (name ? text_equal(candidate->name, name) || (*ret == NO_INDEX && event_is_called(candidate, name)) :
			   *ret == NO_INDEX)
			*ret = event;
	}
	if (!sampled.size && !replay_totals(profile->replay)->samples)
		return error_new(ERROR_NOT_FOUND, "'%s' has no samples", recording->name);
	if (sampled.size && *ret == NO_INDEX)
		return error_new(ERROR_NOT_FOUND, "'%s' has no samples of '%s', only of %s", recording->name, name,
				 outbuf_text(&sampled));
	VEC_FOR_EACH (entry, &profile->entries)
		if (!entry->filtered && (!name || entry->event == *ret))
			return nullptr;
	return error_new(ERROR_NOT_FOUND, "no sample of '%s' passes the filters", recording->name);
}

const struct build_id *profile_build_id(const struct profile *profile, uint32_t binary)
{
	const struct identity *identity = catalog_identity(replay_catalog(profile->replay), binary);
	const struct build_id *found = &names_found(profile->names, binary)->id;
	return found->size ? found : &identity->id;
}

bool events_measure_alike(const struct event *a, const struct event *b)
{
	return (a->attr.type == b->attr.type && a->attr.config == b->attr.config) ||
	       (event_counts_time(a) && event_counts_time(b));
}

bool event_counts_time(const struct event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       (event->attr.config == PERF_COUNT_SW_CPU_CLOCK || event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}
