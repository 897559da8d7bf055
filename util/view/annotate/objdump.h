/*
 * objdump: one function's instructions as text. objdump is given a small ELF file that holds only that function, so
 * it reads no symbol table and no DWARF, and parses nothing of a binary that came from elsewhere.
 */
#pragma once

#include "code_file.h"

#include "view/annotation.h"

/* The name under which objdump knows the function. It prints each address as "HEX <NAME+0xDISTANCE>". */
#define OBJDUMP_SYMBOL "f"

struct listed_instruction {
	uint64_t address;
	const char *text; /* not made safe */
};

/* All zeros is empty. */
struct listing {
	VEC(struct listed_instruction) instructions; /* at least one; their addresses rise and are in the function */
	struct outbuf output;
};

[[nodiscard]] struct error *listing_make(struct listing *listing, const struct function_code *code,
					 const struct annotator_options *options);
void listing_release(struct listing *listing);
