/* protobuf: the little of the wire format that writing needs. */
#pragma once

#include "base/outbuf.h"

static inline void put_varint(struct outbuf *out, uint64_t value)
{
	enum { MAX_VARINT_SIZE = 10 };
	uint8_t *start = (uint8_t *)outbuf_reserve(out, MAX_VARINT_SIZE);
	uint8_t *next = start;
	for (; value >= 0x80; value >>= 7)
		*next++ = (uint8_t)value | 0x80;
	*next++ = (uint8_t)value;
	out->size += (size_t)(next - start);
}

/* Zero is every field's default, and is left out. */
static inline void put_number(struct outbuf *out, unsigned field, uint64_t value)
{
	if (value) {
		put_varint(out, field << 3);
		put_varint(out, value);
	}
}

static inline void put_bytes(struct outbuf *out, unsigned field, const void *bytes, size_t size)
{
	enum { LENGTH_DELIMITED = 2 };
	put_varint(out, field << 3 | LENGTH_DELIMITED);
	put_varint(out, size);
	outbuf_write(out, bytes, size);
}

/* Moves a message or a packed array into a field, leaving `nested` empty for the next. */
static inline void put_nested(struct outbuf *out, unsigned field, struct outbuf *nested)
{
	put_bytes(out, field, nested->data, nested->size);
	nested->size = 0;
}
