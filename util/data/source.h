/*
 * source: bytes from a mapped file, a descriptor or a zstd stream, seen through a window that moves forward.
 * The window lies in a block, which others may hold after the window has left it.
 */
#pragma once

#include "block.h"

#include "base/file.h"

#include <zstd.h>

enum source_kind { SOURCE_MAPPED, SOURCE_FILE, SOURCE_PIPE, SOURCE_ZSTD };

struct source {
	uint8_t *pos, *end; /* the window; writable unless it is mapped */
	struct block *block;
	uint64_t end_offset; /* of `end` in the input */
	uint64_t limit; /* the offset at which a file's records end */
	enum source_kind kind;
	struct block_pool *pool;
	int fd;
	struct mapped_file file;
	ZSTD_DStream *zstd;
	ZSTD_inBuffer compressed; /* the caller refills it */
	uint64_t compressed_total; /* consumed so far */
};

/* The descriptor is borrowed. A file is mapped unless its bytes must be `writable`. */
struct source source_of_file(struct block_pool *pool, int fd, uint64_t offset, uint64_t limit, bool writable);
struct source source_of_pipe(struct block_pool *pool, int fd, uint64_t offset);
struct source source_of_zstd(struct block_pool *pool);
void source_release(struct source *source);

static inline size_t source_available(const struct source *source)
{
	return (size_t)(source->end - source->pos);
}

static inline uint64_t source_offset(const struct source *source)
{
	return source->end_offset - source_available(source);
}

/* Widens the window to `size` bytes or more, or to all that is left. The window may move to another block. */
[[nodiscard]] struct error *source_fill(struct source *source, size_t size);
