/* state: what is known of a thread at one of its frames. */
#pragma once

#include "rule.h"

#include "base/cursor.h"

/* The usual limit of a stack. An address further than this from the copy is on another stack, or on none. */
constexpr uint64_t STACK_REACH = UINT64_C(8) << 20;

struct registers {
	uint64_t known; /* a bit for each */
	uint64_t values[REGISTER_COUNT];
};

struct state {
	const struct machine *machine;
	struct registers registers;
	const uint8_t *stack;
	uint64_t stack_address, stack_size;
	bool ran_out; /* something lay on the stack, past the copy */
};

static inline bool register_get(const struct registers *registers, uint64_t number, uint64_t *ret)
{
	if (number >= REGISTER_COUNT || !(registers->known >> number & 1))
		return false;
	*ret = registers->values[number];
	return true;
}

static inline void register_set(struct registers *registers, uint8_t number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= UINT64_C(1) << number;
}

static inline void register_forget(struct registers *registers, uint8_t number)
{
	registers->known &= ~(UINT64_C(1) << number);
}

static inline bool state_read_word(struct state *state, uint64_t address, uint64_t *ret)
{
	uint64_t position = address - state->stack_address;
	if (UNLIKELY(position >= state->stack_size || state->stack_size - position < state->machine->word_size)) {
		state->ran_out |= position < STACK_REACH;
		return false;
	}
	const uint8_t *at = state->stack + position;
	*ret = state->machine->word_size == sizeof(uint64_t) ? load_u64(at) : load_u32(at);
	return true;
}

/* Evaluates the DWARF expression of a recovery. `cfa`, unless it is null, starts on the expression's stack. */
bool state_evaluate(struct state *state, const struct recovery *recovery, const uint64_t *cfa, uint64_t *ret);
