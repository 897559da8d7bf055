/* elf_packed: the compressed sections of an ELF file in memory, unpacked within limits. Thread-safe. */
#pragma once

#include "ident/elf_file.h"

/* SHF_COMPRESSED with zlib or zstd, or the older .zdebug_*. */
bool elf_section_is_packed(const struct elf_section *section);

/* The caller frees `*bytes_ret`. */
[[nodiscard]] struct error *elf_file_unpack(const struct elf_file *file, const struct elf_section *section,
					    uint8_t **bytes_ret, size_t *size_ret);
/* For a section that is one xz stream, as .gnu_debugdata is. */
[[nodiscard]] struct error *elf_file_unpack_xz(const struct elf_file *file, const struct elf_section *section,
					       uint8_t **bytes_ret, size_t *size_ret);
