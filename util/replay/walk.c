#include "walk.h"

static bool has_lbr_stacks(const struct event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

static bool has_stack_copies(const struct event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_REGS_USER && event->attr.sample_type & PERF_SAMPLE_STACK_USER;
}

bool replay_event_has_stacks(const struct event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_CALLCHAIN || has_stack_copies(event) || has_lbr_stacks(event);
}

bool replay_has_stacks(const struct replay *replay)
{
	VEC_FOR_EACH (event, &replay->recording->events)
		if (replay_event_has_stacks(event))
			return true;
	return false;
}

/* Where the task was in user space, or else `otherwise`. */
static uint64_t user_ip(const struct replay_sample *sample, uint64_t otherwise)
{
	const struct sample *fields = &sample->fields;
	if (sample_mode(sample) == FRAME_USER)
		return fields->ip;
	for (size_t i = 1; i < fields->chain_length; i++)
		if (load_u64(fields->chain + (i - 1) * sizeof(uint64_t)) == PERF_CONTEXT_USER)
			return load_u64(fields->chain + i * sizeof(uint64_t));
	return otherwise;
}

/* Each branch is a call that has not returned, the latest first, so its source is a frame. */
static size_t read_lbr_stack(const struct replay_sample *sample, struct unwound_frame *frames)
{
	const uint8_t *branches = sample->fields.branches;
	size_t count = MIN(sample->fields.branch_count, MAX_UNWOUND_FRAMES - 1);
	frames[0] = (struct unwound_frame){ user_ip(sample, load_u64(branches + sizeof(uint64_t))), false };
	for (size_t i = 0; i < count; i++)
		frames[i + 1] = (struct unwound_frame){ load_u64(branches + i * BRANCH_ENTRY_SIZE), false };
	return count + 1;
}

struct locator {
	struct replay *replay;
	struct mapping recent;
	struct unwind_table *table;
	uint64_t time;
};

static bool locate_code(void *context, uint64_t address, struct unwind_location *ret)
{
	struct locator *locator = context;
	if (!mapping_holds(&locator->recent, address)) {
		const struct mapping *mapping = process_find_code(locator->replay->process, address);
		if (!mapping)
			return false;
		locator->recent = *mapping;
		locator->table = binaries_unwind_table(&locator->replay->binaries, mapping->binary);
	}
	*ret = (struct unwind_location){ .table = locator->table,
					 .offset = address - locator->recent.start + locator->recent.offset };
	struct replay *replay = locator->replay;
	uint32_t version =
		ret->table ? 0 : replay_jit_version(replay, locator->recent.binary, ret->offset, locator->time);
	if (version)
		ret->table = binary_jit_unwind_table(binaries_get(&replay->binaries, locator->recent.binary),
						     replay->architecture, version);
	return true;
}

static size_t unwind_stack_copy(struct replay *replay, const struct event *event, const struct sample *fields)
{
	if (!replay->architecture)
		replay->architecture = catalog_machine(replay->catalog);
	struct unwind_input input = {
		.machine = replay->architecture,
		.is_32_bit = fields->user_regs_abi & PERF_SAMPLE_REGS_ABI_32,
		.register_mask = event->attr.sample_regs_user,
		.registers = fields->user_regs,
		.stack = fields->user_stack,
		.stack_size = fields->user_stack_size,
		.requested_size = fields->user_stack_room,
	};
	struct locator locator = { .replay = replay, .time = fields->time };
	struct unwind_result result = unwind_stack(&input, locate_code, &locator, replay->unwound,
						   MIN(replay->max_stack, MAX_UNWOUND_FRAMES));

	struct replay_totals *totals = &replay->totals;
	totals->unwound++;
	totals->not_unwindable += result.end == UNWIND_UNSUPPORTED;
	if (result.end == UNWIND_OUT_OF_STACK) {
		totals->cut_short++;
		totals->stack_copy_size = MAX(totals->stack_copy_size, event->attr.sample_stack_user);
	}
	return result.frame_count;
}

size_t replay_unwind(struct replay *replay, const struct replay_sample *sample)
{
	const struct event *event = &replay->recording->events.items[sample->record->event];
	if (!replay->unwound)
		replay->unwound = xreallocarray(nullptr, MAX_UNWOUND_FRAMES, sizeof(*replay->unwound));
	if (sample->fields.user_regs && has_stack_copies(event))
		return unwind_stack_copy(replay, event, &sample->fields);
	return sample->fields.branch_count && has_lbr_stacks(event) ? read_lbr_stack(sample, replay->unwound) : 0;
}
