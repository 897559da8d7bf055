#include "ident/elf_packed.h"

#include "base/text.h"

#include <endian.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

constexpr uint64_t MAX_SIZE = UINT64_C(4) << 30;
constexpr uint64_t MAX_XZ_SIZE = UINT64_C(256) << 20;

enum {
	USUAL_XZ_RATIO = 8,
	MAX_COMPRESSION_RATIO = 1024, /* debug sections compress five or ten to one, and zlib about this at best */
};

/* Numbered as ELF's ch_type. */
enum { COMPRESSION_ZLIB = 1, COMPRESSION_ZSTD };

struct packed_bytes {
	uint32_t compression;
	const uint8_t *bytes;
	size_t size;
	uint64_t inflated_size;
};

static struct error *too_large(uint64_t limit)
{
	return error_new(ERROR_LIMIT, "it unpacks to more than %ju bytes", (uintmax_t)limit);
}

struct error *elf_file_unpack_xz(const struct elf_file *file, const struct elf_section *section, uint8_t **bytes_ret,
				 size_t *size_ret)
{
	struct cursor stored = elf_file_bytes(file, section);
	for (uint64_t room = cursor_left(&stored) * USUAL_XZ_RATIO + 1;; room *= USUAL_XZ_RATIO) {
		room = MIN(room, MAX_XZ_SIZE);
		CLEANUP(freep) uint8_t *bytes = xmalloc(room);
		*size_ret = 0;
		lzma_ret result = lzma_stream_buffer_decode(&(uint64_t){ MAX_XZ_SIZE }, 0, nullptr, stored.pos,
							    &(size_t){}, cursor_left(&stored), bytes, size_ret, room);
		if (result == LZMA_OK) {
			*bytes_ret = TAKE(bytes);
			return nullptr;
		}
		if (result != LZMA_BUF_ERROR)
			return error_new(ERROR_CORRUPT, "its compressed data is damaged");
		if (room == MAX_XZ_SIZE)
			return too_large(MAX_XZ_SIZE);
	}
}

bool elf_section_is_packed(const struct elf_section *section)
{
	return (section->header.sh_flags & SHF_COMPRESSED) || starts_with(section->name, ".zdebug_");
}

static struct packed_bytes read_header(const struct elf_file *file, const struct elf_section *section)
{
	static const char gnu_magic[] = "ZLIB";
	struct cursor stored = elf_file_bytes(file, section);
	struct packed_bytes packed = {};
	if (section->header.sh_flags & SHF_COMPRESSED) {
		packed.compression = cursor_u32(&stored);
		cursor_bytes(&stored, file->is_64_bit ? sizeof(uint32_t) : 0); /* reserved */
		packed.inflated_size = elf_file_word(file, &stored);
		elf_file_word(file, &stored); /* alignment */
	} else {
		const uint8_t *magic = cursor_bytes(&stored, strlen(gnu_magic));
		if (magic && memcmp(magic, gnu_magic, strlen(gnu_magic)) == 0)
			packed.compression = COMPRESSION_ZLIB;
		stored.swap = false;
		packed.inflated_size = be64toh(cursor_u64(&stored));
	}
	packed.bytes = stored.pos;
	packed.size = cursor_left(&stored);
	return packed;
}

static bool inflate_into(const struct packed_bytes *packed, uint8_t *into)
{
	size_t size = packed->inflated_size;
	if (packed->compression == COMPRESSION_ZSTD)
		return ZSTD_decompress(into, size, packed->bytes, packed->size) == size;
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	bool inflated = decompressor && libdeflate_zlib_decompress(decompressor, packed->bytes, packed->size, into,
								   size, nullptr) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(decompressor);
	return inflated;
}

/* Null unless the bytes inflate to exactly the size claimed, and that is credible. */
static uint8_t *inflate_whole(const struct packed_bytes *packed)
{
	if (!packed->inflated_size || packed->inflated_size / MAX_COMPRESSION_RATIO > packed->size)
		return nullptr;
	uint8_t *inflated = try_malloc(packed->inflated_size);
	if (inflated && inflate_into(packed, inflated))
		return inflated;
	free(inflated);
	return nullptr;
}

struct error *elf_file_unpack(const struct elf_file *file, const struct elf_section *section, uint8_t **bytes_ret,
			      size_t *size_ret)
{
	struct packed_bytes packed = read_header(file, section);
	if (packed.compression != COMPRESSION_ZLIB && packed.compression != COMPRESSION_ZSTD)
		return error_new(ERROR_UNSUPPORTED, "its compression method %u is unknown", packed.compression);
	if (packed.inflated_size > MAX_SIZE)
		return too_large(MAX_SIZE);
	*size_ret = packed.inflated_size;
	*bytes_ret = inflate_whole(&packed);
	if (!*bytes_ret)
		return error_new(ERROR_CORRUPT, "it is damaged, or too large at %zu bytes", *size_ret);
	return nullptr;
}
