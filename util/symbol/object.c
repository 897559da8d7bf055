#include "object.h"

#include "base/text.h"

static bool has_bytes(const struct object *object, const struct section *section)
{
	const GElf_Shdr *header = &section->header;
	return header->sh_type != SHT_NOBITS && header->sh_size && header->sh_offset < object->size &&
	       header->sh_size <= object->size - header->sh_offset;
}

void object_index_placed(struct object *object)
{
	VEC_FOR_EACH (section, &object->sections)
		if (section->placed)
			range_map_add(&object->placed, section->header.sh_addr,
				      range_end(section->header.sh_addr, section->header.sh_size),
				      (uint64_t)(section - object->sections.items));
	range_map_finish(&object->placed, LOWEST_VALUE_WINS);
}

static void name_sections(struct object *object, size_t names_section)
{
	enum { MAX_NAME = 1024 };
	struct cursor names = object_bytes(object, object_section_numbered(object, names_section));
	VEC_FOR_EACH (section, &object->sections) {
		struct cursor name = names;
		cursor_bytes(&name, section->header.sh_name);
		name = cursor_over(name.pos, MIN(cursor_left(&name), MAX_NAME));
		section->name = cursor_string(&name);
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

	elf_cntl(object->elf, ELF_C_FDDONE);

	VEC_PUSH(&object->sections, { 0 });
	for (Elf_Scn *handle = NULL; (handle = elf_nextscn(object->elf, handle));) {
		struct section section = { 0 };
		if (!gelf_getshdr(handle, &section.header))
			return error_new(ERROR_CORRUPT, "cannot read the sections of '%s': %s", path, elf_errmsg(-1));
		section.placed = object->header.e_type != ET_REL && (section.header.sh_flags & SHF_ALLOC) &&
				 !(section.header.sh_flags & SHF_TLS);
		VEC_PUSH(&object->sections, section);
	}
	name_sections(object, names);
	object_index_placed(object);
	return NULL;
}

/* A file that cannot be read leaves an empty object. */
static struct error *finish_opening(struct object *object, const char *path)
{
	struct error *err = read_headers(object, path);
	if (err)
		object_release(object);
	return err;
}

struct error *object_open(struct object *object, int fd, const char *path)
{
	elf_version(EV_CURRENT);
	*object = (struct object){ .elf = elf_begin(fd, ELF_C_READ_MMAP, NULL) };
	return finish_opening(object, path);
}

struct error *object_from_memory(struct object *object, void *bytes, size_t size, const char *path)
{
	*object = (struct object){ .elf = elf_memory(bytes, size), .owned_bytes = bytes };
	return finish_opening(object, path);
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
	if (!data || data->d_type != ELF_T_SYM || !ends_with_string(names))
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
