#include "code.h"

#include <elf.h>

struct pattern {
	const char *bytes;
	size_t size;
};

#define PATTERN(bytes) ((struct pattern){ bytes, sizeof(bytes) - 1 })

#define X86_ENDBR "\xf3\x0f\x1e"
constexpr int X86_ENDBR_SIZE = 4;
#define X86_PUSH_FP "\x55"
#define X86_LOAD "\x8b"
#define X86_RET "\xc3"
#define X86_CALL "\xe8"
constexpr int X86_CALL_SIZE = 5;
constexpr int X86_INDIRECT = 0xff;
constexpr int X86_MAX_INDIRECT_CALL_SIZE = 7;
constexpr int X86_STUB_SIZE = 16;
#define X86_64_SET_FP "\x48\x89\xe5"
#define I386_SET_FP "\x89\xe5"
#define I386_GET_PC "\x24\xc3" /* the end of mov (%esp), %reg; ret */

constexpr int AARCH64_INSTRUCTION_SIZE = 4;

#define AARCH64_PLT_PUSH "\xf0\x7b\xbf\xa9" /* stp x16, x30, [sp, #-16]! */
constexpr int AARCH64_PLT_PUSH_SIZE = 16;
constexpr int AARCH64_PLT_HEADER_SIZE = 32;

static bool matches_at(const struct code *code, size_t position, struct pattern pattern)
{
	return position <= code->size && pattern.size <= code->size - position &&
	       memcmp(code->bytes + position, pattern.bytes, pattern.size) == 0;
}

static bool is_aarch64(const struct code *code)
{
	return code->machine->elf_machine == EM_AARCH64;
}

static uint32_t aarch64_instruction(const struct code *code, size_t position)
{
	bool inside = position <= code->size && code->size - position >= AARCH64_INSTRUCTION_SIZE;
	return inside ? load_u32(code->bytes + position) : 0;
}

/* The size of a call through a register or memory, from its ModRM and SIB bytes; 0 for another instruction. */
static size_t x86_indirect_call_size(uint8_t modrm, uint8_t sib)
{
	enum { CALL = 2, HAS_SIB = 4, NO_BASE = 5, DISPLACEMENT_8 = 1, DISPLACEMENT_32 = 2, DIRECT = 3 };
	unsigned mode = modrm >> 6, operation = modrm >> 3 & 7, base = modrm & 7;
	size_t size = 2;
	if (operation != CALL)
		return 0;
	if (mode != DIRECT && base == HAS_SIB) {
		size++;
		base = sib & 7;
	}
	if (mode == DISPLACEMENT_32 || (mode == 0 && base == NO_BASE))
		return size + sizeof(uint32_t);
	return size + (mode == DISPLACEMENT_8);
}

bool code_follows_call(const struct code *code)
{
	if (is_aarch64(code)) {
		uint32_t instruction = aarch64_instruction(code, code->position - AARCH64_INSTRUCTION_SIZE);
		bool is_bl = (instruction & 0xfc000000) == 0x94000000;
		bool is_blr = (instruction & 0xfefff000) == 0xd63f0000; /* or one of its authenticating forms */
		return is_bl || is_blr;
	}
	for (size_t size = 2; size <= MIN(code->position, X86_MAX_INDIRECT_CALL_SIZE); size++) {
		const uint8_t *start = code->bytes + code->position - size;
		if (start[0] == X86_INDIRECT && x86_indirect_call_size(start[1], size > 2 ? start[2] : 0) == size)
			return true;
	}
	return matches_at(code, code->position - X86_CALL_SIZE, PATTERN(X86_CALL));
}

/* A frame of a function that has put `pushed` bytes on the stack since it was called. */
static struct row entry_row(const struct machine *machine, int32_t pushed)
{
	struct row row = { .cfa = recover_from(machine->sp, pushed), .return_column = machine->return_column };
	if (!machine_has_link_register(machine)) {
		row.cfa.offset += machine->word_size;
		row.registers[machine->pc] = recover_at(-machine->word_size);
	}
	return row;
}

/* A trampoline that asks the kernel to resume the code that a signal interrupted. */
struct trampoline {
	struct pattern code;
	uint16_t elf_machine;
	uint8_t last_instruction; /* its position */
	int32_t registers_offset; /* from the stack pointer, in the kernel's signal frame */
	const uint8_t *order; /* of the registers there, ending with the pc; null for the order of their numbers */
};

