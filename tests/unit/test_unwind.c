/* Unwinding through hand-made CFI and stacks. tests/cli/test_stacks.py covers real programs. */
#include "support/unit.h"

#include "base/outbuf.h"
#include "unwind/unwind.h"

#include <dwarf.h>
#include <elf.h>

#define BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })

/* Function N is at CODE + N * FUNCTION_SIZE. */
enum { CODE = 0x400000, FUNCTION_SIZE = 0x100, FUNCTION_COUNT = 8, STACK = 0x7ff000, STACK_WORDS = 64 };
enum { LEAF = CODE, MIDDLE = CODE + FUNCTION_SIZE, OUTER = MIDDLE + FUNCTION_SIZE, BARE = OUTER + FUNCTION_SIZE };
/* perf's register numbers, then DWARF's. */
enum { PERF_BX = 1, PERF_BP = 6, PERF_SP, PERF_IP, PERF_X29 = 29, PERF_LR, PERF_ARM_SP, PERF_PC, PERF_REGISTERS };
enum { RBX = 3, RBP = 6, RSP, RIP = 16, X29 = 29, X30, ARM_SP };

struct fixture {
	uint16_t machine;
	struct outbuf cfi;
	struct unwind_table *table;
	uint64_t registers[PERF_REGISTERS];
	uint64_t stack[STACK_WORDS];
	size_t stack_size, requested_size, max_frames;
	struct unwound_frame frames[STACK_WORDS];
};

static void fixture_release(struct fixture *fixture)
{
	unwind_table_free(fixture->table);
	outbuf_release(&fixture->cfi);
}

static void put_u32(struct outbuf *out, size_t value)
{
	outbuf_write(out, &(uint32_t){ (uint32_t)value }, sizeof(uint32_t));
}

/* Offsets in these programs count in words. */
static void describe(struct fixture *fixture, uint64_t start, const char *augmentation, const uint8_t *program,
		     size_t size)
{
	static const uint8_t x86[] = { 1, 0x78, RIP, 0, DW_CFA_def_cfa, RSP, 8, DW_CFA_offset | RIP, 1 };
	static const uint8_t arm[sizeof(x86)] = { 4, 0x78, X30, 0, DW_CFA_def_cfa, ARM_SP, 0 };
	struct outbuf *out = &fixture->cfi;
	size_t cie = out->size;
	put_u32(out, sizeof(uint32_t) + 1 + strlen(augmentation) + 1 + sizeof(x86));
	put_u32(out, 0);
	outbuf_char(out, 1);
	outbuf_write(out, augmentation, strlen(augmentation) + 1);
	outbuf_write(out, fixture->machine == EM_X86_64 ? x86 : arm, sizeof(x86));

	const uint64_t range[] = { start, FUNCTION_SIZE };
	put_u32(out, sizeof(uint32_t) + sizeof(range) + 1 + size);
	put_u32(out, out->size - cie);
	outbuf_write(out, range, sizeof(range));
	outbuf_char(out, 0);
	outbuf_write(out, program, size);
}

/* A thread in LEAF, and OUTER as the outermost function. */
static struct fixture fixture_for(uint16_t machine)
{
	struct fixture fixture = { .machine = machine, .max_frames = STACK_WORDS };
	fixture.stack_size = fixture.requested_size = sizeof(fixture.stack);
	bool is_x86 = machine == EM_X86_64;
	fixture.registers[is_x86 ? PERF_SP : PERF_ARM_SP] = STACK;
	fixture.registers[is_x86 ? PERF_IP : PERF_PC] = LEAF;
	describe(&fixture, OUTER, "z", BYTES(DW_CFA_undefined, is_x86 ? RIP : X30));
	return fixture;
}

static uint64_t word(size_t index)
{
	return STACK + index * sizeof(uint64_t);
}

static bool locate(void *context, uint64_t address, struct unwind_location *ret)
{
	*ret = (struct unwind_location){ context, address };
	return address - CODE < (uint64_t)FUNCTION_COUNT * FUNCTION_SIZE;
}

static struct unwind_result unwind(struct fixture *fixture)
{
	if (!fixture->table)
		fixture->table = unwind_table_new_jit(fixture->machine, (const uint8_t *)fixture->cfi.data,
						      fixture->cfi.size, 0);
	struct unwind_input input = {
		.machine = fixture->machine,
		.register_mask = unwind_register_mask(fixture->machine),
		.registers = (const uint8_t *)fixture->registers,
		.stack = (const uint8_t *)fixture->stack,
		.stack_size = fixture->stack_size,
		.requested_size = fixture->requested_size,
	};
	return unwind_stack(&input, locate, fixture->table, fixture->frames, fixture->max_frames);
}

