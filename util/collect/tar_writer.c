#include "tar_writer.h"

#include "base/file.h"
#include "base/pool.h"
#include "base/progress.h"
#include "base/text.h"
#include "libarchive.h"

#include <errno.h>
#include <strings.h>
#include <time.h>
#include <zstd.h>

enum { KB = 1024, MB = KB * KB, READ_SIZE = 256 * KB, BATCH_SIZE_PER_THREAD = 16 * MB, ZSTD_LEVEL = 3 };

struct chunk {
	const char *bytes;
	size_t size;
	struct outbuf packed;
	bool failed;
};

struct tar_writer {
	struct libarchive library;
	struct archive *archive;
	const struct compression *compression;
	const char *name;
	int fd;
	struct outbuf pending; /* of the plain stream */
	size_t batch_size;
	struct chunk *chunks;
	_Atomic uint64_t done;
	struct progress progress;
};

struct compression {
	const char *suffix, *short_suffix;
	bool (*compress)(const struct tar_writer *writer, struct chunk *chunk);
	const char *filter, *level; /* libarchive's */
	size_t chunk_size;
};

static la_ssize_t append_to_buffer([[maybe_unused]] struct archive *archive, void *buffer, const void *bytes,
				   size_t size)
{
	outbuf_write(buffer, bytes, size);
	return (la_ssize_t)size;
}

static bool open_on_buffer(const struct libarchive *library, struct archive *archive, struct outbuf *buffer)
{
	return library->archive_write_set_bytes_in_last_block(archive, 1) == ARCHIVE_OK &&
	       library->archive_write_open(archive, buffer, nullptr, append_to_buffer, nullptr) == ARCHIVE_OK;
}

static bool compress_nothing([[maybe_unused]] const struct tar_writer *writer, struct chunk *chunk)
{
	outbuf_write(&chunk->packed, chunk->bytes, chunk->size);
	return true;
}

static bool compress_with_filter(const struct tar_writer *writer, struct chunk *chunk)
{
	const struct libarchive *library = &writer->library;
	const struct compression *compression = writer->compression;
	struct archive *archive = library->archive_write_new();
	struct archive_entry *entry = library->archive_entry_new();
	library->archive_entry_set_mode(entry, S_IFREG);
	bool done =
		!library->archive_write_set_format_raw(archive) &&
		!library->archive_write_add_filter_by_name(archive, compression->filter) &&
		!library->archive_write_set_filter_option(archive, nullptr, "compression-level", compression->level) &&
		open_on_buffer(library, archive, &chunk->packed) && !library->archive_write_header(archive, entry) &&
		library->archive_write_data(archive, chunk->bytes, chunk->size) == (la_ssize_t)chunk->size &&
		!library->archive_write_close(archive);
	library->archive_entry_free(entry);
	library->archive_write_free(archive);
	return done;
}

/* libarchive's zstd filter writes no checksum, so damage on the way would go unnoticed. */
static bool compress_with_zstd([[maybe_unused]] const struct tar_writer *writer, struct chunk *chunk)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();
	if (!context)
		return false;
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	size_t bound = ZSTD_compressBound(chunk->size);
	size_t size = ZSTD_compress2(context, outbuf_reserve(&chunk->packed, bound), bound, chunk->bytes, chunk->size);
	ZSTD_freeCCtx(context);
	chunk->packed.size = ZSTD_isError(size) ? 0 : size;
	return !ZSTD_isError(size);
}

/* The levels favour speed: bzip2's small blocks stay in the processor's cache and pack binaries nearly as well. */
static const struct compression compressions[] = {
	{ ".tar.bz2", ".tbz2", compress_with_filter, "bzip2", "1", 512 * KB },
	{ ".tar.zst", ".tzst", compress_with_zstd, nullptr, nullptr, 4 * MB },
	{ ".tar.gz", ".tgz", compress_with_filter, "gzip", "4", MB },
	{ ".tar.xz", ".txz", compress_with_filter, "xz", "2", 4 * MB },
	{ ".tar", ".tar", compress_nothing, nullptr, nullptr, 4 * MB },
};

static bool has_suffix(const char *path, const char *suffix)
{
	return strlen(path) >= strlen(suffix) && strcasecmp(path + strlen(path) - strlen(suffix), suffix) == 0;
}

struct error *compression_for_name(const char *path, const struct compression **ret)
{
	CLEANUP(outbuf_release) struct outbuf known = {};
	for (size_t i = 0; i < ARRAY_SIZE(compressions); i++) {
		if (has_suffix(path, compressions[i].suffix) || has_suffix(path, compressions[i].short_suffix)) {
			*ret = &compressions[i];
			return nullptr;
		}
		outbuf_printf(&known, "%s%s", i ? ", " : "", compressions[i].suffix);
	}
	return error_new(ERROR_USAGE, "cannot tell the compression from the name '%s': end it with one of %s", path,
			 outbuf_text(&known));
}

