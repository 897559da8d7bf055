/* The DWARF expressions that call frame information can hold. */
#include "cfi.h"
#include "state.h"

#include <dwarf.h>

/* The longest real expression, that of a PLT, has 9 operations and is 3 deep. */
constexpr int MAX_OPERATIONS = 256;
constexpr int MAX_DEPTH = 32;

struct evaluation {
	struct state *state;
	const uint8_t *start;
	struct cursor program;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
	bool failed;
};

static void push(struct evaluation *evaluation, uint64_t value)
{
	evaluation->failed |= evaluation->depth == MAX_DEPTH;
	if (!evaluation->failed)
		evaluation->stack[evaluation->depth++] = value & evaluation->state->machine->address_mask;
}

static uint64_t peek(struct evaluation *evaluation, size_t below_top)
{
	evaluation->failed |= below_top >= evaluation->depth;
	return evaluation->failed ? 0 : evaluation->stack[evaluation->depth - 1 - below_top];
}

static uint64_t pop(struct evaluation *evaluation)
{
	uint64_t value = peek(evaluation, 0);
	evaluation->depth -= !evaluation->failed;
	return value;
}

static int64_t as_signed(const struct evaluation *evaluation, uint64_t value)
{
	return evaluation->state->machine->word_size == sizeof(int32_t) ? (int32_t)value : (int64_t)value;
}

static uint64_t combine(struct evaluation *evaluation, uint8_t operation, uint64_t a, uint64_t b)
{
	int64_t signed_a = as_signed(evaluation, a), signed_b = as_signed(evaluation, b);
	switch (operation) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (uint64_t)(signed_a >> MIN(b, 63));
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return signed_a < signed_b;
	case DW_OP_le:
		return signed_a <= signed_b;
	case DW_OP_gt:
		return signed_a > signed_b;
	case DW_OP_ge:
		return signed_a >= signed_b;
	default:
		evaluation->failed = true;
		return 0;
	}
}

static bool read_constant(struct cursor *program, uint8_t operation, uint64_t *ret)
{
	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
		*ret = operation - DW_OP_lit0;
	else if (operation == DW_OP_const1u)
		*ret = cursor_u8(program);
	else if (operation == DW_OP_const1s)
		*ret = (uint64_t)(int8_t)cursor_u8(program);
	else if (operation == DW_OP_const2u)
		*ret = cursor_u16(program);
	else if (operation == DW_OP_const2s)
		*ret = (uint64_t)(int16_t)cursor_u16(program);
	else if (operation == DW_OP_const4u)
		*ret = cursor_u32(program);
	else if (operation == DW_OP_const4s)
		*ret = (uint64_t)(int32_t)cursor_u32(program);
	else if (operation == DW_OP_const8u || operation == DW_OP_const8s)
		*ret = cursor_u64(program);
	else if (operation == DW_OP_constu)
		*ret = cursor_uleb(program);
	else if (operation == DW_OP_consts)
		*ret = cursor_signed_leb(program);
	else
		return false;
	return true;
}

static void push_register(struct evaluation *evaluation, uint64_t number)
{
	uint64_t value = 0;
	evaluation->failed |= !register_get(&evaluation->state->registers, number, &value);
	push(evaluation, value + cursor_signed_leb(&evaluation->program));
}

static void branch(struct evaluation *evaluation, bool taken)
{
	struct cursor *program = &evaluation->program;
	int16_t distance = (int16_t)cursor_u16(program);
	if (taken) {
		uint64_t target = (uint64_t)(program->pos - evaluation->start + distance);
		program->pos = evaluation->start;
		cursor_bytes(program, target);
	}
}

static void execute(struct evaluation *evaluation, uint8_t operation)
{
	uint64_t value = 0, below;
	switch (operation) {
	case DW_OP_nop:
		break;
	case DW_OP_bregx:
		push_register(evaluation, cursor_uleb(&evaluation->program));
		break;
	case DW_OP_deref:
		evaluation->failed |= !state_read_word(evaluation->state, pop(evaluation), &value);
		push(evaluation, value);
		break;
	case DW_OP_plus_uconst:
		push(evaluation, pop(evaluation) + cursor_uleb(&evaluation->program));
		break;
	case DW_OP_neg:
		push(evaluation, -pop(evaluation));
		break;
	case DW_OP_not:
		push(evaluation, ~pop(evaluation));
		break;
	case DW_OP_dup:
	case DW_OP_over:
		push(evaluation, peek(evaluation, operation == DW_OP_over));
		break;
	case DW_OP_pick:
		push(evaluation, peek(evaluation, cursor_u8(&evaluation->program)));
		break;
	case DW_OP_drop:
		pop(evaluation);
		break;
	case DW_OP_skip:
	case DW_OP_bra:
		branch(evaluation, operation == DW_OP_skip || pop(evaluation));
		break;
	case DW_OP_swap:
		value = pop(evaluation);
		below = pop(evaluation);
		push(evaluation, value);
		push(evaluation, below);
		break;
	default:
		value = pop(evaluation);
		below = pop(evaluation);
		push(evaluation, combine(evaluation, operation, below, value));
	}
}

bool state_evaluate(struct state *state, const struct recovery *recovery, const uint64_t *cfa, uint64_t *ret)
{
	struct evaluation evaluation = {
		.state = state,
		.start = recovery->expression,
		.program = cursor_over(recovery->expression, (size_t)recovery->offset),
	};
	if (cfa)
		push(&evaluation, *cfa);
	for (size_t done = 0; cursor_left(&evaluation.program); done++) {
		uint8_t operation = cursor_u8(&evaluation.program);
		uint64_t constant;
		if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31)
			push_register(&evaluation, operation - DW_OP_breg0);
		else if (read_constant(&evaluation.program, operation, &constant))
			push(&evaluation, constant);
		else
			execute(&evaluation, operation);
		if (evaluation.failed || evaluation.program.overrun || done == MAX_OPERATIONS)
			return false;
	}
	*ret = pop(&evaluation);
	return !evaluation.failed;
}
