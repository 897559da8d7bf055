#include "aggregator.h"

#include "base/pool.h"
#include "base/table.h"

enum {
	BATCH_SAMPLES = 8192,
	BATCH_FRAMES = 1 << 18,
	FETCH_AHEAD = 32,
};

struct batch {
	struct aggregator *aggregator;
	VEC(struct profile_entry) samples; /* each one's `stack` holds its depth */
	VEC(uint32_t) frames;
};

struct aggregator {
	struct profile *profile;
	struct index_table stack_table, entry_table;
	VEC(uint32_t) lone_stacks; /* by frame: the stack that is just that frame, plus one */
	struct job_queue *worker;
	struct batch batches[2]; /* one is filled while the other is counted */
	struct batch *filling;
};

struct lookup {
	struct stack stack;
	uint32_t stack_hash, entry_hash;
	uint32_t likely_stack;
};

struct aggregator *aggregator_new(struct profile *profile)
{
	struct aggregator *aggregator = xmalloc(sizeof(*aggregator));
	*aggregator = (struct aggregator){ .profile = profile,
					   .worker = job_queue_new(pool_thread_count() > 1),
					   .batches = { { .aggregator = aggregator }, { .aggregator = aggregator } },
					   .filling = aggregator->batches };
	return aggregator;
}

static uint32_t add_stack(struct profile *profile, struct stack stack)
{
	VEC_PUSH(&profile->stacks,
		 { arena_memdup(&profile->arena, stack.frames, stack.depth * sizeof(*stack.frames)), stack.depth });
	return (uint32_t)profile->stacks.count - 1;
}

static uint32_t *lone_stack_of(struct aggregator *aggregator, uint32_t frame)
{
	while (UNLIKELY(aggregator->lone_stacks.count <= frame))
		VEC_PUSH(&aggregator->lone_stacks, 0);
	return &aggregator->lone_stacks.items[frame];
}

static uint32_t intern_stack(struct aggregator *aggregator, const struct lookup *lookup)
{
	struct profile *profile = aggregator->profile;
	struct stack stack = lookup->stack;
	if (stack.depth == 1) {
		uint32_t *known = lone_stack_of(aggregator, stack.frames[0]);
		if (!*known)
			*known = add_stack(profile, stack) + 1;
		return *known - 1;
	}
	INDEX_TABLE_FOR_EACH (index, &aggregator->stack_table, lookup->stack_hash) {
		const struct stack *known = &profile->stacks.items[index];
		if (known->depth == stack.depth &&
		    memcmp(known->frames, stack.frames, stack.depth * sizeof(*stack.frames)) == 0)
			return index;
	}
	index_table_add(&aggregator->stack_table, lookup->stack_hash, (uint32_t)profile->stacks.count);
	return add_stack(profile, stack);
}

static void count_sample(struct aggregator *aggregator, const struct lookup *lookup, struct profile_entry *sample)
{
	struct profile *profile = aggregator->profile;
	sample->stack = intern_stack(aggregator, lookup);
	INDEX_TABLE_FOR_EACH (index, &aggregator->entry_table, lookup->entry_hash) {
		struct profile_entry *entry = &profile->entries.items[index];
		if (entry->task == sample->task && entry->stack == sample->stack && entry->event == sample->event &&
		    entry->leaf == sample->leaf && entry->cpu == sample->cpu && entry->cgroup == sample->cgroup) {
			entry->samples += sample->samples;
			entry->period += sample->period;
			return;
		}
	}
	index_table_add(&aggregator->entry_table, lookup->entry_hash, (uint32_t)profile->entries.count);
	VEC_PUSH(&profile->entries, *sample);
}

