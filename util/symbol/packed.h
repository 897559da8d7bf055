/* packed: the compressed sections of ELF files, unpacked within limits. Thread-safe. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum packing {
	PACKING_ELF32, /* SHF_COMPRESSED, with zlib or zstd */
	PACKING_ELF64,
	PACKING_GNU, /* .zdebug_* */
	PACKING_XZ, /* .gnu_debugdata */
};

/* `section` is its stored bytes, in the file's byte order. The caller frees `*bytes_ret`. */
MUST_CHECK struct error *packed_section_unpack(struct cursor section, enum packing packing, uint8_t **bytes_ret,
					       size_t *size_ret);
