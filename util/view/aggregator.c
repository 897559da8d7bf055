#include "aggregator.h"

#include "base/pool.h"
#include "base/table.h"

enum {
	BATCH_SAMPLES = 8192,
	BATCH_FRAMES = 1 << 18,
	FETCH_AHEAD = 32,
	CACHED_ENTRIES = 8192, /* so few stay in the processor without being asked for */
};

struct batch {
	struct counts *counts;
	VEC(struct profile_entry) samples; /* each one's `stack` holds its depth */
	VEC(uint32_t) frames;
};

/* What the counting thread owns. Most stacks have one entry, so only their others enter the table. */
struct counts {
	struct profile *profile;
	struct index_table stack_table, entry_table;
	VEC(uint32_t) first_entries; /* by stack */
	VEC(uint32_t) lone_entries; /* by frame: the first entry whose stack is just that frame, plus one */
};

struct aggregator {
	struct job_queue *worker; /* Null when the caller counts */
	size_t batch_samples;
	struct batch filling;
	CACHE_LINE_GAP;
	struct batch counted;
	struct counts counts;
};

struct lookup {
	struct stack stack;
	uint32_t stack_hash, entry_hash;
	uint32_t likely_stack;
};

struct aggregator *aggregator_new(struct profile *profile)
{
	struct aggregator *aggregator = xmalloc(sizeof(*aggregator));
	/* Counting a leaf costs less than handing it to another processor. */
	*aggregator = (struct aggregator){ .worker = profile->has_callers ? job_queue_new_spare(1) : nullptr,
					   .batch_samples = profile->has_callers ? BATCH_SAMPLES : FETCH_AHEAD,
					   .filling.counts = &aggregator->counts,
					   .counted.counts = &aggregator->counts,
					   .counts.profile = profile };
	return aggregator;
}

static uint32_t add_entry(struct profile *profile, const struct profile_entry *sample, uint32_t stack)
{
	struct profile_entry *entry = VEC_ADD(&profile->entries);
	*entry = *sample;
	entry->stack = stack;
	entry->filtered = false;
	entry->samples = entry->period = 0;
	return (uint32_t)profile->entries.count - 1;
}

/* Returns its first entry, which has no weight yet. */
static uint32_t add_stack(struct counts *counts, struct stack stack, const struct profile_entry *sample)
{
	struct profile *profile = counts->profile;
	VEC_PUSH(&counts->first_entries, add_entry(profile, sample, (uint32_t)profile->stacks.count));
	VEC_PUSH(&profile->stacks,
		 { arena_memdup(&profile->arena, stack.frames, stack.depth * sizeof(*stack.frames)), stack.depth });
	return (uint32_t)profile->entries.count - 1;
}

static inline uint32_t *lone_entry_of(struct counts *counts, uint32_t frame)
{
	while (UNLIKELY(counts->lone_entries.count <= frame))
		VEC_PUSH(&counts->lone_entries, 0);
	return &counts->lone_entries.items[frame];
}

static inline uint32_t first_entry_of(struct counts *counts, const struct lookup *lookup,
				      const struct profile_entry *sample)
{
	const struct profile *profile = counts->profile;
	struct stack stack = lookup->stack;
	if (stack.depth == 1) {
		uint32_t *known = &counts->lone_entries.items[stack.frames[0]];
		if (UNLIKELY(!*known))
			*known = add_stack(counts, stack, sample) + 1;
		return *known - 1;
	}
	INDEX_TABLE_FOR_EACH (index, &counts->stack_table, lookup->stack_hash) {
		const struct stack *known = &profile->stacks.items[index];
		if (known->depth == stack.depth &&
		    memcmp(known->frames, stack.frames, stack.depth * sizeof(*stack.frames)) == 0)
			return counts->first_entries.items[index];
	}
	index_table_add(&counts->stack_table, lookup->stack_hash, (uint32_t)profile->stacks.count);
	return add_stack(counts, stack, sample);
}

static inline bool agree_beside_stack(const struct profile_entry *a, const struct profile_entry *b)
{
	return a->task == b->task && a->event == b->event && a->leaf == b->leaf && a->cpu == b->cpu &&
	       a->cgroup == b->cgroup;
}

static uint32_t other_entry_of(struct counts *counts, const struct lookup *lookup, const struct profile_entry *sample,
			       uint32_t stack)
{
	struct profile *profile = counts->profile;
	INDEX_TABLE_FOR_EACH (index, &counts->entry_table, lookup->entry_hash)
		if (profile->entries.items[index].stack == stack &&
		    agree_beside_stack(&profile->entries.items[index], sample))
			return index;
	index_table_add(&counts->entry_table, lookup->entry_hash, (uint32_t)profile->entries.count);
	return add_entry(profile, sample, stack);
}

static inline void count_sample(struct counts *counts, const struct lookup *lookup, const struct profile_entry *sample)
{
	struct profile *profile = counts->profile;
	uint32_t index = first_entry_of(counts, lookup, sample);
	if (!agree_beside_stack(&profile->entries.items[index], sample))
		index = other_entry_of(counts, lookup, sample, profile->entries.items[index].stack);
	profile->entries.items[index].samples++;
	profile->entries.items[index].period += sample->period;
}

