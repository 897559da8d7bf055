#include "object.h"

#include "base/text.h"

static bool has_bytes(const struct object *object, const struct section *section)
{
	const GElf_Shdr *header = &section->header;
	return header->sh_type != SHT_NOBITS && header->sh_size && header->sh_offset < object->size &&
	       header->sh_size <= object->size - header->sh_offset;
}

/* A kernel that cannot unload modules frees their exit code with their init code. */
static bool module_keeps_exit_code(const struct object *object)
{
	struct cursor facts = object_bytes(object, object_section(object, ".modinfo"));
	while (cursor_left(&facts)) {
		const char *fact = cursor_string(&facts);
		if (starts_with(fact, "vermagic="))
			return strstr(fact, " mod_unload");
	}
	return true;
}

/*
 * The loader puts the sections of lasting code one after another, in the file's order. Init code and data go
 * elsewhere, and nothing is known of what follows a section of stubs, whose size the loader chooses.
 */
static void place_module_code(struct object *object)
{
	bool keeps_exit_code = module_keeps_exit_code(object);
	uint64_t size = 0;
	VEC_FOR_EACH (section, &object->sections) {
		GElf_Shdr *header = &section->header;
		if (!(header->sh_flags & SHF_ALLOC) || !(header->sh_flags & SHF_EXECINSTR) ||
		    starts_with(section->name, ".init") || (!keeps_exit_code && starts_with(section->name, ".exit")))
			continue;
		if (starts_with(section->name, ".plt") || text_equal(section->name, ".stubs") ||
		    text_equal(section->name, ".text.ftrace_trampoline"))
			break;
		size = ALIGN_UP(size, MAX(header->sh_addralign, 1));
		header->sh_addr = MODULE_BASE + size;
		section->placed = true;
		size += header->sh_size;
	}
}

static struct error *read_headers(struct object *object, const char *path)
{
	size_t names;
	if (!object->elf || elf_kind(object->elf) != ELF_K_ELF || !gelf_getehdr(object->elf, &object->header))
		return error_new(ERROR_CORRUPT, "cannot read symbols from '%s': not an ELF file", path);
	object->bytes = (const uint8_t *)elf_rawfile(object->elf, &object->size);
	if (!object->bytes || elf_getshdrstrndx(object->elf, &names))
		return error_new(ERROR_CORRUPT, "cannot read symbols from '%s': %s", path, elf_errmsg(-1));
	object->is_64_bit = object->header.e_ident[EI_CLASS] == ELFCLASS64;
	object->swap = (object->header.e_ident[EI_DATA] == ELFDATA2MSB) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);

	VEC_PUSH(&object->sections, { .name = "" });
	for (Elf_Scn *handle = NULL; (handle = elf_nextscn(object->elf, handle));) {
		struct section section = { 0 };
		if (!gelf_getshdr(handle, &section.header))
			return error_new(ERROR_CORRUPT, "cannot read the sections of '%s': %s", path, elf_errmsg(-1));
		const char *name = elf_strptr(object->elf, names, section.header.sh_name);
		section.name = name ? name : "";
		section.placed = object->header.e_type != ET_REL && (section.header.sh_flags & SHF_ALLOC) &&
				 !(section.header.sh_flags & SHF_TLS);
		VEC_PUSH(&object->sections, section);
	}
	if (object->header.e_type == ET_REL)
		place_module_code(object);
	VEC_FOR_EACH (section, &object->sections)
		if (section->placed)
			range_map_add(&object->placed, section->header.sh_addr,
				      range_end(section->header.sh_addr, section->header.sh_size),
				      (uint64_t)(section - object->sections.items));
	range_map_finish(&object->placed, LOWEST_VALUE_WINS);
	return NULL;
}

struct error *object_open(struct object *object, int fd, const char *path)
{
	elf_version(EV_CURRENT);
	*object = (struct object){ .elf = elf_begin(fd, ELF_C_READ_MMAP, NULL) };
	return read_headers(object, path);
}

struct error *object_from_memory(struct object *object, void *bytes, size_t size, const char *path)
{
	*object = (struct object){ .elf = elf_memory(bytes, size), .owned_bytes = bytes };
	return read_headers(object, path);
}

void object_release(struct object *object)
{
	elf_end(object->elf);
	free(object->owned_bytes);
	VEC_RELEASE(&object->sections);
	range_map_release(&object->placed);
	*object = (struct object){ 0 };
}

const struct section *object_section(const struct object *object, const char *name)
{
	VEC_FOR_EACH (section, &object->sections)
		if (text_equal(section->name, name) && has_bytes(object, section))
			return section;
	return NULL;
}

const struct section *object_section_of_type(const struct object *object, uint32_t type)
{
	VEC_FOR_EACH (section, &object->sections)
		if (section->header.sh_type == type && has_bytes(object, section))
			return section;
	return NULL;
}

const struct section *object_section_numbered(const struct object *object, size_t number)
{
	bool exists = number < object->sections.count && has_bytes(object, &object->sections.items[number]);
	return exists ? &object->sections.items[number] : NULL;
}

const struct section *object_section_at(const struct object *object, uint64_t address)
{
	const struct range *range = range_map_find(&object->placed, address);
	return range ? &object->sections.items[range->value] : NULL;
}

struct cursor object_bytes(const struct object *object, const struct section *section)
{
	struct cursor cursor = { 0 };
	if (section && has_bytes(object, section))
		cursor = cursor_over(object->bytes + section->header.sh_offset, section->header.sh_size);
	cursor.swap = object->swap;
	return cursor;
}

struct cursor object_bytes_at(const struct object *object, uint64_t address)
{
	const struct section *section = object_section_at(object, address);
	struct cursor cursor = object_bytes(object, section);
	if (section)
		cursor_bytes(&cursor, address - section->header.sh_addr);
	return cursor;
}

struct symbol_section object_symbols(const struct object *object, const struct section *section)
{
	struct symbol_section table = { .is_64_bit = object->is_64_bit };
	if (!section || !has_bytes(object, section))
		return table;
	struct cursor names = object_bytes(object, object_section_numbered(object, section->header.sh_link));
	Elf_Data *data = elf_getdata(elf_getscn(object->elf, (size_t)(section - object->sections.items)), NULL);
	if (!data || data->d_type != ELF_T_SYM || !cursor_left(&names) || names.end[-1])
		return table;
	table.symbols = data->d_buf;
	table.count = data->d_size / (object->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	table.names = (const char *)names.pos;
	table.names_size = cursor_left(&names);
	return table;
}

bool object_next_relocation(const struct object *object, const struct section *section, struct cursor *cursor,
			    struct relocation *ret)
{
	ret->offset = object_word(object, cursor);
	uint64_t info = object_word(object, cursor);
	ret->type = (uint32_t)(object->is_64_bit ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));
	ret->symbol = (uint32_t)(object->is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
	ret->has_addend = section->header.sh_type == SHT_RELA;
	ret->addend = ret->has_addend ? object_word(object, cursor) : 0;
	return !cursor->overrun;
}
