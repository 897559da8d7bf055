#include "source.h"

#include "base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
	MAPPED_BLOCK_SIZE = 2 << 20, /* a huge page */
	/* Past this, pages go back although their records still wait for their turn, and fault in again then. */
	MAX_RESIDENT_MAPPED_BYTES = 64 << 20,
	PIPE_CAPACITY = 1 << 20,
	/* The largest record, 64 kB, takes 8 bytes at least, if only for its time. */
	MAX_EXPANSION_RATIO = 8192,
	FREE_EXPANSION = 64 << 20,
};

struct source source_of_file(struct block_pool *pool, int fd, uint64_t offset, uint64_t limit, bool writable)
{
	struct source source = { .kind = SOURCE_FILE, .pool = pool, .fd = fd, .end_offset = offset, .limit = limit };
	if (writable || limit - offset <= BLOCK_SIZE)
		return source;
	/* A file that does not fit the address space can still be read. */
	CLEANUP(error_freep) struct error *err = mapped_file_init(&source.file, fd, "");
	if (!err && source.file.size >= limit)
		source.kind = SOURCE_MAPPED;
	return source;
}

struct source source_of_pipe(struct block_pool *pool, int fd, uint64_t offset)
{
	fcntl(fd, F_SETPIPE_SZ, PIPE_CAPACITY);
	return (struct source){ .kind = SOURCE_PIPE, .pool = pool, .fd = fd, .end_offset = offset };
}

struct source source_of_zstd(struct block_pool *pool)
{
	return (struct source){ .kind = SOURCE_ZSTD, .pool = pool };
}

void source_release(struct source *source)
{
	block_drop(TAKE(source->block));
	if (source->pool)
		block_pool_settle(source->pool);
	mapped_file_release(&source->file);
	ZSTD_freeDStream(TAKE(source->zstd));
	source->pos = source->end = nullptr;
}

static void fill_mapped(struct source *source, size_t size)
{
	if (source->end_offset == source->limit)
		return;
	uint8_t *base = (uint8_t *)source->file.bytes;
	uint64_t offset = source_offset(source);
	uint64_t first = offset / MAPPED_BLOCK_SIZE * MAPPED_BLOCK_SIZE;
	source->end_offset = MIN(ALIGN_UP(offset + size, MAPPED_BLOCK_SIZE), source->limit);

	if (source->block && source->pool->mapped_bytes > MAX_RESIDENT_MAPPED_BYTES)
		block_give_back_pages(source->block);
	block_drop(source->block);
	block_pool_turn_pages(source->pool, base + source->end_offset, base + source->limit);
	source->block = block_over_mapping(source->pool, base + first, source->end_offset - first);
	source->pos = base + offset;
	source->end = base + source->end_offset;
}

static size_t room_left(const struct source *source)
{
	return source->block ? (size_t)(source->block->bytes + source->block->size - source->end) : 0;
}

/* A block grows only as bytes arrive, so that a size which the input merely claims costs no memory. */
static void move_to_new_block(struct source *source, size_t wanted)
{
	size_t kept = source_available(source);
	struct block *block = block_allocate(source->pool, MAX(MIN(wanted, 4 * kept), BLOCK_SIZE));
	if (kept)
		memcpy(block->bytes, source->pos, kept);
	block_drop(source->block);
	source->block = block;
	source->pos = block->bytes;
	source->end = block->bytes + kept;
}

static struct error *decompress(struct source *source, size_t *got_ret)
{
	if (!source->zstd && !(source->zstd = ZSTD_createDStream()))
		return error_errno(ENOMEM, "cannot decompress");
	ZSTD_outBuffer output = { source->end, room_left(source), 0 };
	do {
		size_t start = source->compressed.pos;
		size_t status = ZSTD_decompressStream(source->zstd, &output, &source->compressed);
		source->compressed_total += source->compressed.pos - start;
		if (ZSTD_isError(status))
			return error_new(ERROR_CORRUPT, "bad compressed data (%s)", ZSTD_getErrorName(status));
	} while (!output.pos && source->compressed.pos < source->compressed.size);
	if (source->end_offset > FREE_EXPANSION + MAX_EXPANSION_RATIO * source->compressed_total)
		return error_new(ERROR_LIMIT, "its compressed data expands more than %d times", MAX_EXPANSION_RATIO);
	*got_ret = output.pos;
	return nullptr;
}

static struct error *read_more(struct source *source, size_t *got_ret)
{
	size_t room = room_left(source);
	ssize_t got = source->kind == SOURCE_PIPE ?
			      TEMP_FAILURE_RETRY(read(source->fd, source->end, room)) :
			      fd_read_at(source->fd, source->end, MIN(room, source->limit - source->end_offset),
					 source->end_offset);
	if (got < 0)
		return error_errno(errno, "the system could not read it");
	*got_ret = (size_t)got;
	return nullptr;
}

struct error *source_fill(struct source *source, size_t size)
{
	if (source->kind == SOURCE_MAPPED) {
		if (source_available(source) < size)
			fill_mapped(source, size);
		return nullptr;
	}
	for (size_t got = 1; got && source_available(source) < size;) {
		if (!room_left(source))
			move_to_new_block(source, size);
		TRY(source->kind == SOURCE_ZSTD ? decompress(source, &got) : read_more(source, &got));
		source->end += got;
		source->end_offset += got;
	}
	return nullptr;
}
