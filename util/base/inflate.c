#include "base/inflate.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <zstd.h>

/* Debug sections compress five or ten to one, and zlib can do no better than about this. */
#define MAX_COMPRESSION_RATIO 1024

static bool inflate_into(const struct packed_bytes *packed, uint8_t *into)
{
	size_t size = packed->inflated_size;
	if (packed->compression == COMPRESSION_ZSTD)
		return ZSTD_decompress(into, size, packed->bytes, packed->size) == size;
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	bool inflated = decompressor && packed->compression == COMPRESSION_ZLIB &&
			libdeflate_zlib_decompress(decompressor, packed->bytes, packed->size, into, size, NULL) ==
				LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(decompressor);
	return inflated;
}

uint8_t *inflate_whole(const struct packed_bytes *packed)
{
	if (!packed->inflated_size || packed->inflated_size / MAX_COMPRESSION_RATIO > packed->size)
		return NULL;
	uint8_t *inflated = malloc(packed->inflated_size);
	if (inflated && inflate_into(packed, inflated))
		return inflated;
	free(inflated);
	return NULL;
}
