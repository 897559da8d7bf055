/*
 * cursor: bounded reads from untrusted bytes of any alignment. A read past the end yields zeros or null and sets
 * `overrun`, which stays set, so a parser checks once when it is done.
 */
#pragma once

#include "base/compiler.h"

#include <string.h>

/* load_uN() and store_uN(): unaligned access in native order, where the bounds are already known. */
#define DEFINE_ACCESS(bits) \
	static inline uint##bits##_t load_u##bits(const void *at) \
	{ \
		uint##bits##_t value; \
		memcpy(&value, at, sizeof(value)); \
		return value; \
	} \
	static inline void store_u##bits(void *at, uint##bits##_t value) \
	{ \
		memcpy(at, &value, sizeof(value)); \
	}
DEFINE_ACCESS(16)
DEFINE_ACCESS(32)
DEFINE_ACCESS(64)
#undef DEFINE_ACCESS

struct cursor {
	const uint8_t *pos, *end;
	bool swap, overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes;
	return (struct cursor){ .pos = start, .end = start ? start + size : nullptr };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (uintptr_t)cursor->end - (uintptr_t)cursor->pos;
}

/* Steps over `size` bytes and returns their start. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->pos;
	if (UNLIKELY(size > cursor_left(cursor) || !start)) {
		cursor->overrun |= size > 0;
		cursor->pos = cursor->end;
		return nullptr;
	}
	cursor->pos += size;
	return start;
}

static inline const uint8_t *cursor_array(struct cursor *cursor, uint64_t count, uint64_t item_size)
{
	uint64_t size;
	return cursor_bytes(cursor, ckd_mul(&size, count, item_size) ? UINT64_MAX : size);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	const uint8_t *at = cursor_bytes(cursor, 1);
	return at ? *at : 0;
}

/* cursor_u16(), cursor_u32() and cursor_u64() */
#define DEFINE_READ(bits) \
	static inline uint##bits##_t cursor_u##bits(struct cursor *cursor) \
	{ \
		const uint8_t *at = cursor_bytes(cursor, (bits) / 8); \
		uint##bits##_t value = at ? load_u##bits(at) : 0; \
		return cursor->swap ? __builtin_bswap##bits(value) : value; \
	}
DEFINE_READ(16)
DEFINE_READ(32)
DEFINE_READ(64)
#undef DEFINE_READ

/* An unsigned LEB128 number. Bits past the 64th are dropped. */
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	uint64_t value = 0;
	for (unsigned shift = 0;; shift = MIN(shift + 7, 64)) {
		uint8_t byte = cursor_u8(cursor);
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
}

/* A signed LEB128 number in two's complement, so that arithmetic on it wraps. */
static inline uint64_t cursor_signed_leb(struct cursor *cursor)
{
	const uint8_t *start = cursor->pos;
	uint64_t value = cursor_uleb(cursor);
	size_t bits = 7 * (size_t)(cursor->pos - start);
	return bits && bits < 64 && (cursor->pos[-1] & 0x40) ? value | UINT64_MAX << bits : value;
}

/* A NUL-terminated string, in place; "" on overrun. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->pos ? strnlen((const char *)cursor->pos, cursor_left(cursor)) : 0;
	const uint8_t *text = cursor_bytes(cursor, (uint64_t)length + 1);
	return text ? (const char *)text : "";
}
