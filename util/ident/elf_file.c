#include "ident/elf_file.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <pthread.h>

enum {
	MAX_NOTE_BYTES = 64 * 1024, /* read from each segment or section */
	MAX_NOTE_AREAS = 256,
	MAX_SECTION_NAME = 1024,
};

static void choose_version(void)
{
	elf_version(EV_CURRENT);
}

static void start_libelf(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, choose_version);
}

static struct cursor section_names(Elf *elf)
{
	size_t number;
	Elf_Data *data = elf_getshdrstrndx(elf, &number) ? nullptr : elf_rawdata(elf_getscn(elf, number), nullptr);
	return data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){};
}

static const char *name_at(struct cursor names, uint64_t offset)
{
	cursor_bytes(&names, offset);
	names = cursor_over(names.pos, MIN(cursor_left(&names), MAX_SECTION_NAME));
	return cursor_string(&names);
}

static bool read_headers(struct elf_file *file)
{
	if (!gelf_getehdr(file->elf, &file->header))
		return false;
	file->is_64_bit = file->header.e_ident[EI_CLASS] == ELFCLASS64;
	file->swap = (file->header.e_ident[EI_DATA] == ELFDATA2MSB) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	struct cursor names = section_names(file->elf);
	GElf_Shdr header;
	for (Elf_Scn *handle = nullptr; (handle = elf_nextscn(file->elf, handle)) && gelf_getshdr(handle, &header);) {
		if (!file->sections.count)
			VEC_PUSH(&file->sections, { .name = "" });
		bool placed = file->header.e_type != ET_REL && (header.sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC;
		VEC_PUSH(&file->sections, { header, name_at(names, header.sh_name), placed });
	}
	return true;
}

struct error *elf_file_init(struct elf_file *file, int fd)
{
	*file = (struct elf_file){ .fd = fd };
	char magic[SELFMAG] = {};
	if (fd_read_at(fd, magic, sizeof(magic), 0) < 0)
		return error_errno(errno, "cannot read it");
	start_libelf();
	if (memcmp(magic, ELFMAG, SELFMAG) == 0)
		file->elf = elf_begin(fd, ELF_C_READ, nullptr);
	if (read_headers(file))
		return nullptr;
	elf_file_release(file);
	return error_new(ERROR_UNSUPPORTED, "not an ELF file");
}

static struct error *read_in_memory(struct elf_file *file, const char *path)
{
	bool is_elf = elf_kind(file->elf) == ELF_K_ELF;
	file->bytes = is_elf ? (const uint8_t *)elf_rawfile(file->elf, &file->size) : nullptr;
	if (!file->bytes || !read_headers(file)) {
		elf_file_release(file);
		return error_new(ERROR_CORRUPT, "cannot read '%s': %s", path,
				 is_elf ? elf_errmsg(-1) : "not an ELF file");
	}
	elf_cntl(file->elf, ELF_C_FDDONE);
	elf_file_index_placed(file);
	return nullptr;
}

struct error *elf_file_map(struct elf_file *file, int fd, const char *path)
{
	start_libelf();
	*file = (struct elf_file){ .fd = -1, .elf = elf_begin(fd, ELF_C_READ_MMAP, nullptr) };
	return read_in_memory(file, path);
}

struct error *elf_file_from_memory(struct elf_file *file, void *bytes, size_t size, const char *path)
{
	start_libelf();
	*file = (struct elf_file){ .fd = -1, .elf = elf_memory(bytes, size), .owned_bytes = bytes };
	return read_in_memory(file, path);
}

void elf_file_release(struct elf_file *file)
{
	elf_end(file->elf);
	free(file->owned_bytes);
	VEC_RELEASE(&file->sections);
	range_map_release(&file->placed);
	*file = (struct elf_file){ .fd = -1 };
}

bool elf_file_next_segment(const struct elf_file *file, uint32_t type, int *index, GElf_Phdr *ret)
{
	while (*index < file->header.e_phnum && gelf_getphdr(file->elf, (*index)++, ret))
		if (ret->p_type == type)
			return true;
	return false;
}

static bool search_notes(const struct elf_file *file, uint64_t offset, uint64_t size, uint64_t alignment,
			 struct build_id *ret)
{
	size = MIN(size, MAX_NOTE_BYTES);
	CLEANUP(freep) void *bytes = xmalloc(size + 1);
	ssize_t got = fd_read_at(file->fd, bytes, size, offset);
	struct cursor notes = cursor_over(bytes, (size_t)MAX(got, 0));
	notes.swap = file->swap;
	return build_id_from_note_cursor(&notes, alignment == sizeof(uint64_t) ? alignment : sizeof(uint32_t), ret);
}

struct build_id elf_file_build_id(const struct elf_file *file)
{
	struct build_id id = {};
	unsigned areas = 0;
	GElf_Phdr segment;
	for (int index = 0; elf_file_next_segment(file, PT_NOTE, &index, &segment);)
		if (areas++ < MAX_NOTE_AREAS &&
		    search_notes(file, segment.p_offset, segment.p_filesz, segment.p_align, &id))
			return id;
	VEC_FOR_EACH (section, &file->sections) {
		const GElf_Shdr *header = &section->header;
		if (header->sh_type == SHT_NOTE && areas++ < MAX_NOTE_AREAS &&
		    search_notes(file, header->sh_offset, header->sh_size, header->sh_addralign, &id))
			break;
	}
	return id;
}

static bool is_inside(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return offset < file->size && size <= file->size - offset;
}

static bool has_bytes(const struct elf_file *file, const struct elf_section *section)
{
	const GElf_Shdr *header = &section->header;
	return header->sh_type != SHT_NOBITS && header->sh_size &&
	       (!file->bytes || is_inside(file, header->sh_offset, header->sh_size));
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	VEC_FOR_EACH (section, &file->sections)
		if (text_equal(section->name, name) && has_bytes(file, section))
			return section;
	return nullptr;
}

const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	VEC_FOR_EACH (section, &file->sections)
		if (section->header.sh_type == type && has_bytes(file, section))
			return section;
	return nullptr;
}