bool code_signal_row(const struct code *code, struct row *ret)
{
	static const uint8_t x86_64_order[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };
	static const uint8_t i386_order[] = { 7, 6, 5, 4, 3, 2, 1, 0, NO_REGISTER, NO_REGISTER, 8 };
	const struct trampoline known[] = {
		{ PATTERN("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), EM_X86_64, 7, 40, x86_64_order }, /* rt_sigreturn */
		{ PATTERN("\xb8\xad\x00\x00\x00\xcd\x80"), EM_386, 5, 176, i386_order }, /* rt_sigreturn */
		{ PATTERN("\x58\xb8\x77\x00\x00\x00\xcd\x80"), EM_386, 0, 20, i386_order }, /* pop, sigreturn */
		{ PATTERN("\xb8\x77\x00\x00\x00\xcd\x80"), EM_386, 5, 16, i386_order }, /* after that pop */
		{ PATTERN("\x68\x11\x80\xd2\x01\x00\x00\xd4"), EM_AARCH64, 4, 312, nullptr }, /* rt_sigreturn */
	};
	const struct machine *machine = code->machine;
	for (const struct trampoline *it = known; it < known + ARRAY_SIZE(known); it++) {
		if (it->elf_machine != machine->elf_machine ||
		    !(matches_at(code, code->position, it->code) ||
		      matches_at(code, code->position - it->last_instruction, it->code)))
			continue;
		*ret = (struct row){ .cfa = recover_from(machine->sp, it->registers_offset),
				     .return_column = machine->pc,
				     .is_signal_frame = true };
		for (int slot = 0, number = 0; number != machine->pc; slot++) {
			number = it->order ? it->order[slot] : slot;
			if (number != NO_REGISTER)
				ret->registers[number] = recover_at(slot * machine->word_size);
		}
		return true;
	}
	return false;
}

struct stub_instruction {
	struct pattern start;
	uint8_t size;
	bool pushes;
	bool starts_resolver; /* as a stub's first instruction: the stub that jumped here has pushed a number */
};

static bool x86_plt_row(const struct code *code, struct row *ret)
{
	const struct stub_instruction known[] = {
		{ PATTERN(X86_ENDBR), X86_ENDBR_SIZE, false, false },
		{ PATTERN("\xff\x25"), 6, false, false }, /* jmp *slot */
		{ PATTERN("\xff\xa3"), 6, false, false }, /* jmp *slot(%ebx) */
		{ PATTERN("\xf2\xff\x25"), 7, false, false }, /* bnd jmp *slot */
		{ PATTERN("\x41\xbb"), 6, false, false }, /* mov $number, %r11d */
		{ PATTERN("\x66\x90"), 2, false, false }, /* nop */
		{ PATTERN("\xcc"), 1, false, false }, /* int3 */
		{ PATTERN("\x68"), 5, true, false }, /* push $number */
		{ PATTERN("\x41\x53"), 2, true, false }, /* push %r11 */
		{ PATTERN("\xff\x35"), 6, true, true }, /* push slot */
		{ PATTERN("\xff\xb3"), 6, true, true }, /* push slot(%ebx) */
	};
	size_t start = code->position - code->position % X86_STUB_SIZE, position = start;
	int32_t words = 0;
	do {
		const struct stub_instruction *found = nullptr;
		for (size_t i = 0; i < ARRAY_SIZE(known) && !found; i++)
			if (matches_at(code, position, known[i].start))
				found = &known[i];
		if (!found)
			return false;
		words += found->starts_resolver && position == start;
		if (position == code->position)
			break;
		words += found->pushes;
		position += found->size;
	} while (position < code->position);
	*ret = entry_row(code->machine, words * code->machine->word_size);
	return position == code->position;
}

bool code_plt_row(const struct code *code, struct row *ret)
{
	if (!is_aarch64(code))
		return x86_plt_row(code, ret);
	bool pushed = false;
	if (code->position < AARCH64_PLT_HEADER_SIZE)
		for (size_t position = 0; position < code->position; position += AARCH64_INSTRUCTION_SIZE)
			pushed |= matches_at(code, position, PATTERN(AARCH64_PLT_PUSH));
	*ret = entry_row(code->machine, pushed ? AARCH64_PLT_PUSH_SIZE : 0);
	return true;
}

static bool aarch64_is_edge(uint32_t instruction)
{
	bool pushes_frame_record = (instruction & 0xffe07fff) == 0xa9a07bfd; /* stp x29, x30, [sp, #-N]! */
	bool signs_or_checks = (instruction & 0xffffff3f) == 0xd503233f; /* paciasp, autiasp and their B forms */
	bool returns = instruction == 0xd65f03c0;
	return pushes_frame_record || signs_or_checks || returns;
}

bool code_edge_row(const struct code *code, struct row *ret)
{
	const struct machine *machine = code->machine;
	size_t position = code->position;
	*ret = entry_row(machine, 0);
	if (is_aarch64(code))
		return aarch64_is_edge(aarch64_instruction(code, position));

	struct pattern set_fp = machine->elf_machine == EM_386 ? PATTERN(I386_SET_FP) : PATTERN(X86_64_SET_FP);
	if (matches_at(code, position, set_fp) && matches_at(code, position - 1, PATTERN(X86_PUSH_FP))) {
		*ret = entry_row(machine, machine->word_size);
		return true;
	}
	bool gets_pc =
		matches_at(code, position, PATTERN(X86_LOAD)) && matches_at(code, position + 2, PATTERN(I386_GET_PC));
	if (gets_pc || matches_at(code, position, PATTERN(X86_RET)))
		return true;
	if (matches_at(code, position, PATTERN(X86_ENDBR)))
		position += X86_ENDBR_SIZE;
	return matches_at(code, position, PATTERN(X86_PUSH_FP)) && matches_at(code, position + 1, set_fp);
}