static inline void prefetch_entry(const struct profile *profile, uint32_t entry)
{
	if (entry != NO_INDEX) {
		prefetch(&profile->entries.items[entry]);
		prefetch(&profile->entries.items[entry].period);
	}
}

/* Each loop asks for the memory that the next one reads. Returns the frames that follow these samples'. */
static const uint32_t *count_some(struct counts *counts, const struct profile_entry *samples, size_t count,
				  const uint32_t *frames)
{
	const struct profile *profile = counts->profile;
	struct lookup lookups[FETCH_AHEAD];
	for (size_t i = 0; i < count; i++) {
		const struct profile_entry *sample = &samples[i];
		uint32_t depth = sample->stack;
		uint64_t stack_hash = depth == 1 ? *frames : hash_bytes(frames, depth * sizeof(*frames));
		uint64_t where = hash_pair((uint64_t)sample->task << 32 | sample->event,
					   sample->cgroup << 32 | (uint32_t)sample->cpu);
		lookups[i] = (struct lookup){ { frames, depth },
					      (uint32_t)stack_hash,
					      (uint32_t)hash_pair(stack_hash, where ^ sample->leaf),
					      NO_INDEX };
		if (depth == 1)
			prefetch(lone_entry_of(counts, *frames));
		else
			index_table_prefetch(&counts->stack_table, lookups[i].stack_hash);
		frames += depth;
		index_table_prefetch(&counts->entry_table, lookups[i].entry_hash);
	}
	bool has_stacks = false;
	for (struct lookup *lookup = lookups; lookup < lookups + count; lookup++) {
		if (lookup->stack.depth == 1)
			prefetch_entry(profile, counts->lone_entries.items[lookup->stack.frames[0]] - 1);
		else
			lookup->likely_stack = index_table_first(&counts->stack_table, lookup->stack_hash);
		if (lookup->likely_stack != NO_INDEX) {
			has_stacks = true;
			prefetch(&profile->stacks.items[lookup->likely_stack]);
			prefetch(&counts->first_entries.items[lookup->likely_stack]);
		}
		if (counts->entry_table.count > CACHED_ENTRIES)
			prefetch_entry(profile, index_table_first(&counts->entry_table, lookup->entry_hash));
	}
	for (const struct lookup *lookup = lookups; has_stacks && lookup < lookups + count; lookup++) {
		if (lookup->likely_stack != NO_INDEX) {
			const struct stack *stack = &profile->stacks.items[lookup->likely_stack];
			prefetch(stack->frames);
			prefetch(stack->frames + stack->depth - 1);
			prefetch_entry(profile, counts->first_entries.items[lookup->likely_stack]);
		}
	}
	for (size_t i = 0; i < count; i++)
		count_sample(counts, &lookups[i], &samples[i]);
	return frames;
}

static void count_batch(void *context)
{
	struct batch *batch = context;
	const uint32_t *frames = batch->frames.items;
	for (size_t done = 0; done < batch->samples.count; done += FETCH_AHEAD)
		frames = count_some(batch->counts, batch->samples.items + done,
				    MIN(FETCH_AHEAD, batch->samples.count - done), frames);
	batch->samples.count = batch->frames.count = 0;
}

static void pass_batch(struct aggregator *aggregator)
{
	if (!aggregator->worker) {
		count_batch(&aggregator->filling);
		return;
	}
	job_queue_finish(aggregator->worker);
	struct batch full = aggregator->filling;
	aggregator->filling = aggregator->counted;
	aggregator->counted = full;
	job_queue_add(aggregator->worker, count_batch, &aggregator->counted);
}

struct profile_entry *aggregator_add(struct aggregator *aggregator, struct stack stack)
{
	struct batch *batch = &aggregator->filling;
	if (UNLIKELY(batch->samples.count >= aggregator->batch_samples || batch->frames.count >= BATCH_FRAMES))
		pass_batch(aggregator);
	struct profile_entry *added = VEC_ADD(&batch->samples);
	added->stack = stack.depth;
	VEC_RESERVE(&batch->frames, stack.depth);
	uint32_t *frames = batch->frames.items + batch->frames.count;
	batch->frames.count += stack.depth;
	handover_reclaim(added, sizeof(*added));
	if (stack.depth == 1) {
		*frames = stack.frames[0];
	} else {
		handover_reclaim(frames, stack.depth * sizeof(*frames));
		memcpy(frames, stack.frames, stack.depth * sizeof(*frames));
	}
	return added;
}

static void batch_release(struct batch *batch)
{
	VEC_RELEASE(&batch->samples);
	VEC_RELEASE(&batch->frames);
}

void aggregator_finish(struct aggregator *aggregator)
{
	job_queue_free(aggregator->worker);
	count_batch(&aggregator->filling);
	batch_release(&aggregator->filling);
	batch_release(&aggregator->counted);
	struct counts *counts = &aggregator->counts;
	VEC_RELEASE(&counts->first_entries);
	VEC_RELEASE(&counts->lone_entries);
	index_table_release(&counts->stack_table);
	index_table_release(&counts->entry_table);
	free(aggregator);
}
