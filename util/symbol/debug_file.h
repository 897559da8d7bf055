/*
 * debug_file: the DWARF sections of one file, each unpacked and relocated on first need.
 *
 * DWARF is read here and not by libdw, which unpacks every section when it opens a file, knows no zstd, opens the
 * paths that a file names by itself, and merges the lines of discarded functions with those of real ones.
 */
#pragma once

#include "base/table.h"
#include "ident/elf_entries.h"

enum debug_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_RNGLISTS,
	DEBUG_RANGES,
	DEBUG_ARANGES,
	DEBUG_ADDR,
	DEBUG_STR_OFFSETS,
	/* The rest is not needed for inlined calls. */
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_CU_INDEX,
	DEBUG_SECTION_COUNT,
};

/* What the files that make up one binary's debug info share. */
struct debug_context {
	const char *path;
	const struct elf_file *code; /* says which addresses hold code */
	/* Bytes that may still be parsed. Entries can share tables, which would otherwise make the work quadratic. */
	uint64_t allowance;
	bool complained;
	struct arena arena;
	/* The dwz file, or null. */
	struct debug_file *(*supplement)(struct debug_context *context);
};

struct debug_bytes {
	bool loaded;
	struct cursor bytes;
	uint8_t *owned;
	struct error *failure;
};

struct debug_file {
	struct debug_context *context;
	const struct elf_file *object;
	bool is_split; /* its sections' names end in .dwo */
	struct debug_bytes sections[DEBUG_SECTION_COUNT];
	/* Kept by debug_unit. */
	struct u64_map unit_numbers, abbreviation_numbers;
	VEC(struct unit *) units;
	VEC(struct abbreviations *) abbreviations;
	VEC(uint64_t) unit_offsets;
};

bool debug_file_exists(const struct elf_file *object);

/* Loads the sections before `end`, several at a time. */
void debug_file_load(struct debug_file *file, enum debug_section end);
void debug_file_release(struct debug_file *file);

/* From `offset` to the section's end; overrun if there is no such place. */
struct cursor debug_file_at(struct debug_file *file, enum debug_section section, uint64_t offset);

/* Warns, the first time only, that some debug info cannot be used. */
PRINTF_LIKE(2) void debug_complain(struct debug_context *context, const char *format, ...);

/* False, after a complaint, once the allowance is used up. */
static inline bool debug_spend(struct debug_context *context, uint64_t bytes)
{
	if (LIKELY(context->allowance > bytes)) {
		context->allowance -= bytes;
		return true;
	}
	context->allowance = 0;
	debug_complain(context, "its tables overlap too much");
	return false;
}

/* Linkers leave the debug info of code that they discard, at address 0 or -1. */
bool debug_is_live(const struct debug_context *context, uint64_t address);

/* An unsigned number of 1, 2, 3, 4 or 8 bytes. Any other size is an overrun. */
static inline uint64_t debug_number(struct cursor *cursor, unsigned size)
{
	enum { BYTE_BITS = 8 };
	switch (size) {
	case sizeof(uint8_t):
		return cursor_u8(cursor);
	case sizeof(uint16_t):
		return cursor_u16(cursor);
	case sizeof(uint16_t) + 1: {
		uint64_t first = cursor_u16(cursor);
		uint64_t last = cursor_u8(cursor);
		bool big_endian = cursor->swap != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
		return big_endian ? first << BYTE_BITS | last : last << 2 * BYTE_BITS | first;
	}
	case sizeof(uint32_t):
		return cursor_u32(cursor);
	case sizeof(uint64_t):
		return cursor_u64(cursor);
	default:
		cursor_bytes(cursor, UINT64_MAX);
		return 0;
	}
}

/* Steps over a table that starts with its length, and returns what follows the length. */
struct cursor debug_take_table(struct cursor *cursor, uint8_t *offset_size_ret);
