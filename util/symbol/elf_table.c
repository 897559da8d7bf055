#include "elf_table.h"

static bool holds_code_or_data(const struct elf_section *section)
{
	return strstr(section->name, "text") || strstr(section->name, "data");
}

/* Assemblers mark where code and data alternate with symbols such as $x and $d.1. */
static bool is_mapping_symbol(uint16_t machine, const char *name)
{
	if (machine == EM_RISCV)
		return name[0] == '$' || (name[0] == '.' && name[1] == 'L');
	return (machine == EM_ARM || machine == EM_AARCH64) && name[0] == '$' && name[1] && strchr("adtx", name[1]) &&
	       (!name[2] || name[2] == '.');
}

static bool gives_name(const GElf_Sym *symbol, const struct elf_section *section)
{
	switch (GELF_ST_TYPE(symbol->st_info)) {
	case STT_FUNC:
	case STT_GNU_IFUNC:
	case STT_OBJECT:
		return true;
	case STT_NOTYPE:
		return GELF_ST_VISIBILITY(symbol->st_other) != STV_HIDDEN &&
		       GELF_ST_VISIBILITY(symbol->st_other) != STV_INTERNAL && holds_code_or_data(section);
	default:
		return false;
	}
}

size_t elf_table_add(struct symtab *table, const struct elf_file *object, uint32_t section_type)
{
	struct symbol_section symbols = elf_file_symbols(object, elf_file_section_of_type(object, section_type));
	size_t before = table->entries.count;
	VEC_RESERVE(&table->entries, symbols.count);
	for (size_t i = 0; i < symbols.count; i++) {
		GElf_Sym symbol = symbol_section_get(&symbols, i);
		if (symbol.st_shndx >= MIN(object->sections.count, SHN_LORESERVE) || !symbol.st_name ||
		    symbol.st_name >= symbols.names_size)
			continue;
		const struct elf_section *section = &object->sections.items[symbol.st_shndx];
		const char *name = symbol_section_name(&symbols, &symbol);
		if (!section->placed || !gives_name(&symbol, section) ||
		    is_mapping_symbol(object->header.e_machine, name))
			continue;
		unsigned type = GELF_ST_TYPE(symbol.st_info);
		unsigned binding = GELF_ST_BIND(symbol.st_info);
		uint64_t address = symbol.st_value + (object->header.e_type == ET_REL ? section->header.sh_addr : 0);
		if (object->header.e_machine == EM_ARM && type == STT_FUNC)
			address &= ~UINT64_C(1); /* the bit marks Thumb code */
		/* A label for the end of a section says nothing about the next one. */
		if (!symbol.st_size && address - section->header.sh_addr >= section->header.sh_size)
			continue;
		table->entries.items[table->entries.count++] = (struct symtab_entry){
			.address = address,
			.name = name,
			.size = (uint32_t)MIN(symbol.st_size, UINT32_MAX),
			.binding = (char)(binding == STB_GLOBAL ? 'g' :
					  binding == STB_WEAK	? 'w' :
								  'l'),
			.untyped = type == STT_NOTYPE,
			.indirect = type == STT_GNU_IFUNC,
		};
	}
	return table->entries.count - before;
}