static void expect_frames(struct fixture *fixture, enum unwind_end end, const uint64_t *addresses, size_t count)
{
	struct unwind_result result = unwind(fixture);
	assert_int_equal(result.frame_count, count);
	assert_int_equal(result.end, end);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(fixture->frames[i].address, addresses[i]);
}

#define EXPECT(fixture, end, ...) \
	expect_frames(fixture, end, (const uint64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((const uint64_t[]){ __VA_ARGS__ })))

TEST(each_address_gets_its_own_row)
{
	CLEANUP(fixture_release) struct fixture f = fixture_for(EM_X86_64);
	describe(&f, LEAF, "z",
		 BYTES(DW_CFA_advance_loc | 1, DW_CFA_def_cfa_offset, 16, DW_CFA_advance_loc | 1, DW_CFA_remember_state,
		       DW_CFA_def_cfa_offset, 24, DW_CFA_advance_loc1, 1, DW_CFA_restore_state));
	const size_t slots[] = { 0, 1, 2, 1 };
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
		f.stack[i] = OUTER + 1 + i;
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		f.registers[PERF_IP] = LEAF + i;
		EXPECT(&f, UNWIND_COMPLETE, LEAF + i, OUTER + 1 + slots[i]);
	}
}

TEST(a_call_can_end_its_function)
{
	CLEANUP(fixture_release) struct fixture f = fixture_for(EM_X86_64);
	describe(&f, LEAF, "z", BYTES(DW_CFA_nop));
	describe(&f, MIDDLE, "z", BYTES(DW_CFA_nop));
	f.stack[0] = OUTER;
	f.stack[1] = OUTER + 1;
	EXPECT(&f, UNWIND_COMPLETE, LEAF, OUTER, OUTER + 1);
}

TEST(an_interrupted_frame_is_no_return_address)
{
	CLEANUP(fixture_release) struct fixture f = fixture_for(EM_X86_64);
	describe(&f, LEAF, "z", BYTES(DW_CFA_nop));
	describe(&f, MIDDLE, "zS", BYTES(DW_CFA_expression, RIP, 2, DW_OP_breg0 + RSP, 16));
	f.stack[0] = MIDDLE + 1;
	f.stack[3] = OUTER;
	EXPECT(&f, UNWIND_COMPLETE, LEAF, MIDDLE + 1, OUTER);
	assert_false(f.frames[1].is_return_address);
	assert_false(f.frames[2].is_return_address);
}

TEST(the_cfa_can_be_in_a_register_that_a_callee_saved)
{
	CLEANUP(fixture_release) struct fixture f = fixture_for(EM_X86_64);
	describe(&f, LEAF, "z", BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | RBX, 2));
	describe(&f, MIDDLE, "z", BYTES(DW_CFA_def_cfa, RBX, 8));
	f.registers[PERF_BX] = word(5);
	f.stack[0] = word(9);
	f.stack[1] = MIDDLE + 1;
	f.stack[5] = OUTER + 5;
	f.stack[9] = OUTER + 9;
	EXPECT(&f, UNWIND_COMPLETE, LEAF, MIDDLE + 1, OUTER + 9);
}

TEST(a_stack_that_ended_was_not_cut_short)
{
	CLEANUP(fixture_release) struct fixture f = fixture_for(EM_X86_64);
	describe(&f, LEAF, "z", BYTES(DW_CFA_def_cfa_offset, 32));
	f.stack[3] = OUTER + 1;
	f.stack_size = f.requested_size = 32;
	EXPECT(&f, UNWIND_COMPLETE, LEAF, OUTER + 1);
	f.stack_size = f.requested_size = 31;
	EXPECT(&f, UNWIND_OUT_OF_STACK, LEAF);
	f.requested_size = 4096;
	EXPECT(&f, UNWIND_LOST, LEAF);
}

TEST(frame_pointers_are_followed_only_while_they_are_credible)
{
	CLEANUP(fixture_release) struct fixture f = fixture_for(EM_X86_64);
	f.registers[PERF_BP] = word(2);
	f.stack[2] = word(6);
	f.stack[3] = BARE + 1;
	f.stack[7] = OUTER + 1;
	EXPECT(&f, UNWIND_COMPLETE, LEAF, BARE + 1, OUTER + 1);
	f.max_frames = 2;
	EXPECT(&f, UNWIND_OUT_OF_ROOM, LEAF, BARE + 1);
	f.max_frames = STACK_WORDS;

	f.stack[7] = STACK;
	EXPECT(&f, UNWIND_LOST, LEAF, BARE + 1);
	const uint64_t incredible[] = { word(2), word(6) + 1, 1, UINT64_MAX - 7, UINT64_C(1) << 40 };
	for (size_t i = 0; i < ARRAY_SIZE(incredible); i++) {
		f.stack[2] = incredible[i];
		EXPECT(&f, UNWIND_LOST, LEAF, BARE + 1);
	}
	f.stack[2] = word(STACK_WORDS);
	EXPECT(&f, UNWIND_OUT_OF_STACK, LEAF, BARE + 1);
	f.stack[2] = 0;
	EXPECT(&f, UNWIND_COMPLETE, LEAF, BARE + 1);
}

