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

static inline __attribute__((always_inline)) void write_number(struct outbuf *out, uint64_t value, unsigned base,
							       size_t width, char pad)
{
	char digits[20];
	char *first = digits + sizeof(digits);
	do {
		*--first = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	size_t length = (size_t)(digits + sizeof(digits) - first);
	if (width > length)
		outbuf_fill(out, pad, width - length);
	outbuf_write(out, first, length);
}

void outbuf_decimal(struct outbuf *out, uint64_t value, size_t width, char pad)
{
	write_number(out, value, 10, width, pad);
}

void outbuf_hex(struct outbuf *out, uint64_t value, size_t width, char pad)
{
	write_number(out, value, 16, width, pad);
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
	return out->failure ? error_errno(out->failure, "cannot write '%s'", out->name) : NULL;
}

void outbuf_release(struct outbuf *out)
{
	free(out->data);
	out->data = NULL;
	out->size = out->capacity = 0;
}
