#include "code_file.h"

#include "base/text.h"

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
	Elf *code, *debug;
	GElf_Ehdr header;
	struct symbols *symbols;
	bool surveyed;
	struct landmarks objects, relocations;
};

static Elf *open_elf(int fd)
{
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (elf_kind(elf) == ELF_K_ELF)
		return elf;
	elf_end(elf);
	return NULL;
}

struct code_file *code_file_new(const struct found *found, struct symbols *symbols)
{
	elf_version(EV_CURRENT);
	CLEANUP(code_file_freep) struct code_file *file = xcalloc(1, sizeof(*file));
	file->symbols = symbols;
	file->code = open_elf(found->code.fd);
	file->debug = open_elf(found->debug.fd);
	if (!file->code)
		file->code = TAKE(file->debug);
	return gelf_getehdr(file->code, &file->header) ? TAKE(file) : NULL;
}

void code_file_free(struct code_file *file)
{
	if (!file)
		return;
	elf_end(file->code);
	elf_end(file->debug);
	VEC_RELEASE(&file->objects);
	VEC_RELEASE(&file->relocations);
	free(file);
}

static bool is_module(const struct code_file *file)
{
	return file->header.e_type == ET_REL;
}

static const char *section_name(Elf *elf, const GElf_Shdr *header)
{
	size_t names;
	const char *name = elf_getshdrstrndx(elf, &names) ? NULL : elf_strptr(elf, names, header->sh_name);
	return name ? name : "";
}

struct symbol_table {
	Elf *elf;
	Elf_Data *data;
	size_t strings;
};

static struct symbol_table symbol_table_at(Elf *elf, Elf_Scn *section)
{
	GElf_Shdr header;
	if (!gelf_getshdr(section, &header))
		return (struct symbol_table){ 0 };
	return (struct symbol_table){ elf, elf_getdata(section, NULL), header.sh_link };
}

static struct symbol_table symbol_table_of(Elf *elf, GElf_Word type)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			return symbol_table_at(elf, section);
	return (struct symbol_table){ 0 };
}

static struct symbol_table richest_symbol_table(const struct code_file *file)
{
	struct symbol_table table = symbol_table_of(file->code, SHT_SYMTAB);
	if (!table.data)
		table = symbol_table_of(file->debug, SHT_SYMTAB);
	return table.data ? table : symbol_table_of(file->code, SHT_DYNSYM);
}

/* Its name, or NULL past the end of the table. */
static const char *read_symbol(const struct symbol_table *table, size_t index, GElf_Sym *ret)
{
	if (index > INT32_MAX || !gelf_getsym(table->data, (int)index, ret))
		return NULL;
	GElf_Shdr header;
	if (GELF_ST_TYPE(ret->st_info) == STT_SECTION && gelf_getshdr(elf_getscn(table->elf, ret->st_shndx), &header))
		return section_name(table->elf, &header);
	const char *name = elf_strptr(table->elf, table->strings, ret->st_name);
	return name ? name : "";
}

/* `address` may be NULL, for any. */
static bool find_symbol(const struct code_file *file, const char *wanted, const uint64_t *address, GElf_Sym *ret)
{
	struct symbol_table table = richest_symbol_table(file);
	size_t length = strlen(wanted);
	uint64_t thumb_bit = file->header.e_machine == EM_ARM;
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
	if (is_module(file) || !find_symbol(file, name, NULL, &symbol))
		return false;
	*address_ret = symbol.st_value;
	return true;
}

/* Takes the function's bytes from a part of the file, if it starts there. */
static bool take_bytes(Elf *elf, uint64_t offset, uint64_t size, uint64_t address, struct function_code *code)
{
	size_t file_size;
	const char *bytes = elf_rawfile(elf, &file_size);
	uint64_t position = code->address - address;
	if (!bytes || offset > file_size || size > file_size - offset || position >= size)
		return false;
	code->bytes = (const uint8_t *)bytes + offset + position;
	code->size = MIN(code->size, size - position);
	return true;
}

