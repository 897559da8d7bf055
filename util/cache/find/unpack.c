#include "unpack.h"

#include "base/alloc.h"
#include "base/file.h"

#include <errno.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

constexpr uint64_t MAX_UNPACKED_SIZE = UINT64_C(1) << 30;
constexpr uint64_t MAX_XZ_MEMORY = UINT64_C(256) << 20;

enum { CHUNK_SIZE = 256 * 1024, GZIP_WINDOW_BITS = 16 + MAX_WBITS, MAGIC_ROOM = 8 };

struct sink {
	int fd;
	uint64_t size;
	uint8_t chunk[CHUNK_SIZE];
};

static bool drain(struct sink *sink, size_t size)
{
	sink->size += size;
	return sink->size <= MAX_UNPACKED_SIZE && fd_write_all(sink->fd, sink->chunk, size);
}

static bool unpack_gzip(const struct outbuf *packed, struct sink *sink)
{
	z_stream stream = { .next_in = (Bytef *)packed->data, .avail_in = (uInt)packed->size };
	int result = inflateInit2(&stream, GZIP_WINDOW_BITS);
	while (result == Z_OK) {
		stream.next_out = sink->chunk;
		stream.avail_out = CHUNK_SIZE;
		result = inflate(&stream, Z_NO_FLUSH);
		if (!drain(sink, CHUNK_SIZE - stream.avail_out))
			result = Z_ERRNO;
	}
	inflateEnd(&stream);
	return result == Z_STREAM_END;
}

static bool unpack_xz(const struct outbuf *packed, struct sink *sink)
{
	lzma_stream stream = { .next_in = (const uint8_t *)packed->data, .avail_in = packed->size };
	lzma_ret result = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0);
	while (result == LZMA_OK) {
		stream.next_out = sink->chunk;
		stream.avail_out = CHUNK_SIZE;
		result = lzma_code(&stream, LZMA_FINISH);
		if (!drain(sink, CHUNK_SIZE - stream.avail_out))
			result = LZMA_BUF_ERROR;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

static bool unpack_zstd(const struct outbuf *packed, struct sink *sink)
{
	ZSTD_DCtx *stream = ZSTD_createDCtx();
	ZSTD_inBuffer in = { packed->data, packed->size, 0 };
	size_t result = 1;
	for (bool going = stream != nullptr; going && result;) {
		ZSTD_outBuffer out = { sink->chunk, CHUNK_SIZE, 0 };
		result = ZSTD_decompressStream(stream, &out, &in);
		going = !ZSTD_isError(result) && (out.pos || in.pos < in.size);
		if (!drain(sink, out.pos))
			result = 1, going = false;
	}
	ZSTD_freeDCtx(stream);
	return result == 0;
}

struct error *unpack_file(int *fd)
{
	static const struct {
		const char *magic;
		bool (*unpack)(const struct outbuf *packed, struct sink *sink);
	} formats[] = { { "\x1f\x8b", unpack_gzip },
			{ "\xfd\x37\x7a\x58\x5a", unpack_xz },
			{ "\x28\xb5\x2f\xfd", unpack_zstd } };
	char magic[MAGIC_ROOM] = {};
	struct stat status;
	if (fd_read_at(*fd, magic, sizeof(magic), 0) < 0 || fstat(*fd, &status))
		return error_errno(errno, "cannot read it");
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (memcmp(magic, formats[i].magic, strlen(formats[i].magic)) != 0)
			continue;
		if ((uint64_t)status.st_size > MAX_UNPACKED_SIZE)
			return error_new(ERROR_LIMIT, "it is too large for a module");
		CLEANUP(outbuf_release) struct outbuf packed = {};
		TRY(fd_read_all(*fd, "the module", &packed));
		CLEANUP(fd_closep) int unpacked = memfd_create("module", MFD_CLOEXEC);
		CLEANUP(freep) struct sink *sink = xcalloc(1, sizeof(*sink));
		sink->fd = unpacked;
		if (!formats[i].unpack(&packed, sink))
			return error_new(ERROR_CORRUPT, "it cannot be unpacked: damaged, or too large for a module");
		fd_closep(fd);
		*fd = fd_take(&unpacked);
		break;
	}
	return nullptr;
}
