#include "code_file.h"

#include "base/text.h"
#include "ident/elf_entries.h"

/* An object, a GOT entry, or in a module a function or a relocation. */
struct landmark {
	size_t section; /* 0 outside modules */
	uint64_t address, size;
	struct named_address named;
	bool is_pc_relative;
};

struct landmarks {
	struct landmark *items;
	size_t count, capacity;
};

struct code_file {
	struct elf_file code, debug;
	struct symbols *symbols;
	bool surveyed;
	struct landmarks objects, relocations;
};

struct code_file *code_file_new(const struct found *found, struct symbols *symbols)
{
	CLEANUP(code_file_freep) struct code_file *file = xcalloc(1, sizeof(*file));
	file->symbols = symbols;
	error_free(elf_file_map(&file->code, found->code.fd, "the binary"));
	error_free(elf_file_map(file->code.elf ? &file->debug : &file->code, found->debug.fd, "the debug file"));
	return file->code.elf ? TAKE(file) : nullptr;
}

void code_file_free(struct code_file *file)
{
	if (!file)
		return;
	elf_file_release(&file->code);
	elf_file_release(&file->debug);
	VEC_RELEASE(&file->objects);
	VEC_RELEASE(&file->relocations);
	free(file);
}

static bool is_module(const struct code_file *file)
{
	return file->code.header.e_type == ET_REL;
}

struct symbol_table {
	const struct elf_file *elf;
	struct symbol_section entries;
};

static struct symbol_table symbol_table_of(const struct elf_file *elf, uint32_t type)
{
	return (struct symbol_table){ elf, elf_file_symbols(elf, elf_file_section_of_type(elf, type)) };
}

static struct symbol_table richest_symbol_table(const struct code_file *file)
{
	struct symbol_table table = symbol_table_of(&file->code, SHT_SYMTAB);
	if (!table.entries.count)
		table = symbol_table_of(&file->debug, SHT_SYMTAB);
	return table.entries.count ? table : symbol_table_of(&file->code, SHT_DYNSYM);
}

/* Its name, or null past the end of the table. */
static const char *read_symbol(const struct symbol_table *table, size_t index, GElf_Sym *ret)
{
	if (index >= table->entries.count)
		return nullptr;
	*ret = symbol_section_get(&table->entries, index);
	if (GELF_ST_TYPE(ret->st_info) == STT_SECTION && ret->st_shndx < table->elf->sections.count)
		return table->elf->sections.items[ret->st_shndx].name;
	return symbol_section_name(&table->entries, ret);
}

/* `address` may be null, for any. */
static bool find_symbol(const struct code_file *file, const char *wanted, const uint64_t *address, GElf_Sym *ret)
{
	struct symbol_table table = richest_symbol_table(file);
	size_t length = strlen(wanted);
	uint64_t thumb_bit = file->code.header.e_machine == EM_ARM;
	const char *name;
	for (size_t i = 0; (name = read_symbol(&table, i, ret)); i++)
		if (ret->st_shndx != SHN_UNDEF && (!address || (ret->st_value & ~thumb_bit) == *address) &&
		    strncmp(name, wanted, length) == 0 && (!name[length] || name[length] == '@'))
			return true;
	return false;
}

bool code_file_find_alias(struct code_file *file, const char *name, uint64_t *address_ret)
{
	GElf_Sym symbol;
	if (is_module(file) || !find_symbol(file, name, nullptr, &symbol))
		return false;
	*address_ret = symbol.st_value;
	return true;
}

static bool take_bytes(struct cursor from_start, struct function_code *code)
{
	if (!cursor_left(&from_start))
		return false;
	code->bytes = from_start.pos;
	code->size = MIN(code->size, cursor_left(&from_start));
	return true;
}

bool code_file_read(struct code_file *file, const struct symbol *symbol, struct function_code *ret)
{
	*ret = (struct function_code){ .header = file->code.header, .address = symbol->address, .size = symbol->size };
	GElf_Sym entry;

	if (file->code.header.e_machine == EM_ARM && find_symbol(file, symbol->name, &symbol->address, &entry))
		ret->is_thumb = entry.st_value & 1;

	const struct elf_file *elf = &file->code;
	VEC_FOR_EACH (section, &elf->sections) {
		struct cursor bytes = elf_file_bytes(elf, section);
		cursor_bytes(&bytes, ret->address - section->header.sh_addr);
		if (section->header.sh_flags & SHF_EXECINSTR &&
		    (!symbol->section || text_equal(section->name, symbol->section)) && take_bytes(bytes, ret)) {
			ret->section_name = section->name;
			ret->section = is_module(file) ? (size_t)(section - elf->sections.items) : 0;
			return true;
		}
	}
	ret->section_name = ".text";
	return !elf->sections.count && take_bytes(elf_file_loaded_at(elf, ret->address), ret);
}

