/* elf_file: the headers of an ELF file of any class and byte order. Nothing is mapped, so the file may be changing. */
#pragma once

#include "base/alloc.h"
#include "ident/build_id.h"

#include <gelf.h>

struct elf_section {
	GElf_Shdr header;
	const char *name; /* never NULL */
};

struct elf_file {
	int fd; /* borrowed */
	Elf *elf;
	GElf_Ehdr header;
	bool swapped;
	VEC(struct elf_section) sections;
};

/* ERROR_UNSUPPORTED for a file that is not ELF. */
MUST_CHECK struct error *elf_file_init(struct elf_file *file, int fd);
void elf_file_release(struct elf_file *file);

/* From its segments or else its sections; size 0 when it has none. */
struct build_id elf_file_build_id(const struct elf_file *file);

/* The first section of this name that has bytes in the file, or NULL. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);

static inline bool elf_section_is_code(const struct elf_section *section)
{
	return (section->header.sh_flags & SHF_ALLOC) && (section->header.sh_flags & SHF_EXECINSTR);
}
