/* debug_unit: a compilation unit, and what the values in its entries stand for. */
#pragma once

#include "debug_entry.h"

struct unit {
	struct debug_file *file;
	uint64_t offset; /* in the section */
	struct cursor bytes; /* all of it, from its length on */
	const uint8_t *children;
	struct encoding encoding;
	struct abbreviations *abbreviations;
	struct entry root;
	bool has_code; /* it is not a type unit */
	uint64_t split_id;
	/* A split unit takes its addresses, and in DWARF 4 its ranges, from the program's file. */
	struct unit *skeleton;
	uint64_t base_address, address_base, string_base, range_list_base;
};

/* Where a split unit's share of each section starts: 0 in a .dwo file, and given by the index in a package. */
struct contributions {
	uint64_t abbreviations, string_offsets, range_lists;
};

/* The unit that starts at an offset, or null if it is damaged. It lives as long as the file. */
struct unit *unit_at(struct debug_file *file, uint64_t offset);
struct unit *unit_split_at(struct debug_file *file, uint64_t offset, struct unit *skeleton,
			   const struct contributions *contributions);
/* Fills in the file's `unit_offsets`. */
void unit_list_all(struct debug_file *file);

/* For entry_read(), from a place in the unit on. */
static inline struct cursor unit_cursor(const struct unit *unit, const uint8_t *entry)
{
	return (struct cursor){ .pos = entry, .end = unit->bytes.end, .swap = unit->bytes.swap };
}

struct reference {
	struct unit *unit; /* Null when it leads nowhere */
	const uint8_t *entry;
};

/* These accept null for an absent value, and give null for one that is of another kind or out of bounds. */
const char *unit_string(const struct unit *unit, const struct value *value);
struct reference unit_follow(struct unit *unit, const struct value *value);

/* Moves a cursor from the first child of `entry` past its last, if the entry says where that is. */
bool unit_jump_to_sibling(const struct unit *unit, const struct entry *entry, struct cursor *cursor);

static inline bool entry_has_code(const struct entry *entry)
{
	return entry_field(entry, FIELD_HIGH_PC) || entry_field(entry, FIELD_RANGES);
}

/* Adds the addresses of the entry's live code to a map. */
void unit_add_ranges(const struct unit *unit, const struct entry *entry, struct range_map *map, uint64_t value);
