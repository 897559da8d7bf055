/* code: what a few fixed sequences of instructions say about a frame, where no CFI describes them. */
#pragma once

#include "cfi.h"

/* An instruction, with the segment or section around it. */
struct code {
	const struct machine *machine;
	const uint8_t *bytes;
	size_t size, position;
};

/* Could a call instruction end here? */
bool code_follows_call(const struct code *code);

/* Each of these fills `ret` when it recognizes the code. */

/* A signal trampoline, which has no CFI in musl, in glibc for i386, or in aarch64's vdso. */
bool code_signal_row(const struct code *code, struct row *ret);
/* A stub in a PLT section, which has no CFI from lld or mold, or on aarch64. */
bool code_plt_row(const struct code *code, struct row *ret);
/* The first and last instructions of a function, where the frame pointer is still or again the caller's. */
bool code_edge_row(const struct code *code, struct row *ret);
