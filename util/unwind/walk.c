/* Steps from frame to frame, by the rules that the tables give. */
#include "state.h"
#include "table.h"

#include <elf.h>

/* The sizes of an aarch64 address space, in bits, widest first. A signature fills the bits above. */
static const uint8_t aarch64_address_widths[] = { 52, 48, 47, 42, 39 };

constexpr int AARCH64_STACK_ALIGNMENT = 16;

static const struct rule frame_pointer_rule = { .kind = RULE_FRAME_POINTER };

struct walk {
	struct state state;
	unwind_locator *locate;
	void *context;
	uint64_t pc;
	uint64_t floor; /* the stack pointer, or the least that it can be where it is unknown */
	bool is_return_address;
	bool by_frame_pointer; /* how this frame was reached */
};

static bool load_registers(struct state *state, const struct unwind_input *input)
{
	const struct machine *machine = state->machine;
	const uint8_t *value = input->registers;
	for (uint64_t mask = input->register_mask; mask && value; mask &= mask - 1, value += sizeof(uint64_t)) {
		int bit = __builtin_ctzll(mask);
		if (machine->perf_mask >> bit & 1 && machine->from_perf[bit] != NO_REGISTER)
			register_set(&state->registers, machine->from_perf[bit],
				     load_u64(value) & machine->address_mask);
	}
	return register_get(&state->registers, machine->sp, &state->stack_address);
}

static bool locate_signed(struct walk *walk, struct unwind_location *ret)
{
	if (walk->state.machine->elf_machine != EM_AARCH64 || !walk->is_return_address)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(aarch64_address_widths); i++) {
		uint64_t stripped = walk->pc & ~(UINT64_MAX << aarch64_address_widths[i]);
		if (stripped != walk->pc && walk->locate(walk->context, stripped, ret)) {
			walk->pc = stripped;
			return true;
		}
	}
	return false;
}

/* Null when the address is not in code. */
static const struct rule *find_rule(struct walk *walk)
{
	struct unwind_location location;
	if (UNLIKELY(!walk->locate(walk->context, walk->pc, &location)) && !locate_signed(walk, &location))
		return nullptr;
	if (!location.table || location.table->code.machine != walk->state.machine)
		return &frame_pointer_rule;
	return table_rule(location.table, location.offset, walk->is_return_address);
}

static bool step_by_frame_pointer(struct walk *walk)
{
	struct state *state = &walk->state;
	const struct machine *machine = state->machine;
	uint64_t record, caller_fp;
	if (!register_get(&state->registers, machine->fp, &record))
		return false;
	if (!record && walk->by_frame_pointer) {
		walk->pc = 0;
		return true;
	}
	if (record < walk->floor || record % machine->word_size || !state_read_word(state, record, &caller_fp) ||
	    !state_read_word(state, record + machine->word_size, &walk->pc) || (!walk->pc && !walk->by_frame_pointer))
		return false;

	walk->floor = record + 2 * (uint64_t)machine->word_size;
	state->registers.known = 0;
	register_set(&state->registers, machine->fp, caller_fp);
	/* On aarch64 the record can be anywhere in its frame, so it does not show where the frame ends. */
	if (!machine_has_link_register(machine))
		register_set(&state->registers, machine->sp, walk->floor);
	walk->is_return_address = walk->by_frame_pointer = true;
	return true;
}

/* Without a stack pointer: a function that saves a frame record points the frame pointer at it. */
static bool cfa_from_frame_record(const struct state *state, const struct rule *rule, uint64_t *ret)
{
	const struct machine *machine = state->machine;
	uint64_t record;
	if (rule->cfa.source != machine->sp || !register_get(&state->registers, machine->fp, &record))
		return false;
	for (size_t i = 0; i + 1 < rule->count; i++) {
		const struct recovery *fp = &rule->recoveries[i], *link = fp + 1;
		if (fp->target == machine->fp && fp->kind == RECOVER_AT_OFFSET && link->kind == RECOVER_AT_OFFSET &&
		    (int64_t)link->offset - fp->offset == machine->word_size) {
			*ret = record - (uint64_t)fp->offset;
			return true;
		}
	}
	return false;
}

/*
 * The same for a signal frame, which lies somewhere below the record that the kernel made for the handler. It is
 * known by holding that record's two registers.
 */
static bool cfa_of_signal_frame(struct walk *walk, const struct rule *rule, uint64_t *ret)
{
	struct state *state = &walk->state;
	uint64_t record, fp, link, word;
	if (!register_get(&state->registers, AARCH64_FP, &record) || !state_read_word(state, record, &fp) ||
	    !state_read_word(state, record + sizeof(word), &link))
		return false;
	for (uint64_t sp = ALIGN_UP(walk->floor, AARCH64_STACK_ALIGNMENT); sp >= walk->floor && sp < record;
	     sp += AARCH64_STACK_ALIGNMENT) {
		*ret = sp + (uint64_t)rule->cfa.offset;
		uint64_t saved = *ret + AARCH64_FP * sizeof(word);
		if (saved < record && state_read_word(state, saved, &word) && word == fp &&
		    state_read_word(state, saved + sizeof(word), &word) && word == link)
			return true;
	}
	return false;
}

