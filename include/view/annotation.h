/*
 * annotation: one function's instructions, with their source lines and samples, from the verified binary. This is
 * the model: `idperf annotate` and the terminal browser each draw it. Every string in it is safe to print.
 */
#pragma once

#include "base/config.h"
#include "view/profile.h"

/* All zeros is the default. Strings are borrowed. */
struct annotator_options {
	const char *objdump;
	const char *disassembler_style; /* objdump's -M */
	const char *source_prefix; /* goes before the paths of source files, less `prefix_strip` leading directories */
	uint64_t prefix_strip;
	enum demangle_style demangle; /* of the functions that instructions mention */
	bool no_source;
	bool no_lines; /* leaves debug info unread; implies `no_source` */
	bool trust_source; /* show a source file even if it is newer than its binary */
};

/* Applies perf's keys annotate.objdump, annotate.disassembler_style and annotate.hide_src_code. */
[[nodiscard]] struct error *annotator_options_configure(struct annotator_options *options, const struct config *config);

enum line_kind {
	LINE_SOURCE, /* stands before the instructions that it was compiled to */
	LINE_INSTRUCTION,
	LINE_JUMP,
	LINE_CALL,
	LINE_RETURN,
};

struct annotation_line {
	enum line_kind kind;
	const char *text; /* an instruction as objdump has it; a source line, or null where that cannot be shown */
	const char *file; /* Null when unknown. Equal paths have equal pointers */
	uint32_t line_number;
	bool is_doubtful; /* a source line that may not be the one that was compiled */
	/* The rest is for instructions. */
	const char *brief_text; /* with names for addresses, and offsets in the function for jumps */
	uint64_t address; /* as in the binary's own disassembly */
	const uint8_t *bytes;
	uint32_t size;
	uint32_t target; /* the line that a jump within the function leads to, or NO_INDEX */
	bool is_target;
	struct profile_total *counts; /* one for each event; null where there are no samples */
};

struct annotation {
	const char *name, *binary_name, *binary_path;
	const char *section;
	const char *file; /* the function's own source file, or null */
	uint64_t address;
	VEC(struct annotation_line) lines;
	struct profile_total *totals; /* of the function, one for each event */
	struct string_list notes; /* sentences for the reader, such as why a source file is not shown */
	struct arena arena;
};

/* Keeps the binaries and source files that it has read. */
struct annotator;

/* Borrows the profile. Its filtered entries do not count. */
struct annotator *annotator_new(const struct profile *profile, const struct annotator_options *options);
void annotator_free(struct annotator *annotator);
DEFINE_FREEP(annotator);

/*
 * `function` is a frame's names_symbol(). The error says why there is no code to show, and what to do about it. The
 * annotation lasts no longer than the annotator.
 */
[[nodiscard]] struct error *annotator_annotate(struct annotator *annotator, uint32_t function, struct annotation **ret);
void annotation_free(struct annotation *annotation);
DEFINE_FREEP(annotation);
