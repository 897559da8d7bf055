/* Runs the instructions of a CIE and an FDE up to an address. */
#include "cfi.h"

#include <dwarf.h>

/* Compilers nest DW_CFA_remember_state one deep. */
constexpr int MAX_REMEMBERED = 16;

constexpr int PRIMARY_OPERATION = 0xc0;
constexpr int PRIMARY_OPERAND = 0x3f;

struct interpreter {
	const struct cfi *cfi;
	const struct cfi_function *function;
	struct cursor program;
	uint64_t location;
	struct row *row, initial;
	struct row *remembered;
	size_t depth;
	bool failed;
};

static int32_t narrow_offset(struct interpreter *state, uint64_t offset)
{
	state->failed |= (int64_t)offset != (int32_t)offset;
	return (int32_t)offset;
}

static int32_t scale_offset(struct interpreter *state, uint64_t factored)
{
	return narrow_offset(state, factored * state->function->data_alignment);
}

static uint8_t read_register(struct interpreter *state)
{
	uint64_t number = cursor_uleb(&state->program);
	return number < REGISTER_COUNT ? (uint8_t)number : NO_REGISTER;
}

static struct recovery read_expression(struct interpreter *state, enum recovery_kind kind)
{
	uint64_t length = cursor_uleb(&state->program);
	return (struct recovery){
		.kind = kind,
		.offset = narrow_offset(state, length),
		.expression = cursor_bytes(&state->program, length),
	};
}

/* The rest of an instruction whose first operand is the register that it describes. */
static void describe_register(struct interpreter *state, uint8_t operation, uint8_t target)
{
	struct cursor *program = &state->program;
	struct recovery recovery = { .kind = RECOVER_SAME };
	switch (operation) {
	case DW_CFA_offset_extended:
	case DW_CFA_val_offset:
		recovery = recover_at(scale_offset(state, cursor_uleb(program)));
		break;
	case DW_CFA_offset_extended_sf:
	case DW_CFA_val_offset_sf:
		recovery = recover_at(scale_offset(state, cursor_signed_leb(program)));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		recovery = recover_at(scale_offset(state, -cursor_uleb(program)));
		break;
	case DW_CFA_restore_extended:
		if (target < REGISTER_COUNT)
			recovery = state->initial.registers[target];
		break;
	case DW_CFA_undefined:
		recovery.kind = RECOVER_UNDEFINED;
		break;
	case DW_CFA_same_value:
		break;
	case DW_CFA_register:
		recovery = recover_from(read_register(state), 0);
		break;
	case DW_CFA_expression:
		recovery = read_expression(state, RECOVER_AT_EXPRESSION);
		break;
	case DW_CFA_val_expression:
		recovery = read_expression(state, RECOVER_IS_EXPRESSION);
		break;
	default:
		state->failed = true;
	}
	if (operation == DW_CFA_val_offset || operation == DW_CFA_val_offset_sf)
		recovery.kind = RECOVER_IS_OFFSET;
	if (target < REGISTER_COUNT)
		state->row->registers[target] = recovery;
}

static void describe_cfa(struct interpreter *state, uint8_t operation)
{
	struct recovery *cfa = &state->row->cfa;
	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_sf || operation == DW_CFA_def_cfa_register) {
		state->failed |= operation == DW_CFA_def_cfa_register && cfa->kind == RECOVER_IS_EXPRESSION;
		*cfa = recover_from(read_register(state), cfa->offset);
	} else {
		state->failed |= cfa->kind != RECOVER_REGISTER;
	}
	if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset)
		cfa->offset = narrow_offset(state, cursor_uleb(&state->program));
	else if (operation != DW_CFA_def_cfa_register)
		cfa->offset = scale_offset(state, cursor_signed_leb(&state->program));
}

static void advance(struct interpreter *state, uint64_t units)
{
	state->location += units * state->function->code_alignment;
}

static void execute_extended(struct interpreter *state, uint8_t operation)
{
	struct cursor *program = &state->program;
	switch (operation) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* signed addresses are recognized by their bits */
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(program);
		break;
	case DW_CFA_set_loc:
		state->location =
			cfi_read_pointer(state->cfi, &state->cfi->frames, program, state->function->pointer_encoding);
		break;
	case DW_CFA_advance_loc1:
		advance(state, cursor_u8(program));
		break;
	case DW_CFA_advance_loc2:
		advance(state, cursor_u16(program));
		break;
	case DW_CFA_advance_loc4:
		advance(state, cursor_u32(program));
		break;
	case DW_CFA_remember_state:
		state->failed |= state->depth == MAX_REMEMBERED;
		if (!state->failed)
			state->remembered[state->depth++] = *state->row;
		break;
	case DW_CFA_restore_state:
		state->failed |= state->depth == 0;
		if (!state->failed)
			*state->row = state->remembered[--state->depth];
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		describe_cfa(state, operation);
		break;
	case DW_CFA_def_cfa_expression:
		state->row->cfa = read_expression(state, RECOVER_IS_EXPRESSION);
		break;
	default:
		describe_register(state, operation, read_register(state));
	}
}

static void run(struct interpreter *state, struct cursor program, uint64_t address)
{
	state->program = program;
	while (cursor_left(&state->program) && state->location <= address && !state->failed) {
		uint8_t operation = cursor_u8(&state->program), operand = operation & PRIMARY_OPERAND;
		switch (operation & PRIMARY_OPERATION) {
		case DW_CFA_advance_loc:
			advance(state, operand);
			break;
		case DW_CFA_offset:
			describe_register(state, DW_CFA_offset_extended, operand);
			break;
		case DW_CFA_restore:
			describe_register(state, DW_CFA_restore_extended, operand);
			break;
		default:
			execute_extended(state, operation);
		}
		state->failed |= state->program.overrun;
	}
}

bool cfi_compute_row(const struct cfi *cfi, const struct cfi_function *function, uint64_t address, struct row *ret)
{
	if (function->return_column >= REGISTER_COUNT)
		return false;
	*ret = (struct row){
		.return_column = (uint8_t)function->return_column,
		.is_signal_frame = function->is_signal_frame,
	};
	struct row remembered[MAX_REMEMBERED];
	struct interpreter state = {
		.cfi = cfi,
		.function = function,
		.location = function->start,
		.row = ret,
		.remembered = remembered,
	};
	run(&state, function->initial_program, address);
	state.initial = *ret;
	run(&state, function->program, address);
	return !state.failed && ret->cfa.kind != RECOVER_SAME;
}
