/* instruction: a line of objdump's, with its kind, its target, and names for the addresses in it. */
#pragma once

#include "objdump.h"

struct instruction_context {
	struct code_file *file; /* Null for JIT code */
	const struct function_code *code;
	const char *function_name; /* safe to print */
	enum demangle_style demangle;
	struct arena *arena;
};

/*
 * Fills in the kind and both texts of a line that has its address and size. For a jump within the function, returns
 * the distance of its target from the function's start; otherwise NO_INDEX.
 */
uint32_t instruction_describe(const struct instruction_context *context, const char *text,
			      struct annotation_line *line);
