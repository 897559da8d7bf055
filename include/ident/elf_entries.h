/* elf_entries: the symbols and relocations of an ELF file in memory, in native form. */
#pragma once

#include "ident/elf_file.h"

/* Does every string in a table end inside it? */
static inline bool ends_with_string(struct cursor table)
{
	return !table.end || table.pos == table.end || !table.end[-1];
}

/* A symbol table, whose names are all known to end inside the file. */
struct symbol_section {
	const void *symbols;
	size_t count;
	bool is_64_bit;
	const char *names;
	size_t names_size;
};

/* Empty for null and for a damaged section. */
struct symbol_section elf_file_symbols(const struct elf_file *file, const struct elf_section *section);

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

static inline bool section_has_relocations(const struct elf_section *section)
{
	return section->header.sh_type == SHT_RELA || section->header.sh_type == SHT_REL;
}

static inline size_t elf_file_relocation_size(const struct elf_file *file, const struct elf_section *section)
{
	return (section->header.sh_type == SHT_RELA ? 3 : 2) * (file->is_64_bit ? sizeof(uint64_t) : sizeof(uint32_t));
}

/* Reads the next one from the bytes of `section`; false at their end. */
bool elf_file_next_relocation(const struct elf_file *file, const struct elf_section *section, struct cursor *cursor,
			      struct relocation *ret);
