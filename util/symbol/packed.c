#include "packed.h"

#include "base/alloc.h"
#include "base/inflate.h"

#include <endian.h>
#include <lzma.h>

#define MAX_SIZE (UINT64_C(4) << 30)
#define MAX_XZ_SIZE (UINT64_C(256) << 20)
enum { USUAL_XZ_RATIO = 8 };

static struct error *too_large(uint64_t limit)
{
	return error_new(ERROR_LIMIT, "it unpacks to more than %ju bytes", (uintmax_t)limit);
}

static struct error *unpack_xz(struct cursor section, uint8_t **bytes_ret, size_t *size_ret)
{
	for (uint64_t room = cursor_left(&section) * USUAL_XZ_RATIO + 1;; room *= USUAL_XZ_RATIO) {
		room = MIN(room, MAX_XZ_SIZE);
		CLEANUP(freep) uint8_t *bytes = xmalloc(room);
		*size_ret = 0;
		lzma_ret result =
			lzma_stream_buffer_decode(&(uint64_t){ MAX_XZ_SIZE }, 0, NULL, section.pos, &(size_t){ 0 },
						  cursor_left(&section), bytes, size_ret, room);
		if (result == LZMA_OK) {
			*bytes_ret = TAKE(bytes);
			return NULL;
		}
		if (result != LZMA_BUF_ERROR)
			return error_new(ERROR_CORRUPT, "its compressed data is damaged");
		if (room == MAX_XZ_SIZE)
			return too_large(MAX_XZ_SIZE);
	}
}

static struct packed_bytes read_header(struct cursor section, enum packing packing)
{
	static const char gnu_magic[] = "ZLIB";
	struct packed_bytes packed = { 0 };
	if (packing == PACKING_GNU) {
		const uint8_t *magic = cursor_bytes(&section, strlen(gnu_magic));
		if (magic && memcmp(magic, gnu_magic, strlen(gnu_magic)) == 0)
			packed.compression = COMPRESSION_ZLIB;
		section.swap = false;
		packed.inflated_size = be64toh(cursor_u64(&section));
	} else {
		bool wide = packing == PACKING_ELF64;
		packed.compression = cursor_u32(&section);
		cursor_bytes(&section, wide ? sizeof(uint32_t) : 0); /* reserved */
		packed.inflated_size = wide ? cursor_u64(&section) : cursor_u32(&section);
		cursor_bytes(&section, wide ? sizeof(uint64_t) : sizeof(uint32_t)); /* alignment */
	}
	packed.bytes = section.pos;
	packed.size = cursor_left(&section);
	return packed;
}

struct error *packed_section_unpack(struct cursor section, enum packing packing, uint8_t **bytes_ret, size_t *size_ret)
{
	if (packing == PACKING_XZ)
		return unpack_xz(section, bytes_ret, size_ret);
	struct packed_bytes packed = read_header(section, packing);
	if (packed.compression != COMPRESSION_ZLIB && packed.compression != COMPRESSION_ZSTD)
		return error_new(ERROR_UNSUPPORTED, "its compression method %u is unknown", packed.compression);
	if (packed.inflated_size > MAX_SIZE)
		return too_large(MAX_SIZE);
	*size_ret = packed.inflated_size;
	*bytes_ret = inflate_whole(&packed);
	if (!*bytes_ret)
		return error_new(ERROR_CORRUPT, "it is damaged, or too large at %zu bytes", *size_ret);
	return NULL;
}
