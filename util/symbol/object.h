/* object: one ELF file's sections, symbols and relocations in native form, whatever its class and byte order. */
#pragma once

#include "range_map.h"

#include "base/cursor.h"
#include "base/error.h"

#include <gelf.h>

struct section {
	const char *name;
	GElf_Shdr header;
	bool placed; /* header.sh_addr is where it is at run time */
};

struct object {
	Elf *elf; /* NULL when there is no file */
	GElf_Ehdr header;
	bool is_64_bit, swap;
	const uint8_t *bytes;
	size_t size;
	VEC(struct section) sections;
	struct range_map placed; /* addresses to sections */
	void *owned_bytes;
};

/* The descriptor is not needed afterwards. */
MUST_CHECK struct error *object_open(struct object *object, int fd, const char *path);
/* Takes over `bytes`, which come from malloc. */
MUST_CHECK struct error *object_from_memory(struct object *object, void *bytes, size_t size, const char *path);
void object_release(struct object *object);

/* To be called after placing sections. */
void object_index_placed(struct object *object);

/* These find only sections whose bytes are in the file; otherwise NULL. */
const struct section *object_section(const struct object *object, const char *name);
const struct section *object_section_of_type(const struct object *object, uint32_t type);
const struct section *object_section_numbered(const struct object *object, size_t number);

/* The placed section that holds an address, with or without bytes, or NULL. */
const struct section *object_section_at(const struct object *object, uint64_t address);

/* The section's bytes as stored; none for NULL. */
struct cursor object_bytes(const struct object *object, const struct section *section);
/* From an address to the end of its section. */
struct cursor object_bytes_at(const struct object *object, uint64_t address);

/* Does every string in a table end inside it? */
static inline bool ends_with_string(struct cursor table)
{
	return !table.end || table.pos == table.end || !table.end[-1];
}

static inline uint64_t object_word(const struct object *object, struct cursor *cursor)
{
	return object->is_64_bit ? cursor_u64(cursor) : cursor_u32(cursor);
}

/* A symbol table, whose names are all known to end inside the file. */
struct symbol_section {
	const void *symbols;
	size_t count;
	bool is_64_bit;
	const char *names;
	size_t names_size;
};

/* Empty for NULL and for a damaged section. */
struct symbol_section object_symbols(const struct object *object, const struct section *section);

static inline GElf_Sym symbol_section_get(const struct symbol_section *table, size_t index)
{
	GElf_Sym symbol;
	if (table->is_64_bit) {
		memcpy(&symbol, (const char *)table->symbols + index * sizeof(symbol), sizeof(symbol));
		return symbol;
	}
	Elf32_Sym narrow;
	memcpy(&narrow, (const char *)table->symbols + index * sizeof(narrow), sizeof(narrow));
	return (GElf_Sym){ narrow.st_name,  narrow.st_info,  narrow.st_other,
			   narrow.st_shndx, narrow.st_value, narrow.st_size };
}

static inline const char *symbol_section_name(const struct symbol_section *table, const GElf_Sym *symbol)
{
	return symbol->st_name < table->names_size ? table->names + symbol->st_name : "";
}

struct relocation {
	uint64_t offset, addend;
	uint32_t type, symbol;
	bool has_addend; /* otherwise it is what the place holds */
};

static inline bool section_has_relocations(const struct section *section)
{
	return section->header.sh_type == SHT_RELA || section->header.sh_type == SHT_REL;
}

/* Reads the next one from the bytes of `section`; false at their end. */
bool object_next_relocation(const struct object *object, const struct section *section, struct cursor *cursor,
			    struct relocation *ret);
