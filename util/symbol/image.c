#include "image.h"

#include "base/text.h"

static bool has_bytes(const struct image *image, const struct section *section)
{
	const GElf_Shdr *header = &section->header;
	return header->sh_type != SHT_NOBITS && header->sh_size && header->sh_offset < image->size &&
	       header->sh_size <= image->size - header->sh_offset;
}

/* A kernel that cannot unload modules frees their exit code with their init code. */
static bool module_keeps_exit_code(const struct image *image)
{
	struct cursor facts = image_bytes(image, image_section(image, ".modinfo"));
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
static void place_module_code(struct image *image)
{
	bool keeps_exit_code = module_keeps_exit_code(image);
	uint64_t size = 0;
	VEC_FOR_EACH (section, &image->sections) {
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

static struct error *read_headers(struct image *image, const char *path)
{
	size_t names;
	if (!image->elf || elf_kind(image->elf) != ELF_K_ELF || !gelf_getehdr(image->elf, &image->header))
		return error_new(ERROR_CORRUPT, "cannot read symbols from '%s': not an ELF file", path);
	image->bytes = (const uint8_t *)elf_rawfile(image->elf, &image->size);
	if (!image->bytes || elf_getshdrstrndx(image->elf, &names))
		return error_new(ERROR_CORRUPT, "cannot read symbols from '%s': %s", path, elf_errmsg(-1));
	image->is_64_bit = image->header.e_ident[EI_CLASS] == ELFCLASS64;
	image->swap = (image->header.e_ident[EI_DATA] == ELFDATA2MSB) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);

	VEC_PUSH(&image->sections, { .name = "" });
	for (Elf_Scn *handle = NULL; (handle = elf_nextscn(image->elf, handle));) {
		struct section section = { 0 };
		if (!gelf_getshdr(handle, &section.header))
			return error_new(ERROR_CORRUPT, "cannot read the sections of '%s': %s", path, elf_errmsg(-1));
		const char *name = elf_strptr(image->elf, names, section.header.sh_name);
		section.name = name ? name : "";
		section.placed = image->header.e_type != ET_REL && (section.header.sh_flags & SHF_ALLOC) &&
				 !(section.header.sh_flags & SHF_TLS);
		VEC_PUSH(&image->sections, section);
	}
	if (image->header.e_type == ET_REL)
		place_module_code(image);
	VEC_FOR_EACH (section, &image->sections)
		if (section->placed)
			range_map_add(&image->placed, section->header.sh_addr,
				      range_end(section->header.sh_addr, section->header.sh_size),
				      (uint64_t)(section - image->sections.items));
	range_map_finish(&image->placed, LOWEST_VALUE_WINS);
	return NULL;
}

struct error *image_open(struct image *image, int fd, const char *path)
{
	elf_version(EV_CURRENT);
	*image = (struct image){ .elf = elf_begin(fd, ELF_C_READ_MMAP, NULL) };
	return read_headers(image, path);
}

struct error *image_from_memory(struct image *image, void *bytes, size_t size, const char *path)
{
	*image = (struct image){ .elf = elf_memory(bytes, size), .owned_bytes = bytes };
	return read_headers(image, path);
}

void image_release(struct image *image)
{
	elf_end(image->elf);
	free(image->owned_bytes);
	VEC_RELEASE(&image->sections);
	range_map_release(&image->placed);
	*image = (struct image){ 0 };
}

const struct section *image_section(const struct image *image, const char *name)
{
	VEC_FOR_EACH (section, &image->sections)
		if (text_equal(section->name, name) && has_bytes(image, section))
			return section;
	return NULL;
}

const struct section *image_section_of_type(const struct image *image, uint32_t type)
{
	VEC_FOR_EACH (section, &image->sections)
		if (section->header.sh_type == type && has_bytes(image, section))
			return section;
	return NULL;
}

const struct section *image_section_numbered(const struct image *image, size_t number)
{
	bool exists = number < image->sections.count && has_bytes(image, &image->sections.items[number]);
	return exists ? &image->sections.items[number] : NULL;
}

const struct section *image_section_at(const struct image *image, uint64_t address)
{
	const struct range *range = range_map_find(&image->placed, address);
	return range ? &image->sections.items[range->value] : NULL;
}

struct cursor image_bytes(const struct image *image, const struct section *section)
{
	struct cursor cursor = { 0 };
	if (section && has_bytes(image, section))
		cursor = cursor_over(image->bytes + section->header.sh_offset, section->header.sh_size);
	cursor.swap = image->swap;
	return cursor;
}

struct cursor image_bytes_at(const struct image *image, uint64_t address)
{
	const struct section *section = image_section_at(image, address);
	struct cursor cursor = image_bytes(image, section);
	if (section)
		cursor_bytes(&cursor, address - section->header.sh_addr);
	return cursor;
}

struct symbol_section image_symbols(const struct image *image, const struct section *section)
{
	struct symbol_section table = { .is_64_bit = image->is_64_bit };
	if (!section || !has_bytes(image, section))
		return table;
	struct cursor names = image_bytes(image, image_section_numbered(image, section->header.sh_link));
	Elf_Data *data = elf_getdata(elf_getscn(image->elf, (size_t)(section - image->sections.items)), NULL);
	if (!data || data->d_type != ELF_T_SYM || !cursor_left(&names) || names.end[-1])
		return table;
	table.symbols = data->d_buf;
	table.count = data->d_size / (image->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	table.names = (const char *)names.pos;
	table.names_size = cursor_left(&names);
	return table;
}

bool image_next_relocation(const struct image *image, const struct section *section, struct cursor *cursor,
			   struct relocation *ret)
{
	ret->offset = image_word(image, cursor);
	uint64_t info = image_word(image, cursor);
	ret->type = (uint32_t)(image->is_64_bit ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));
	ret->symbol = (uint32_t)(image->is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
	ret->has_addend = section->header.sh_type == SHT_RELA;
	ret->addend = ret->has_addend ? image_word(image, cursor) : 0;
	return !cursor->overrun;
}