/* Each loop asks for the memory that the next one reads. Returns the frames that follow these samples'. */
static const uint32_t *count_some(struct aggregator *aggregator, struct profile_entry *samples, size_t count,
				  const uint32_t *frames)
{
	const struct profile *profile = aggregator->profile;
	struct lookup lookups[FETCH_AHEAD];
	for (size_t i = 0; i < count; i++) {
		const struct profile_entry *sample = &samples[i];
		uint64_t stack_hash =
			sample->stack == 1 ? *frames : hash_bytes(frames, sample->stack * sizeof(*frames));
		uint64_t where = hash_pair((uint64_t)sample->task << 32 | sample->event,
					   sample->cgroup << 32 | (uint32_t)sample->cpu);
		lookups[i] = (struct lookup){ { frames, sample->stack },
					      (uint32_t)stack_hash,
					      (uint32_t)hash_pair(stack_hash, where ^ sample->leaf),
					      NO_INDEX };
		if (sample->stack == 1)
			__builtin_prefetch(lone_stack_of(aggregator, *frames));
		else
			index_table_prefetch(&aggregator->stack_table, lookups[i].stack_hash);
		frames += sample->stack;
		index_table_prefetch(&aggregator->entry_table, lookups[i].entry_hash);
	}
	for (struct lookup *lookup = lookups; lookup < lookups + count; lookup++) {
		if (lookup->stack.depth != 1)
			lookup->likely_stack = index_table_first(&aggregator->stack_table, lookup->stack_hash);
		if (lookup->likely_stack != NO_INDEX)
			__builtin_prefetch(&profile->stacks.items[lookup->likely_stack]);
		uint32_t entry = index_table_first(&aggregator->entry_table, lookup->entry_hash);
		if (entry != NO_INDEX) {
			__builtin_prefetch(&profile->entries.items[entry]);
			__builtin_prefetch(&profile->entries.items[entry].period);
		}
	}
	for (const struct lookup *lookup = lookups; lookup < lookups + count; lookup++) {
		if (lookup->likely_stack != NO_INDEX) {
			const struct stack *stack = &profile->stacks.items[lookup->likely_stack];
			__builtin_prefetch(stack->frames);
			__builtin_prefetch(stack->frames + stack->depth - 1);
		}
	}
	for (size_t i = 0; i < count; i++)
		count_sample(aggregator, &lookups[i], &samples[i]);
	return frames;
}

static void count_batch(void *context)
{
	struct batch *batch = context;
	const uint32_t *frames = batch->frames.items;
	for (size_t done = 0; done < batch->samples.count; done += FETCH_AHEAD)
		frames = count_some(batch->aggregator, batch->samples.items + done,
				    MIN(FETCH_AHEAD, batch->samples.count - done), frames);
	batch->samples.count = batch->frames.count = 0;
}

void aggregator_add(struct aggregator *aggregator, const struct profile_entry *sample, struct stack stack)
{
	struct batch *batch = aggregator->filling;
	struct profile_entry *added = VEC_ADD(&batch->samples);
	*added = *sample;
	added->stack = stack.depth;
	VEC_RESERVE(&batch->frames, stack.depth);
	if (stack.depth == 1)
		batch->frames.items[batch->frames.count] = stack.frames[0];
	else
		memcpy(batch->frames.items + batch->frames.count, stack.frames, stack.depth * sizeof(*stack.frames));
	batch->frames.count += stack.depth;
	if (batch->samples.count < BATCH_SAMPLES && batch->frames.count < BATCH_FRAMES)
		return;
	job_queue_finish(aggregator->worker);
	job_queue_add(aggregator->worker, count_batch, batch);
	aggregator->filling = &aggregator->batches[batch == aggregator->batches];
}

void aggregator_finish(struct aggregator *aggregator)
{
	job_queue_free(aggregator->worker);
	count_batch(aggregator->filling);
	for (size_t i = 0; i < ARRAY_SIZE(aggregator->batches); i++) {
		VEC_RELEASE(&aggregator->batches[i].samples);
		VEC_RELEASE(&aggregator->batches[i].frames);
	}
	VEC_RELEASE(&aggregator->lone_stacks);
	index_table_release(&aggregator->stack_table);
	index_table_release(&aggregator->entry_table);
	free(aggregator);
}
