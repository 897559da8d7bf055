#include "machine.h"

#include "unwind/unwind.h"

#include <elf.h>

#define FLAGS_AND_SEGMENTS NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER

/* On x86 perf's order is ax, bx, cx, dx, si, di, bp, sp, ip, the flags, six segments, then r8 to r15. */
static const uint8_t x86_64_registers[] = {
	0, 3, 2, 1, 4, 5, 6, 7, 16, FLAGS_AND_SEGMENTS, 8, 9, 10, 11, 12, 13, 14, 15,
};
static const uint8_t i386_registers[] = { 0, 3, 1, 2, 6, 7, 5, 4, 8, FLAGS_AND_SEGMENTS };
static const uint8_t aarch64_registers[] = {
	0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10, 11, 12, 13, 14, 15, 16,
	17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
};

static const struct machine machines[] = {
	{
		.elf_machine = EM_X86_64,
		.word_size = 8,
		.sp = 7,
		.fp = 6,
		.pc = 16,
		.return_column = 16,
		.address_mask = UINT64_MAX,
		.perf_mask = 0xff0fff, /* the kernel refuses ds, es, fs and gs */
		.from_perf = x86_64_registers,
	},
	{
		.elf_machine = EM_386,
		.word_size = 4,
		.sp = 4,
		.fp = 5,
		.pc = 8,
		.return_column = 8,
		.address_mask = UINT32_MAX,
		.perf_mask = 0xffff,
		.from_perf = i386_registers,
	},
	{
		.elf_machine = EM_AARCH64,
		.word_size = 8,
		.sp = AARCH64_SP,
		.fp = AARCH64_FP,
		.pc = AARCH64_PC,
		.return_column = AARCH64_LR,
		.address_mask = UINT64_MAX,
		.perf_mask = 0x1ffffffff,
		.from_perf = aarch64_registers,
	},
};

const struct machine *machine_find(uint16_t elf_machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (machines[i].elf_machine == elf_machine)
			return &machines[i];
	return nullptr;
}

uint64_t unwind_register_mask(uint16_t machine)
{
	const struct machine *found = machine_find(machine);
	return found ? found->perf_mask : 0;
}
