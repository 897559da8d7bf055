/* stream: the records of one file or pipe as they are stored, checked, in native order and decompressed. */
#pragma once

#include "decoder.h"
#include "source.h"

enum { BATCH_CAPACITY = 256 };

/* Each record's size says where the next begins, so without this every one of them would wait for memory. */
static inline void prefetch_after(const uint8_t *record, size_t size)
{
	enum { DISTANCE = 4096, LINE_SIZE = 64, LINES = 4, LARGE = 2048, LARGE_AHEAD = 4 };
	/* Those with a copy of the stack are nearly all of one size. */
	if (size >= LARGE) {
		prefetch(record + LARGE_AHEAD * size);
		return;
	}
#pragma GCC unroll 8
	for (size_t line = 0; line < LINES; line++)
		prefetch(record + DISTANCE + line * LINE_SIZE);
}

struct stream {
	struct source outer, inner; /* the input, and what its compressed records hold */
	const struct decoder *decoder;
	const char *name;
	bool decompressing; /* `inner` has not yet given all that the last compressed record holds */
	bool skip_compressed;
	bool torn; /* it ended within a record */
	uint64_t compressed_offset; /* of the last compressed record */
};

/* Records that lie one after another in one block. A tool's record always comes alone. */
struct stream_batch {
	struct record records[BATCH_CAPACITY];
	size_t count;
	struct block *block; /* held by the stream until the next call */
	uint64_t offset;
	bool decompressed;
};

/* Takes over the source, and borrows the rest. */
struct stream stream_over(struct source source, const struct decoder *decoder, const char *name);
void stream_release(struct stream *stream);

/* No records means the end. After an error the stream must not be read again. */
[[nodiscard]] struct error *stream_next(struct stream *stream, struct stream_batch *ret);

/* The type of the next record outside compression; 0 at the end. */
[[nodiscard]] struct error *stream_peek_type(struct stream *stream, uint32_t *ret);
