#include "backend.h"
#include "keyed.h"
#include "layout.h"
#include "symtab.h"

struct listed {
	uint64_t offset;
	const struct symtab_entry *entry;
};

struct elf_symbols {
	struct symbols symbols;
	struct object code, debug;
	const struct object *primary; /* the code file if there is one */
	struct layout layout;
	struct symtab table;
	VEC(struct listed) listing;
};

static bool holds_code_or_data(const struct section *section)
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

static bool gives_name(const GElf_Sym *symbol, const struct section *section)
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

/* Returns how many it added. Labels without a size are taken only from the first table, which has them all. */
static size_t add_symbols(struct symtab *table, const struct object *object, uint32_t section_type)
{
	struct symbol_section symbols = object_symbols(object, object_section_of_type(object, section_type));
	size_t before = table->entries.count;
	VEC_RESERVE(&table->entries, symbols.count);
	for (size_t i = 0; i < symbols.count; i++) {
		GElf_Sym symbol = symbol_section_get(&symbols, i);
		if (symbol.st_shndx >= MIN(object->sections.count, SHN_LORESERVE) || !symbol.st_name ||
		    symbol.st_name >= symbols.names_size)
			continue;
		const struct section *section = &object->sections.items[symbol.st_shndx];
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

static uint64_t sizeless_limit(void *context, uint64_t address)
{
	struct elf_symbols *elf = context;
	const struct section *section = object_section_at(elf->primary, address);
	return section ? range_end(section->header.sh_addr, section->header.sh_size) : address;
}

static struct symbol make_symbol(const struct elf_symbols *elf, const struct symtab_entry *entry, uint64_t offset)
{
	struct symbol symbol = { entry->name, offset, entry->size, entry->address, NULL, entry->binding };
	const struct section *section =
		elf->primary->header.e_type == ET_REL ? object_section_at(elf->primary, entry->address) : NULL;
	if (section) {
		symbol.address -= section->header.sh_addr;
		symbol.section = section->name;
	}
	return symbol;
}

static bool elf_find(struct symbols *symbols, uint64_t offset, UNUSED uint32_t version, struct symbol *ret)
{
	struct elf_symbols *elf = (struct elf_symbols *)symbols;
	uint64_t address;
	if (!layout_address(&elf->layout, offset, &address))
		return false;
	const struct symtab_entry *entry = symtab_find(&elf->table, address);
	if (entry)
		*ret = make_symbol(elf, entry, offset - (address - entry->address));
	return entry;
}

static void list_table(struct elf_symbols *elf, struct symtab *table)
{
	for (size_t i = 0; i < symtab_count(table); i++) {
		struct listed item = { .entry = symtab_get(table, i) };
		if (layout_offset(&elf->layout, item.entry->address, &item.offset))
			VEC_PUSH(&elf->listing, item);
	}
}

static size_t elf_count(struct symbols *symbols)
{
	struct elf_symbols *elf = (struct elf_symbols *)symbols;
	if (!elf->listing.count) {
		list_table(elf, &elf->table);
		KEYED_SORT(&elf->listing);
	}
	return elf->listing.count;
}

static struct symbol elf_get(struct symbols *symbols, size_t index)
{
	struct elf_symbols *elf = (struct elf_symbols *)symbols;
	elf_count(symbols);
	return make_symbol(elf, elf->listing.items[index].entry, elf->listing.items[index].offset);
}

static void elf_free(struct symbols *symbols)
{
	struct elf_symbols *elf = (struct elf_symbols *)symbols;
	VEC_RELEASE(&elf->listing);
	symtab_release(&elf->table);
	layout_release(&elf->layout);
	object_release(&elf->code);
	object_release(&elf->debug);
	free(elf);
}

static const struct symbols_backend backend = {
	.free = elf_free,
	.find = elf_find,
	.count = elf_count,
	.get = elf_get,
};

struct error *symbols_from_elf(const struct elf_sources *sources, struct symbols **ret)
{
	struct elf_symbols *elf = xcalloc(1, sizeof(*elf));
	elf->symbols.backend = &backend;
	elf->table = (struct symtab){ .sizeless_limit = sizeless_limit, .context = elf };
	elf->primary = sources->code_fd >= 0 ? &elf->code : &elf->debug;
	CLEANUP(symbols_freep) struct symbols *symbols = &elf->symbols;
	if (sources->code_fd >= 0)
		TRY(object_open(&elf->code, sources->code_fd, sources->path));
	if (sources->debug_fd >= 0 || sources->code_fd < 0)
		TRY(object_open(&elf->debug, sources->debug_fd, sources->path));

	const struct object *richest = object_section_of_type(&elf->debug, SHT_SYMTAB) ? &elf->debug : elf->primary;
	struct symbol_section full = object_symbols(richest, object_section_of_type(richest, SHT_SYMTAB));
	TRY(layout_init(&elf->layout, sources, elf->primary, &full));
	symbols->source = add_symbols(&elf->table, richest, SHT_SYMTAB) ? ".symtab" : ".dynsym only";
	add_symbols(&elf->table, elf->primary, SHT_DYNSYM);
	symtab_finish(&elf->table);
	*ret = TAKE(symbols);
	return NULL;
}
