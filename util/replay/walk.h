/*
 * walk: the addresses of a sample's stack, leaf first, whether they come from its callchain, from unwinding or from
 * an LBR call stack. The loop is inline so that each user's step is compiled into it.
 */
#pragma once

#include "engine.h"

struct stack_address {
	uint64_t address;
	enum frame_mode mode;
	bool is_return_address;
};

typedef void stack_step(void *context, struct stack_address at);

static inline enum frame_mode sample_mode(const struct replay_sample *sample)
{
	switch (record_cpumode(sample->record)) {
	case PERF_RECORD_MISC_KERNEL:
		return FRAME_KERNEL;
	case PERF_RECORD_MISC_USER:
		return FRAME_USER;
	case PERF_RECORD_MISC_GUEST_KERNEL:
		return FRAME_GUEST_KERNEL;
	case PERF_RECORD_MISC_GUEST_USER:
		return FRAME_GUEST_USER;
	default:
		return FRAME_HYPERVISOR;
	}
}

/* Which piece of JIT code was at an address at that time; 0 unless a jitdump says. */
uint32_t replay_jit_version(struct replay *replay, uint32_t binary, uint64_t address, uint64_t time);

/* As process_find_code(), from a cache. The result lasts until the next call. */
static inline const struct mapping *replay_find_user_code(struct replay *replay, const struct process *process,
							  uint64_t address)
{
	enum { REGION_BITS = 21, STRIDE = 61 };
	struct cached_mapping *slot =
		&replay->mapping_cache[((address >> REGION_BITS) + (uint64_t)process->version * STRIDE) %
				       MAPPING_CACHE_SIZE];
	if (LIKELY(slot->version == process->version && mapping_holds(&slot->mapping, address)))
		return &slot->mapping;
	const struct mapping *mapping = space_find(&process->code, address);
	if (!mapping)
		return space_find(&process->code_before_exec, address);
	*slot = (struct cached_mapping){ *mapping, process->version };
	return mapping;
}

/* The mapping of code at an address, for the sample being handled; null if there is none. */
static inline const struct mapping *replay_find_code(struct replay *replay, uint64_t address, enum frame_mode mode)
{
	switch (mode) {
	case FRAME_USER:
		return replay_find_user_code(replay, replay->process, address);
	case FRAME_KERNEL:
		return kernel_find_code(&replay->machine.host, address);
	case FRAME_GUEST_KERNEL:
		return kernel_find_code(&replay->machine.guest, address);
	default:
		return nullptr;
	}
}

/* Fills `replay->unwound` from the sample's registers and stack, or its LBR call stack. Returns how many. */
size_t replay_unwind(struct replay *replay, const struct replay_sample *sample);

/* False for a marker that we do not know, or that stands for frames that never came. */
static inline bool mode_of_marker(uint64_t marker, enum frame_mode *mode)
{
	switch (marker) {
	case PERF_CONTEXT_KERNEL:
		*mode = FRAME_KERNEL;
		return true;
	case PERF_CONTEXT_USER:
		*mode = FRAME_USER;
		return true;
	case PERF_CONTEXT_HV:
		*mode = FRAME_HYPERVISOR;
		return true;
	case PERF_CONTEXT_GUEST:
	case PERF_CONTEXT_GUEST_KERNEL:
		*mode = FRAME_GUEST_KERNEL;
		return true;
	case PERF_CONTEXT_GUEST_USER:
		*mode = FRAME_GUEST_USER;
		return true;
	default:
		return false;
	}
}

[[gnu::always_inline]] static inline void walk_stack(struct replay *replay, const struct replay_sample *sample,
						     stack_step *step, void *context)
{
	const struct sample *fields = &sample->fields;
	size_t unwound = fields->user_regs || fields->branch_count ? replay_unwind(replay, sample) : 0;
	uint32_t room = replay->max_stack;

	struct stack_address at = { .mode = sample_mode(sample) };
	for (uint32_t i = 0; i < fields->chain_length && room; i++) {
		at.address = load_u64(fields->chain + i * sizeof(uint64_t));
		if (UNLIKELY(at.address >= PERF_CONTEXT_MAX)) {
			if (!mode_of_marker(at.address, &at.mode) || (unwound && at.mode == FRAME_USER))
				break;
			at.is_return_address = false;
			continue;
		}
		step(context, at);
		at.is_return_address = true;
		room--;
	}
	/* The chain may be empty, or hold only user frames that unwinding replaces. */
	if (room == replay->max_stack && !(unwound && sample_mode(sample) == FRAME_USER)) {
		step(context, (struct stack_address){ fields->ip, sample_mode(sample), false });
		room--;
	}
	/* perf shows an unwound caller at the last byte of its call, and a callchain's at the return address. */
	for (const struct unwound_frame *frame = replay->unwound; unwound && room; frame++, unwound--, room--)
		step(context, (struct stack_address){ frame->address - frame->is_return_address, FRAME_USER, false });
}
