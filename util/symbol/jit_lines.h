/* jit_lines: the line record of one piece of code in a jitdump. */
#pragma once

#include "base/alloc.h"
#include "base/cursor.h"
#include "symbol/symbols.h"

struct jit_line {
	uint64_t offset; /* in the code */
	const char *file;
	uint32_t line;
};

/* Fill in the first four fields and leave the rest zero. */
struct jit_lines {
	uint64_t code_address, code_size, count;
	struct cursor entries;
	VEC(struct jit_line) rows;
	char *script;
};

/*
 * Sets the file and line of a frame that has its function. `bias` is what the runtime added to each address.
 * The entries are parsed on first use.
 */
bool jit_lines_locate(struct jit_lines *lines, uint64_t bias, uint64_t offset, struct source_frame *frame);
void jit_lines_release(struct jit_lines *lines);
