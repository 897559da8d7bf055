/* CFI, as an ELF file holds it and bare as a jitdump does. The input is also the registers and the stack. */
#include "support/fuzz.h"

#include "unwind/unwind.h"

#include <elf.h>

enum { MAX_FRAMES = 16, REGISTER_COUNT = 64, ADDRESSES_TRIED = 64, STACK_TOP = 0x10000 };

struct subject {
	struct unwind_table *table;
	uint64_t offset;
};

static bool locate(void *context, uint64_t address, struct unwind_location *ret)
{
	const struct subject *subject = context;
	*ret = (struct unwind_location){ .table = subject->table,
					 .offset = subject->offset + address % ADDRESSES_TRIED };
	return true;
}

static void unwind_with(struct unwind_table *table, uint16_t machine, const uint8_t *bytes, size_t size)
{
	uint64_t registers[REGISTER_COUNT];
	struct subject subject = { table, 0 };
	for (uint64_t step = 0; step < ADDRESSES_TRIED; step++) {
		for (size_t i = 0; i < REGISTER_COUNT; i++)
			registers[i] = STACK_TOP + step;
		struct unwind_input input = { machine,
					      machine == EM_386,
					      unwind_register_mask(machine),
					      (const uint8_t *)registers,
					      bytes,
					      size,
					      size };
		struct unwound_frame frames[MAX_FRAMES];
		unwind_stack(&input, locate, &subject, frames, MAX_FRAMES);
		if (step % 4 == 0)
			subject.offset = unwind_table_next_function(table, subject.offset);
	}
	unwind_table_free(table);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const uint16_t machines[] = { EM_X86_64, EM_AARCH64, EM_386 };
	int fd = fuzz_file(bytes, size);
	for (const uint16_t *machine = machines; machine < machines + ARRAY_SIZE(machines); machine++) {
		unwind_with(unwind_table_new(fd, nullptr, nullptr), *machine, bytes, size);
		unwind_with(unwind_table_new_jit(*machine, bytes, size, 0), *machine, bytes, size);
	}
	return 0;
}
