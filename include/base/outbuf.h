/*
 * outbuf: bytes collected in memory, or on their way to a descriptor. All zeros is an empty buffer in memory.
 * A failed write is remembered and later output dropped, so a writer checks once, with outbuf_flush().
 */
#pragma once

#include "base/error.h"

#include <string.h>

struct outbuf {
	char *data;
	size_t size, capacity;
	const char *name; /* of the destination, for messages; null in memory */
	int fd;
	int failure; /* errno; a long loop may test it to stop early */
};

/* Borrows `fd` and `name`. */
struct outbuf outbuf_to_fd(int fd, const char *name);

void outbuf_make_room(struct outbuf *out, size_t size);

/* Room for `size` bytes at the end. The caller fills some and adds their number to `out->size`. */
static inline char *outbuf_reserve(struct outbuf *out, size_t size)
{
	if (UNLIKELY(out->capacity - out->size <= size))
		outbuf_make_room(out, size);
	return out->data + out->size;
}

static inline void outbuf_write(struct outbuf *out, const void *bytes, size_t size)
{
	if (size) {
		memcpy(outbuf_reserve(out, size), bytes, size);
		out->size += size;
	}
}

static inline void outbuf_fill(struct outbuf *out, char byte, size_t count)
{
	memset(outbuf_reserve(out, count), byte, count);
	out->size += count;
}

static inline void outbuf_char(struct outbuf *out, char byte)
{
	outbuf_write(out, &byte, 1);
}

static inline void outbuf_string(struct outbuf *out, const char *text)
{
	outbuf_write(out, text, strlen(text));
}

PRINTF_LIKE(2) void outbuf_printf(struct outbuf *out, const char *format, ...);

/* Numbers without printf's cost, right-aligned in `width` columns with `pad`. */
void outbuf_decimal(struct outbuf *out, uint64_t value, size_t width, char pad);
void outbuf_hex(struct outbuf *out, uint64_t value, size_t width, char pad);

size_t decimal_length(uint64_t value);

/* What a buffer in memory holds, NUL-terminated, until the next write. */
const char *outbuf_text(struct outbuf *out);

/* Writes what is waiting and reports the first failure so far. A closed pipe is ERROR_FINISHED. */
[[nodiscard]] struct error *outbuf_flush(struct outbuf *out);

/* Frees the buffer without flushing. */
void outbuf_release(struct outbuf *out);
