/* debug_entry: DWARF's entries, read quickly by stepping over every attribute that does not lead to a name. */
#pragma once

#include "debug_file.h"

#include <dwarf.h>

/* What the size of a value can depend on. */
struct encoding {
	uint16_t version;
	uint8_t address_size, offset_size;
};

/* An attribute's value as stored. Strings and blocks that stand in the entry itself are `bytes`. */
struct value {
	uint16_t form;
	union {
		uint64_t number;
		const uint8_t *bytes;
	};
};

/* An unknown form is a complaint and an overrun. */
struct value value_read(struct debug_context *context, const struct encoding *encoding, struct cursor *cursor,
			uint64_t form);

enum field {
	FIELD_SIBLING,
	FIELD_NAME,
	FIELD_LINKAGE_NAME,
	FIELD_ORIGIN, /* the abstract origin, or the specification */
	FIELD_LOW_PC,
	FIELD_HIGH_PC,
	FIELD_RANGES,
	FIELD_CALL_FILE,
	FIELD_CALL_LINE,
	/* of units */
	FIELD_LINES,
	FIELD_DIRECTORY,
	FIELD_STRING_BASE,
	FIELD_ADDRESS_BASE,
	FIELD_RANGE_LIST_BASE,
	FIELD_SPLIT_RANGES_BASE,
	FIELD_SPLIT_NAME,
	FIELD_SPLIT_ID,
	FIELD_COUNT,
};

/* Only units, functions and inlined calls have fields other than the sibling. */
struct entry {
	uint32_t tag; /* 0 ends a list of children */
	bool has_children;
	uint32_t present; /* a bit for each field */
	struct value fields[FIELD_COUNT];
};

static inline const struct value *entry_field(const struct entry *entry, enum field field)
{
	return entry->present >> field & 1 ? &entry->fields[field] : nullptr;
}

/* 0 when it is absent. */
static inline uint64_t entry_number(const struct entry *entry, enum field field)
{
	return entry_field(entry, field) ? entry->fields[field].number : 0;
}

/* A table of abbreviations, compiled as far as entries have needed it. */
struct abbreviations {
	struct debug_context *context;
	struct encoding encoding;
	struct cursor unread;
	VEC(const struct abbreviation *) in_order; /* codes 1, 2, 3 and so on */
	VEC(const struct abbreviation *) others;
	struct u64_map other_numbers;
};

void abbreviations_release(struct abbreviations *table);

/* False at the end of the bytes, and after a complaint about a damaged entry. */
bool entry_read(struct abbreviations *table, struct cursor *cursor, struct entry *ret);