bool code_file_read(struct code_file *file, const struct symbol *symbol, struct function_code *ret)
{
	*ret = (struct function_code){ .header = file->header, .address = symbol->address, .size = symbol->size };
	GElf_Sym entry;

	if (file->header.e_machine == EM_ARM && find_symbol(file, symbol->name, &symbol->address, &entry))
		ret->is_thumb = entry.st_value & 1;

	Elf *elf = file->code;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS && header.sh_flags & SHF_EXECINSTR &&
		    (!symbol->section || text_equal(section_name(elf, &header), symbol->section)) &&
		    take_bytes(elf, header.sh_offset, header.sh_size, header.sh_addr, ret)) {
			ret->section_name = section_name(elf, &header);
			ret->section = is_module(file) ? elf_ndxscn(section) : 0;
			return true;
		}
	}
	ret->section_name = ".text";
	GElf_Phdr segment;
	for (int i = 0; !elf_nextscn(elf, NULL) && gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD &&
		    take_bytes(elf, segment.p_offset, segment.p_filesz, segment.p_vaddr, ret))
			return true;
	return false;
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
	struct symbol symbol = low ? symbols_get(file->symbols, low - 1) : (struct symbol){ 0 };
	if (address - symbol.address >= symbol.size)
		return (struct named_address){ 0 };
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

static struct address_range offset_table_range(Elf *elf)
{
	struct address_range range = { UINT64_MAX, 0 };
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && starts_with(section_name(elf, &header), ".got"))
			range = (struct address_range){ MIN(range.start, header.sh_addr),
							MAX(range.end, header.sh_addr + header.sh_size) };
	return range;
}

static void survey_relocations(struct code_file *file, Elf_Scn *section, const GElf_Shdr *header,
			       struct address_range slots)
{
	struct symbol_table table = symbol_table_at(file->code, elf_getscn(file->code, header->sh_link));
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Rela entry;
	for (int i = 0; gelf_getrela(data, i, &entry); i++) {
		if (!is_module(file) && (entry.r_offset < slots.start || entry.r_offset >= slots.end))
			continue;
		GElf_Sym symbol;
		struct landmark landmark = { .address = entry.r_offset, .size = 1 };
		if (GELF_R_SYM(entry.r_info))
			landmark.named = (struct named_address){ read_symbol(&table, GELF_R_SYM(entry.r_info), &symbol),
								 entry.r_addend, false };
		else
			landmark.named = name_function(file, (uint64_t)entry.r_addend);
		if (is_module(file)) {
			uint64_t type = GELF_R_TYPE(entry.r_info);
			landmark.section = header->sh_info;
			landmark.is_pc_relative = file->header.e_machine == EM_X86_64 &&
						  (type == R_X86_64_PC32 || type == R_X86_64_PLT32);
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
	GElf_Shdr target;
	if (!is_module(file))
		return header->sh_flags & SHF_ALLOC;
	return gelf_getshdr(elf_getscn(file->code, header->sh_info), &target) && target.sh_flags & SHF_EXECINSTR;
}

static void survey(struct code_file *file)
{
	if (file->surveyed)
		return;
	file->surveyed = true;
	survey_objects(file);
	struct address_range slots = offset_table_range(file->code);
	size_t bytes_left = 0; /* so that sections that overlap cannot multiply the work */
	elf_rawfile(file->code, &bytes_left);
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->code, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA && header.sh_size <= bytes_left &&
		    relocations_matter(file, &header)) {
			bytes_left -= header.sh_size;
			survey_relocations(file, section, &header, slots);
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
	return low && landmarks->items[low - 1].section == section ? &landmarks->items[low - 1] : NULL;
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
		return (struct named_address){ 0 };
	survey(file);
	const struct landmark *relocation = find_landmark(&file->relocations, code->section, address + size - 1);
	if (!relocation || relocation->address < address)
		return (struct named_address){ 0 };
	struct named_address named = relocation->named;
	/* The addend makes up for the processor counting from the end of the instruction. */
	if (relocation->is_pc_relative)
		named.distance = (int64_t)((uint64_t)named.distance + address + size - relocation->address);
	return named;
}