TEST(signatures_are_stripped_for_any_size_of_address_space)
{
	CLEANUP(fixture_release) struct fixture f = fixture_for(EM_AARCH64);
	describe(&f, LEAF, "zB", BYTES(DW_CFA_AARCH64_negate_ra_state));
	const uint64_t signatures[] = { 0, 0x0035000000000000, 0x002b6d8000000000 };
	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		f.registers[PERF_LR] = signatures[i] | (OUTER + 4);
		EXPECT(&f, UNWIND_COMPLETE, LEAF, OUTER + 4);
	}
}

TEST(the_link_register_serves_one_frame_only)
{
	CLEANUP(fixture_release) struct fixture f = fixture_for(EM_AARCH64);
	describe(&f, LEAF, "z", BYTES(DW_CFA_def_cfa_offset, 16));
	f.registers[PERF_LR] = LEAF + 4;
	EXPECT(&f, UNWIND_LOST, LEAF, LEAF + 4);
}

TEST(an_aarch64_frame_record_does_not_give_the_stack_pointer)
{
	CLEANUP(fixture_release) struct fixture f = fixture_for(EM_AARCH64);
	describe(&f, MIDDLE, "z", BYTES(DW_CFA_def_cfa_offset, 32, DW_CFA_offset | X29, 4, DW_CFA_offset | X30, 3));
	f.registers[PERF_X29] = word(0);
	f.stack[0] = word(10);
	f.stack[1] = MIDDLE + 4;
	f.stack[3] = BARE + 4;
	f.stack[11] = OUTER + 4;
	EXPECT(&f, UNWIND_COMPLETE, LEAF, MIDDLE + 4, OUTER + 4);
}

TEST(an_endless_expression_is_given_up)
{
	CLEANUP(fixture_release) struct fixture f = fixture_for(EM_X86_64);
	describe(&f, LEAF, "z", BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff));
	f.stack[0] = OUTER + 1;
	EXPECT(&f, UNWIND_LOST, LEAF);
}

TEST(other_machines_are_refused)
{
	CLEANUP(fixture_release) struct fixture f = fixture_for(EM_RISCV);
	assert_int_equal(unwind_register_mask(EM_RISCV), 0);
	struct unwind_result result = unwind(&f);
	assert_int_equal(result.end, UNWIND_UNSUPPORTED);
	assert_int_equal(result.frame_count, 0);
}

TEST(damaged_cfi_yields_only_addresses_in_code)
{
	uint64_t seed = 1;
	size_t deepest = 0;
	for (int round = 0; round < 20000; round++) {
		CLEANUP(fixture_release) struct fixture f = fixture_for(round % 2 ? EM_X86_64 : EM_AARCH64);
		describe(&f, LEAF, "z",
			 BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | X30, 1, DW_CFA_val_expression, RBP, 5,
			       DW_OP_dup, DW_OP_lit8, DW_OP_minus, DW_OP_deref, DW_OP_nop, DW_CFA_nop, DW_CFA_nop));
		for (size_t i = 0; i < STACK_WORDS; i++)
			f.stack[i] = random_next(&seed) % 4 ? LEAF + 4 : word(random_next(&seed) % STACK_WORDS);
		for (int i = 0; i < 3; i++)
			f.cfi.data[random_next(&seed) % f.cfi.size] = (char)random_next(&seed);
		struct unwind_result result = unwind(&f);
		for (size_t i = 0; i < result.frame_count; i++)
			assert_in_range(f.frames[i].address, LEAF, LEAF + 4);
		deepest = MAX(deepest, result.frame_count);
	}
	assert_true(deepest > 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_address_gets_its_own_row),
		cmocka_unit_test(a_call_can_end_its_function),
		cmocka_unit_test(an_interrupted_frame_is_no_return_address),
		cmocka_unit_test(the_cfa_can_be_in_a_register_that_a_callee_saved),
		cmocka_unit_test(a_stack_that_ended_was_not_cut_short),
		cmocka_unit_test(frame_pointers_are_followed_only_while_they_are_credible),
		cmocka_unit_test(signatures_are_stripped_for_any_size_of_address_space),
		cmocka_unit_test(the_link_register_serves_one_frame_only),
		cmocka_unit_test(an_aarch64_frame_record_does_not_give_the_stack_pointer),
		cmocka_unit_test(an_endless_expression_is_given_up),
		cmocka_unit_test(other_machines_are_refused),
		cmocka_unit_test(damaged_cfi_yields_only_addresses_in_code),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
