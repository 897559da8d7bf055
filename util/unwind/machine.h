/* machine: what differs between processors. Registers have their DWARF numbers. */
#pragma once

#include "base/compiler.h"

/* Higher registers (vectors, flags) never lead to a caller. */
constexpr int REGISTER_COUNT = 33;
constexpr uint8_t NO_REGISTER = UINT8_MAX;

enum { AARCH64_FP = 29, AARCH64_LR = 30, AARCH64_SP = 31, AARCH64_PC = 32 };

struct machine {
	uint16_t elf_machine;
	uint8_t word_size;
	uint8_t sp, fp, pc;
	uint8_t return_column; /* the link register where there is one, otherwise `pc` */
	uint64_t address_mask;
	uint64_t perf_mask;
	const uint8_t *from_perf; /* for each bit of `perf_mask` */
};

/* Null when we cannot unwind it. */
const struct machine *machine_find(uint16_t elf_machine);

static inline bool machine_has_link_register(const struct machine *machine)
{
	return machine->return_column != machine->pc;
}