const struct elf_section *elf_file_section_numbered(const struct elf_file *file, size_t number)
{
	bool exists = number < file->sections.count && has_bytes(file, &file->sections.items[number]);
	return exists ? &file->sections.items[number] : nullptr;
}

void elf_file_index_placed(struct elf_file *file)
{
	VEC_FOR_EACH (section, &file->sections)
		if (section->placed)
			range_map_add(&file->placed, section->header.sh_addr,
				      range_end(section->header.sh_addr, section->header.sh_size),
				      (uint64_t)(section - file->sections.items));
	range_map_finish(&file->placed, LOWEST_VALUE_WINS);
}

const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address)
{
	const struct range *range = range_map_find(&file->placed, address);
	return range ? &file->sections.items[range->value] : nullptr;
}

static struct cursor bytes_of(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	struct cursor cursor =
		cursor_over(size && is_inside(file, offset, size) ? file->bytes + offset : nullptr, size);
	cursor.swap = file->swap;
	return cursor;
}

struct cursor elf_file_bytes(const struct elf_file *file, const struct elf_section *section)
{
	return section && has_bytes(file, section) ?
		       bytes_of(file, section->header.sh_offset, section->header.sh_size) :
		       bytes_of(file, 0, 0);
}

struct cursor elf_file_segment_bytes(const struct elf_file *file, const GElf_Phdr *segment)
{
	return bytes_of(file, segment->p_offset, segment->p_filesz);
}

struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
	const struct elf_section *section = elf_file_section_at(file, address);
	struct cursor cursor = elf_file_bytes(file, section);
	if (section)
		cursor_bytes(&cursor, address - section->header.sh_addr);
	return cursor;
}

struct cursor elf_file_loaded_at(const struct elf_file *file, uint64_t address)
{
	GElf_Phdr segment;
	for (int index = 0; elf_file_next_segment(file, PT_LOAD, &index, &segment);) {
		struct cursor cursor = elf_file_segment_bytes(file, &segment);
		cursor_bytes(&cursor, address - segment.p_vaddr);
		if (cursor_left(&cursor))
			return cursor;
	}
	return bytes_of(file, 0, 0);
}

const struct elf_section *elf_file_supplement_link(const struct elf_file *file)
{
	return elf_file_section(file, ".debug_sup") ?: elf_file_section(file, ".gnu_debugaltlink");
}

const char *elf_parse_supplement_link(const struct elf_section *section, struct cursor bytes, struct build_id *id_ret)
{
	bool standard = section && strcmp(section->name, ".debug_sup") == 0;
	if (standard)
		cursor_bytes(&bytes, sizeof(uint16_t) + 1); /* the version, and whether this file is the supplement */
	const char *name = cursor_string(&bytes);
	uint64_t size = standard ? cursor_uleb(&bytes) : cursor_left(&bytes);
	const uint8_t *id = cursor_bytes(&bytes, size);
	*id_ret = (struct build_id){};
	if (id && size <= BUILD_ID_MAX_SIZE) {
		id_ret->size = (uint8_t)size;
		memcpy(id_ret->bytes, id, size);
	}
	return name;
}
