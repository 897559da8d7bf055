#include "base/outbuf.h"

#include "base/alloc.h"
#include "base/file.h"

#include <errno.h>
#include <stdio.h>

enum { WRITE_SIZE = 128 << 10 };

struct outbuf outbuf_to_fd(int fd, const char *name)
{
	return (struct outbuf){ .fd = fd, .name = name };
}

static void drain(struct outbuf *out)
{
	if (!out->failure && !fd_write_all(out->fd, out->data, out->size))
		out->failure = errno;
	out->size = 0;
}

void outbuf_make_room(struct outbuf *out, size_t size)
{
	if (out->name)
		drain(out);
	size_t needed = MAX(out->size + size + 1, out->name ? WRITE_SIZE : 64);
	if (needed > out->capacity)
		out->data = vec_grow(out->data, &out->capacity, needed, 1);
}

void outbuf_printf(struct outbuf *out, const char *format, ...)
{
	for (size_t needed = 0;;) {
		char *end = outbuf_reserve(out, needed);
		size_t room = out->capacity - out->size;
		va_list arguments;
		va_start(arguments, format);
		int length = vsnprintf(end, room, format, arguments);
		va_end(arguments);
		needed = (size_t)MAX(length, 0);
		if (needed < room) {
			out->size += needed;
			return;
		}
	}
}

/* Pads a number of `length` digits, and returns the end of their room. */
static inline char *make_number_room(struct outbuf *out, size_t length, size_t width, char pad)
{
	enum { USUAL_WIDTH = 16 };
	width = MAX(width, length);
	char *start = outbuf_reserve(out, width + USUAL_WIDTH);
	if (LIKELY(width <= USUAL_WIDTH))
		memset(start, pad, USUAL_WIDTH); /* a fixed size needs no call */
	else
		memset(start, pad, width);
	out->size += width;
	return start + width;
}

size_t decimal_length(uint64_t value)
{
	size_t length = 1;
	for (; value >= 10000; value /= 10000)
		length += 4;
	return length + (value >= 10) + (value >= 100) + (value >= 1000);
}

void outbuf_decimal(struct outbuf *out, uint64_t value, size_t width, char pad)
{
	char *digit = make_number_room(out, decimal_length(value), width, pad);
	for (; value >= 100; value /= 100) {
		unsigned pair = value % 100;
		*--digit = (char)('0' + pair % 10);
		*--digit = (char)('0' + pair / 10);
	}
	*--digit = (char)('0' + value % 10);
	if (value >= 10)
		*--digit = (char)('0' + value / 10);
}

void outbuf_hex(struct outbuf *out, uint64_t value, size_t width, char pad)
{
	char *digit = make_number_room(out, 16 - (size_t)__builtin_clzll(value | 1) / 4, width, pad);
	do {
		*--digit = "0123456789abcdef"[value % 16];
		value /= 16;
	} while (value);
}

const char *outbuf_text(struct outbuf *out)
{
	*outbuf_reserve(out, 0) = '\0';
	return out->data;
}

struct error *outbuf_flush(struct outbuf *out)
{
	if (out->name)
		drain(out);
	if (out->failure == EPIPE)
		return error_new(ERROR_FINISHED, "the reader of %s went away", out->name);
	return out->failure ? error_errno(out->failure, "cannot write '%s'", out->name) : nullptr;
}

void outbuf_release(struct outbuf *out)
{
	free(out->data);
	out->data = nullptr;
	out->size = out->capacity = 0;
}