static void compress_chunk(void *context, size_t index)
{
	struct tar_writer *writer = context;
	struct chunk *chunk = &writer->chunks[index];
	chunk->failed = !writer->compression->compress(writer, chunk);
	writer->done += chunk->size;
	progress_update(&writer->progress, writer->done);
}

static struct error *write_chunk(const struct tar_writer *writer, const struct chunk *chunk)
{
	if (chunk->failed)
		return error_new(ERROR_UNSUPPORTED, "cannot compress '%s'", writer->name);
	if (!fd_write_all(writer->fd, chunk->packed.data, chunk->packed.size))
		return error_errno(errno, "cannot write '%s'", writer->name);
	return nullptr;
}

static struct error *write_pending(struct tar_writer *writer)
{
	size_t chunk_size = writer->compression->chunk_size;
	size_t count = ALIGN_UP(writer->pending.size, chunk_size) / chunk_size;
	writer->chunks = xcalloc(count, sizeof(*writer->chunks));
	for (size_t i = 0; i < count; i++) {
		writer->chunks[i].bytes = writer->pending.data + i * chunk_size;
		writer->chunks[i].size = MIN(chunk_size, writer->pending.size - i * chunk_size);
	}
	pool_run(count, compress_chunk, writer);
	struct error *err = nullptr;
	for (size_t i = 0; i < count; i++) {
		if (!err)
			err = write_chunk(writer, &writer->chunks[i]);
		outbuf_release(&writer->chunks[i].packed);
	}
	free(TAKE(writer->chunks));
	writer->pending.size = 0;
	return err;
}

static struct error *library_error(const struct tar_writer *writer)
{
	return error_new(ERROR_UNSUPPORTED, "cannot write '%s': %s", writer->name,
			 libarchive_complaint(&writer->library, writer->archive));
}

struct error *tar_writer_open(int fd, const char *name, const struct compression *compression, uint64_t expected_size,
			      struct tar_writer **ret)
{
	struct libarchive library;
	TRY(libarchive_load(&library));
	CLEANUP(tar_writer_freep) struct tar_writer *writer = xmalloc(sizeof(*writer));
	*writer = (struct tar_writer){ .library = library,
				       .archive = library.archive_write_new(),
				       .compression = compression,
				       .name = name,
				       .fd = fd,
				       .batch_size = (size_t)pool_thread_count() * BATCH_SIZE_PER_THREAD };
	progress_init(&writer->progress, "Packing", expected_size);
	if (library.archive_write_set_format_pax(writer->archive) ||
	    !open_on_buffer(&library, writer->archive, &writer->pending))
		return library_error(writer);
	*ret = TAKE(writer);
	return nullptr;
}

void tar_writer_free(struct tar_writer *writer)
{
	if (!writer)
		return;
	writer->library.archive_write_free(writer->archive);
	outbuf_release(&writer->pending);
	progress_release(&writer->progress);
	free(writer);
}

static struct error *add_header(struct tar_writer *writer, const char *member, const struct stat *status,
				const char *target)
{
	const struct libarchive *library = &writer->library;
	struct archive_entry *entry = library->archive_entry_new();
	library->archive_entry_copy_pathname(entry, member);
	library->archive_entry_copy_symlink(entry, target);
	library->archive_entry_set_mode(entry, status->st_mode & (S_IFMT | ACCESSPERMS));
	library->archive_entry_set_size(entry, status->st_size);
	library->archive_entry_set_mtime(entry, status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
	int result = library->archive_write_header(writer->archive, entry);
	library->archive_entry_free(entry);
	return result < ARCHIVE_WARN ? library_error(writer) : nullptr;
}

struct error *tar_writer_add_file(struct tar_writer *writer, const char *member, int fd)
{
	struct stat status;
	if (fstat(fd, &status))
		return error_errno(errno, "cannot read '%s'", member);
	TRY(add_header(writer, member, &status, nullptr));
	CLEANUP(freep) char *block = xmalloc(READ_SIZE);
	for (off_t offset = 0; offset < status.st_size;) {
		ssize_t size = fd_read_at(fd, block, (size_t)MIN(READ_SIZE, status.st_size - offset), (uint64_t)offset);
		if (size < 0)
			return error_errno(errno, "cannot read '%s'", member);
		if (size == 0)
			return error_new(ERROR_CORRUPT, "cannot read '%s': it shrank while it was being read", member);
		if (writer->library.archive_write_data(writer->archive, block, (size_t)size) != size)
			return library_error(writer);
		offset += size;
		if (writer->pending.size + READ_SIZE > writer->batch_size)
			TRY(write_pending(writer));
	}
	return nullptr;
}

struct error *tar_writer_add_link(struct tar_writer *writer, const char *member, const char *target)
{
	return add_header(writer, member, &(struct stat){ .st_mode = S_IFLNK | ACCESSPERMS, .st_mtime = time(nullptr) },
			  target);
}

struct error *tar_writer_finish(struct tar_writer *writer)
{
	return writer->library.archive_write_close(writer->archive) ? library_error(writer) : write_pending(writer);
}