static bool find_cfa(struct walk *walk, const struct rule *rule, uint64_t *ret)
{
	struct state *state = &walk->state;
	if (UNLIKELY(rule->cfa.kind == RECOVER_IS_EXPRESSION))
		return state_evaluate(state, &rule->cfa, nullptr, ret);
	if (UNLIKELY(!register_get(&state->registers, rule->cfa.source, ret))) {
		if (rule->is_signal_frame)
			return state->machine->elf_machine == EM_AARCH64 && cfa_of_signal_frame(walk, rule, ret);
		walk->by_frame_pointer = true;
		return cfa_from_frame_record(state, rule, ret);
	}
	*ret += (uint64_t)rule->cfa.offset;
	return true;
}

static inline void restore_from_slot(struct walk *walk, const struct rule *rule, uint8_t target, uint64_t slot,
				     struct registers *caller)
{
	uint64_t value;
	if (LIKELY(state_read_word(&walk->state, slot, &value))) {
		register_set(caller, target, value);
		return;
	}
	/* In an epilogue compilers go on naming the slot of a register that has been popped. */
	bool popped = slot < walk->floor && !walk->is_return_address && target != rule->return_column;
	if (!popped)
		register_forget(caller, target);
}

static void restore_general(struct walk *walk, const struct rule *rule, uint64_t cfa)
{
	struct state *state = &walk->state;
	struct registers caller = state->registers;
	register_set(&caller, state->machine->sp, cfa);
	for (const struct recovery *recovery = rule->recoveries; recovery < rule->recoveries + rule->count;
	     recovery++) {
		enum recovery_kind kind = recovery->kind;
		uint64_t value = cfa + (uint64_t)recovery->offset;
		bool known = kind != RECOVER_UNDEFINED;
		if (kind == RECOVER_REGISTER)
			known = register_get(&state->registers, recovery->source, &value);
		else if (kind == RECOVER_AT_EXPRESSION || kind == RECOVER_IS_EXPRESSION)
			known = state_evaluate(state, recovery, &cfa, &value);

		if (!known)
			register_forget(&caller, recovery->target);
		else if (kind == RECOVER_AT_OFFSET || kind == RECOVER_AT_EXPRESSION)
			restore_from_slot(walk, rule, recovery->target, value, &caller);
		else
			register_set(&caller, recovery->target, value);
	}
	state->registers = caller;
}

static bool step_by_rule(struct walk *walk, const struct rule *rule)
{
	struct registers *registers = &walk->state.registers;
	const struct machine *machine = walk->state.machine;
	uint64_t cfa, sp;
	walk->by_frame_pointer = false;
	if (!find_cfa(walk, rule, &cfa))
		return false;
	if (LIKELY(rule->kind == RULE_PLAIN)) {
		for (size_t i = 0; i < rule->count; i++)
			restore_from_slot(walk, rule, rule->recoveries[i].target,
					  cfa + (uint64_t)rule->recoveries[i].offset, registers);
		register_set(registers, machine->sp, cfa);
	} else {
		restore_general(walk, rule, cfa);
	}
	if (!register_get(registers, rule->return_column, &walk->pc) || !register_get(registers, machine->sp, &sp))
		return false;
	if (!rule->is_signal_frame) {
		/* Only a function that has made no call can have an empty frame. */
		if (sp < walk->floor + walk->is_return_address)
			return false;
		register_forget(registers, rule->return_column);
	}
	walk->floor = sp;
	walk->is_return_address = !rule->is_signal_frame;
	return true;
}

static bool step(struct walk *walk, const struct rule *rule)
{
	walk->state.ran_out = false;
	if (rule->kind == RULE_FRAME_POINTER)
		return step_by_frame_pointer(walk);
	/* The CFA of a PLT stub depends on it. */
	register_set(&walk->state.registers, walk->state.machine->pc, walk->pc);
	return rule->kind != RULE_STOP && step_by_rule(walk, rule);
}

struct unwind_result unwind_stack(const struct unwind_input *input, unwind_locator *locate, void *context,
				  struct unwound_frame *frames, size_t max_frames)
{
	bool is_i386 = input->is_32_bit && (input->machine == EM_X86_64 || input->machine == EM_386);
	const struct machine *machine = machine_find(is_i386 ? EM_386 : input->machine);
	struct walk walk = {
		.state = { .machine = machine, .stack = input->stack, .stack_size = input->stack_size },
		.locate = locate,
		.context = context,
	};
	if (!machine || input->is_32_bit != is_i386 || !load_registers(&walk.state, input) ||
	    !register_get(&walk.state.registers, machine->pc, &walk.pc))
		return (struct unwind_result){ 0, UNWIND_UNSUPPORTED };
	walk.floor = walk.state.stack_address;

	for (size_t count = 0;;) {
		const struct rule *rule = find_rule(&walk);
		/* The first address is the processor's own word, so it is a frame wherever it is. */
		if (count && (!rule || (walk.by_frame_pointer && rule->follows_no_call)))
			return (struct unwind_result){ count, UNWIND_LOST };
		if (count == max_frames)
			return (struct unwind_result){ count, UNWIND_OUT_OF_ROOM };
		rule = rule ? rule : &frame_pointer_rule;
		/* No call precedes a signal trampoline: the kernel makes the handler return to it. */
		frames[count++] = (struct unwound_frame){ walk.pc, walk.is_return_address && !rule->is_signal_frame };
		if (rule->kind == RULE_OUTERMOST)
			return (struct unwind_result){ count, UNWIND_COMPLETE };
		if (!step(&walk, rule)) {
			bool cut_short = walk.state.ran_out && input->stack_size >= input->requested_size;
			return (struct unwind_result){ count, cut_short ? UNWIND_OUT_OF_STACK : UNWIND_LOST };
		}
		if (!walk.pc)
			return (struct unwind_result){ count, UNWIND_COMPLETE };
	}
}
