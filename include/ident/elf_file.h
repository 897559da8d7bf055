/* elf_file: the headers, segments and sections of an ELF file in native form, whatever its class and byte order. */
#pragma once

#include "base/range_map.h"
#include "ident/build_id.h"

#include <gelf.h>

struct elf_section {
	GElf_Shdr header;
	const char *name; /* never null */
	bool placed; /* header.sh_addr is where it is at run time */
};

struct elf_file {
	Elf *elf; /* Null when there is no file */
	GElf_Ehdr header;
	bool is_64_bit, swap;
	VEC(struct elf_section) sections; /* by number, so the first is empty; none without section headers */

	int fd; /* borrowed, by elf_file_init() only */

	/* The rest is of a file in memory. */
	const uint8_t *bytes;
	size_t size;
	struct range_map placed; /* addresses to the numbers of sections */
	void *owned_bytes;
};

/* Reads only the headers and maps nothing, so the file may be changing. ERROR_UNSUPPORTED if it is not ELF. */
[[nodiscard]] struct error *elf_file_init(struct elf_file *file, int fd);
/* The descriptor is not needed afterwards. A failure leaves an empty file. */
[[nodiscard]] struct error *elf_file_map(struct elf_file *file, int fd, const char *path);
/* Takes over `bytes`, which come from malloc. */
[[nodiscard]] struct error *elf_file_from_memory(struct elf_file *file, void *bytes, size_t size, const char *path);
void elf_file_release(struct elf_file *file);

/* From its segments or else its sections; size 0 when it has none. Only after elf_file_init(). */
struct build_id elf_file_build_id(const struct elf_file *file);

/* Steps through the segments of one type. `*index` starts at 0. */
bool elf_file_next_segment(const struct elf_file *file, uint32_t type, int *index, GElf_Phdr *ret);

/* These find only sections whose bytes are in the file, the first if there are several; otherwise null. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
const struct elf_section *elf_file_section_numbered(const struct elf_file *file, size_t number);

static inline bool elf_section_is_code(const struct elf_section *section)
{
	return (section->header.sh_flags & SHF_ALLOC) && (section->header.sh_flags & SHF_EXECINSTR);
}

/* The section that names a debug file's supplement (.debug_sup or .gnu_debugaltlink), or null... */
const struct elf_section *elf_file_supplement_link(const struct elf_file *file);
/* ...and what its bytes say: the name, which lies among them, and the id, of size 0 if it is malformed. */
const char *elf_parse_supplement_link(const struct elf_section *section, struct cursor bytes, struct build_id *id_ret);

/* What follows needs a file in memory. A cursor is empty when the bytes are not all there. */

/* To be called after placing sections. */
void elf_file_index_placed(struct elf_file *file);
/* The placed section that holds an address, with or without bytes, or null. */
const struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address);

/* The section's bytes as stored; none for null. */
struct cursor elf_file_bytes(const struct elf_file *file, const struct elf_section *section);
struct cursor elf_file_segment_bytes(const struct elf_file *file, const GElf_Phdr *segment);
/* From an address to the end of its section. */
struct cursor elf_file_bytes_at(const struct elf_file *file, uint64_t address);
/* From an address to the end of its segment, which needs no section headers. */
struct cursor elf_file_loaded_at(const struct elf_file *file, uint64_t address);

static inline uint64_t elf_file_word(const struct elf_file *file, struct cursor *cursor)
{
	return file->is_64_bit ? cursor_u64(cursor) : cursor_u32(cursor);
}
