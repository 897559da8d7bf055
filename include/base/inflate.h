/* inflate: the contents of a compressed ELF section. */
#pragma once

#include "base/compiler.h"

/* Numbered as ELF's ch_type. */
enum compression { COMPRESSION_ZLIB = 1, COMPRESSION_ZSTD };

struct packed_bytes {
	uint32_t compression; /* enum compression, or anything that a file claims */
	const uint8_t *bytes;
	size_t size;
	uint64_t inflated_size;
};

/* Memory that the caller frees; NULL unless the bytes inflate to exactly the size claimed, and that is credible. */
uint8_t *inflate_whole(const struct packed_bytes *packed);
