#include "ident/elf_file.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <pthread.h>

enum {
	MAX_NOTE_BYTES = 64 * 1024, /* read from each segment or section */
	MAX_NOTE_AREAS = 256,
};

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

static void read_sections(struct elf_file *file)
{
	size_t names = 0;
	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(file->elf, scn));) {
		struct elf_section section;
		if (!gelf_getshdr(scn, &section.header))
			return;
		section.name = elf_strptr(file->elf, names, section.header.sh_name) ?: "";
		VEC_PUSH(&file->sections, section);
	}
}

struct error *elf_file_init(struct elf_file *file, int fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	*file = (struct elf_file){ .fd = fd };
	char magic[SELFMAG] = { 0 };
	if (fd_read_at(fd, magic, sizeof(magic), 0) < 0)
		return error_errno(errno, "cannot read it");
	if (memcmp(magic, ELFMAG, SELFMAG) == 0) {
		pthread_once(&once, start_libelf);
		file->elf = elf_begin(fd, ELF_C_READ, NULL);
	}
	if (!file->elf || !gelf_getehdr(file->elf, &file->header)) {
		elf_file_release(file);
		return error_new(ERROR_UNSUPPORTED, "not an ELF file");
	}
	file->swapped = (file->header.e_ident[EI_DATA] == ELFDATA2MSB) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	read_sections(file);
	return NULL;
}

void elf_file_release(struct elf_file *file)
{
	elf_end(TAKE(file->elf));
	VEC_RELEASE(&file->sections);
}

static bool search_notes(const struct elf_file *file, uint64_t offset, uint64_t size, uint64_t alignment,
			 struct build_id *ret)
{
	size = MIN(size, MAX_NOTE_BYTES);
	CLEANUP(freep) void *bytes = xmalloc(size + 1);
	ssize_t got = fd_read_at(file->fd, bytes, size, offset);
	struct cursor notes = cursor_over(bytes, (size_t)MAX(got, 0));
	notes.swap = file->swapped;
	return build_id_from_note_cursor(&notes, alignment == sizeof(uint64_t) ? alignment : sizeof(uint32_t), ret);
}

struct build_id elf_file_build_id(const struct elf_file *file)
{
	struct build_id id = { 0 };
	unsigned areas = 0;
	GElf_Phdr segment;
	for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE && areas++ < MAX_NOTE_AREAS &&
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

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	VEC_FOR_EACH (section, &file->sections)
		if (section->header.sh_type != SHT_NOBITS && section->header.sh_size && text_equal(section->name, name))
			return section;
	return NULL;
}
