#include "view/profile.h"

#include "base/table.h"

struct loader {
	const struct profile_options *options;
	struct profile *profile;
	struct index_table entry_table, stack_table;
	VEC(uint32_t) stack_of_leaf; /* without stacks: plus one, by frame */
	VEC(uint32_t) first_entry; /* by stack */
	uint32_t prefetched_frames;
};

static void loader_release(struct loader *loader)
{
	index_table_release(&loader->entry_table);
	index_table_release(&loader->stack_table);
	VEC_RELEASE(&loader->stack_of_leaf);
	VEC_RELEASE(&loader->first_entry);
}

static uint32_t add_stack(struct loader *loader, struct stack stack)
{
	struct profile *profile = loader->profile;
	stack.frames = arena_memdup(&profile->arena, stack.frames, stack.depth * sizeof(*stack.frames));
	VEC_PUSH(&profile->stacks, stack);
	VEC_PUSH(&loader->first_entry, NO_INDEX);
	while (loader->prefetched_frames < replay_frame_count(profile->replay))
		names_prefetch(profile->names, loader->prefetched_frames++);
	return (uint32_t)profile->stacks.count - 1;
}

static uint32_t intern_stack(struct loader *loader, struct stack stack)
{
	size_t size = stack.depth * sizeof(*stack.frames);
	uint64_t hash = hash_bytes(stack.frames, size);
	INDEX_TABLE_FOR_EACH (index, &loader->stack_table, hash) {
		const struct stack *known = &loader->profile->stacks.items[index];
		if (known->depth == stack.depth && memcmp(known->frames, stack.frames, size) == 0)
			return index;
	}
	uint32_t index = add_stack(loader, stack);
	index_table_add(&loader->stack_table, hash, index);
	return index;
}

static uint32_t intern_leaf(struct loader *loader, uint32_t leaf)
{
	while (loader->stack_of_leaf.count <= leaf)
		VEC_PUSH(&loader->stack_of_leaf, 0);
	if (!loader->stack_of_leaf.items[leaf])
		loader->stack_of_leaf.items[leaf] = add_stack(loader, (struct stack){ &leaf, 1 }) + 1;
	return loader->stack_of_leaf.items[leaf] - 1;
}

static bool same_key(const struct profile_entry *a, const struct profile_entry *b)
{
	return a->task == b->task && a->stack == b->stack && a->event == b->event && a->leaf == b->leaf &&
	       a->cpu == b->cpu && a->cgroup == b->cgroup;
}

static uint64_t hash_key(const struct profile_entry *key)
{
	return hash_pair(
		hash_pair((uint64_t)key->task << 32 | key->stack, (uint64_t)key->event << 32 | (uint32_t)key->cpu),
		key->cgroup ^ key->leaf);
}

/* Most stacks have one entry, which `first_entry` finds, so only the entries of the others enter the table. */
static struct profile_entry *intern_entry(struct loader *loader, const struct profile_entry *key)
{
	struct profile *profile = loader->profile;
	uint32_t *first = &loader->first_entry.items[key->stack];
	if (*first == NO_INDEX) {
		*first = (uint32_t)profile->entries.count;
	} else if (same_key(&profile->entries.items[*first], key)) {
		return &profile->entries.items[*first];
	} else {
		uint64_t hash = hash_key(key);
		INDEX_TABLE_FOR_EACH (index, &loader->entry_table, hash)
			if (same_key(&profile->entries.items[index], key))
				return &profile->entries.items[index];
		index_table_add(&loader->entry_table, hash, (uint32_t)profile->entries.count);
	}
	VEC_PUSH(&profile->entries, *key);
	return &profile->entries.items[profile->entries.count - 1];
}

static struct error *add_sample(void *context, const struct replay_sample *sample)
{
	struct loader *loader = context;
	const struct profile_options *options = loader->options;
	struct profile *profile = loader->profile;
	if (!filter_accepts_moment(profile->filter, &sample->fields))
		return NULL;

	struct profile_entry key = {
		.event = sample->event,
		.task = sample->task,
		.leaf = replay_leaf(profile->replay, sample),
		.cpu = options->by_cpu ? sample->fields.cpu : -1,
		.cgroup = options->by_cgroup ? sample->fields.cgroup : 0,
	};
	key.stack = options->stacks ? intern_stack(loader, replay_stack(profile->replay, sample)) :
				      intern_leaf(loader, key.leaf);
	struct profile_entry *entry = intern_entry(loader, &key);
	entry->samples++;
	entry->period += sample->fields.period;
	return NULL;
}

static void sum_and_filter(struct profile *profile)
{
	while (profile->totals.count < replay_recording(profile->replay)->events.count)
		VEC_PUSH(&profile->totals, { 0 });
	VEC_FOR_EACH (entry, &profile->entries) {
		profile->totals.items[entry->event].samples += entry->samples;
		profile->totals.items[entry->event].period += entry->period;
		entry->filtered = !filter_accepts_task(profile->filter, entry->task) ||
				  !filter_accepts_frame(profile->filter, entry->leaf);
	}
}

struct error *profile_load(const struct profile_options *options, struct profile **ret)
{
	CLEANUP(profile_freep) struct profile *profile = xcalloc(1, sizeof(*profile));
	TRY(replay_open(&options->replay, &profile->replay));

	struct profile_options effective = *options;
	if (options->stacks && !replay_has_stacks(profile->replay)) {
		effective.stacks = false;
		effective.names.inlines &= options->inlines_without_stacks;
	}
	profile->names = names_new(profile->replay, &effective.names);
	TRY(filter_new(&options->filter, profile->replay, profile->names, &profile->filter));

	CLEANUP(loader_release) struct loader loader = { .options = &effective, .profile = profile };
	TRY(replay_run(profile->replay, &(struct replay_handler){ .sample = add_sample, .context = &loader }));
	names_resolve_all(profile->names);
	sum_and_filter(profile);
	*ret = TAKE(profile);
	return NULL;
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
	CLEANUP(outbuf_release) struct outbuf sampled = { 0 };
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
	if (!sampled.size)
		return error_new(ERROR_NOT_FOUND, "'%s' has no samples", recording->name);
	if (*ret == NO_INDEX)
		return error_new(ERROR_NOT_FOUND, "'%s' has no samples of '%s', only of %s", recording->name, name,
				 outbuf_text(&sampled));
	VEC_FOR_EACH (entry, &profile->entries)
		if (!entry->filtered && (!name || entry->event == *ret))
			return NULL;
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