static struct named_address name_function(const struct code_file *file, uint64_t address)
{
	size_t low = 0, high = is_module(file) ? 0 : symbols_count(file->symbols);
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (symbols_get(file->symbols, middle).address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	struct symbol symbol = low ? symbols_get(file->symbols, low - 1) : (struct symbol){};
	if (address - symbol.address >= symbol.size)
		return (struct named_address){};
	return (struct named_address){ .name = symbol.name, .distance = (int64_t)(address - symbol.address) };
}

static void survey_objects(struct code_file *file)
{
	struct symbol_table table = richest_symbol_table(file);
	GElf_Sym symbol;
	const char *name;
	for (size_t i = 0; (name = read_symbol(&table, i, &symbol)); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		if (*name && symbol.st_size && (type == STT_OBJECT || (type == STT_FUNC && is_module(file))))
			VEC_PUSH(&file->objects, { .section = is_module(file) ? symbol.st_shndx : 0,
						   .address = symbol.st_value,
						   .size = symbol.st_size,
						   .named.name = name });
	}
}

struct address_range {
	uint64_t start, end;
};

static struct address_range offset_table_range(const struct elf_file *elf)
{
	struct address_range range = { UINT64_MAX, 0 };
	VEC_FOR_EACH (section, &elf->sections)
		if (starts_with(section->name, ".got"))
			range = (struct address_range){ MIN(range.start, section->header.sh_addr),
							MAX(range.end,
							    section->header.sh_addr + section->header.sh_size) };
	return range;
}

static void survey_relocations(struct code_file *file, const struct elf_section *section, struct address_range slots)
{
	const struct elf_file *elf = &file->code;
	struct symbol_table table = { elf,
				      elf_file_symbols(elf, elf_file_section_numbered(elf, section->header.sh_link)) };
	struct cursor cursor = elf_file_bytes(elf, section);
	for (struct relocation entry; elf_file_next_relocation(elf, section, &cursor, &entry);) {
		if (!is_module(file) && (entry.offset < slots.start || entry.offset >= slots.end))
			continue;
		GElf_Sym symbol;
		struct landmark landmark = { .address = entry.offset, .size = 1 };
		if (entry.symbol)
			landmark.named =
				(struct named_address){ read_symbol(&table, entry.symbol, &symbol),
							elf->is_64_bit ? (int64_t)entry.addend : (int32_t)entry.addend,
							false };
		else
			landmark.named = name_function(file, entry.addend);
		if (is_module(file)) {
			landmark.section = section->header.sh_info;
			landmark.is_pc_relative = file->code.header.e_machine == EM_X86_64 &&
						  (entry.type == R_X86_64_PC32 || entry.type == R_X86_64_PLT32);
			VEC_PUSH(&file->relocations, landmark);
		} else {
			landmark.named.is_slot = true;
			VEC_PUSH(&file->objects, landmark);
		}
	}
}

static int compare_landmarks(const void *left, const void *right)
{
	const struct landmark *a = left, *b = right;
	if (a->section != b->section)
		return COMPARE(a->section, b->section);
	return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->named.name, b->named.name);
}

/* A module's relocations of code, or another file's dynamic ones. */
static bool relocations_matter(const struct code_file *file, const GElf_Shdr *header)
{
	if (!is_module(file))
		return header->sh_flags & SHF_ALLOC;
	const struct elf_section *target = elf_file_section_numbered(&file->code, header->sh_info);
	return target && target->header.sh_flags & SHF_EXECINSTR;
}

static void survey(struct code_file *file)
{
	if (file->surveyed)
		return;
	file->surveyed = true;
	survey_objects(file);
	struct address_range slots = offset_table_range(&file->code);
	size_t bytes_left = file->code.size; /* so that sections that overlap cannot multiply the work */
	VEC_FOR_EACH (section, &file->code.sections) {
		const GElf_Shdr *header = &section->header;
		if (header->sh_type == SHT_RELA && header->sh_size <= bytes_left && relocations_matter(file, header)) {
			bytes_left -= header->sh_size;
			survey_relocations(file, section, slots);
		}
	}
	VEC_SORT(&file->objects, compare_landmarks);
	VEC_SORT(&file->relocations, compare_landmarks);
}

/* The last one in `section` at or before `address`. */
static const struct landmark *find_landmark(const struct landmarks *landmarks, size_t section, uint64_t address)
{
	size_t low = 0, high = landmarks->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct landmark *landmark = &landmarks->items[middle];
		if (landmark->section != section ? landmark->section < section : landmark->address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && landmarks->items[low - 1].section == section ? &landmarks->items[low - 1] : nullptr;
}

struct named_address code_file_name(struct code_file *file, const struct function_code *code, uint64_t address)
{
	struct named_address named = name_function(file, address);
	if (named.name)
		return named;
	survey(file);
	const struct landmark *object = find_landmark(&file->objects, code->section, address);
	if (object && address - object->address < object->size) {
		named = object->named;
		named.distance += (int64_t)(address - object->address);
	}
	return named;
}

struct named_address code_file_relocation(struct code_file *file, const struct function_code *code, uint64_t address,
					  uint64_t size)
{
	if (!is_module(file))
		return (struct named_address){};
	survey(file);
	const struct landmark *relocation = find_landmark(&file->relocations, code->section, address + size - 1);
	if (!relocation || relocation->address < address)
		return (struct named_address){};
	struct named_address named = relocation->named;
	/* The addend makes up for the processor counting from the end of the instruction. */
	if (relocation->is_pc_relative)
		named.distance = (int64_t)((uint64_t)named.distance + address + size - relocation->address);
	return named;
}
