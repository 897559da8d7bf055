#include "stream.h"

#include "swap.h"

#include <inttypes.h>

struct stream stream_over(struct source source, const struct decoder *decoder, const char *name)
{
	return (struct stream){
		.outer = source, .inner = source_of_zstd(source.pool), .decoder = decoder, .name = name
	};
}

void stream_release(struct stream *stream)
{
	source_release(&stream->outer);
	source_release(&stream->inner);
}

/* The header of a record that is not yet in native order. */
static struct record peek_record(const struct stream *stream, const uint8_t *bytes)
{
	struct record record = record_at(bytes);
	if (stream->decoder->recording->swapped) {
		record.type = __builtin_bswap32(record.type);
		record.size = __builtin_bswap16(record.size);
	}
	return record;
}

static uint64_t peek_payload_size(const struct stream *stream, const struct record *record)
{
	struct cursor body = record_body(record);
	body.swap = stream->decoder->recording->swapped;
	if (record->type == RECORD_AUXTRACE)
		return cursor_u64(&body);
	return record->type == RECORD_TRACING_DATA ? cursor_u32(&body) : 0;
}

static struct error *damage(const struct stream *stream, const struct record *record, const char *what)
{
	const char *type = record_type_name(record->type) ?: "unknown";
	if (stream->decompressing)
		return error_new(ERROR_CORRUPT, "%s record %s, inside the compressed record at offset %#" PRIx64, type,
				 what, stream->compressed_offset);
	return error_new(ERROR_CORRUPT, "%s record at offset %#" PRIx64 " %s", type, source_offset(&stream->outer),
			 what);
}

static struct error *fill(struct stream *stream, struct source *source, size_t size)
{
	struct error *err = source_fill(source, size);
	if (err && stream->decompressing)
		return error_wrap(err, "record at offset %#" PRIx64, stream->compressed_offset);
	return err;
}

/* Takes the next record whatever it needs: more bytes, swapping, a payload. Leaves `bytes` null if it is not whole. */
static struct error *take_any_record(struct stream *stream, struct source *source, struct record *ret)
{
	*ret = (struct record){};
	TRY(fill(stream, source, RECORD_HEADER_SIZE));
	if (source_available(source) < RECORD_HEADER_SIZE)
		return nullptr;
	struct record record = peek_record(stream, source->pos);
	if (record.size < RECORD_HEADER_SIZE)
		return damage(stream, &record, "is shorter than its own header");
	TRY(fill(stream, source, record.size));
	if (source_available(source) < record.size)
		return nullptr;
	record.bytes = source->pos;
	uint64_t payload_size = peek_payload_size(stream, &record);
	if (payload_size > MAX_PAYLOAD_SIZE)
		return damage(stream, &record, "claims more than 1 GB of data");
	TRY(fill(stream, source, record.size + payload_size));
	if (source_available(source) < record.size + payload_size)
		return nullptr;

	if (stream->decoder->recording->swapped)
		swap_record(stream->decoder, source->pos);
	record = record_at(source->pos);
	record.payload_size = (uint32_t)payload_size;
	if (!decoder_complete(stream->decoder, &record))
		return damage(stream, &record,
			      record.type == RECORD_SAMPLE ? "is too short, or belongs to no event" : "is malformed");
	if (record_is_compressed(&record) && stream->decompressing)
		return damage(stream, &record, "is compressed twice");
	if (record.type == RECORD_COMPRESSED2 &&
	    load_u64(record.bytes + RECORD_HEADER_SIZE) > record.size - RECORD_HEADER_SIZE - sizeof(uint64_t))
		return damage(stream, &record, "claims more data than it holds");
	source->pos += record.size + payload_size;
	*ret = record;
	return nullptr;
}

/* The hot loop: sound kernel records that lie whole in the window. Anything else is left for take_any_record(). */
static void take_plain_records(const struct decoder *decoder, struct source *source, struct stream_batch *batch)
{
	uint8_t *pos = source->pos, *end = source->end;
	struct record *next = batch->records + batch->count;
	while (next < batch->records + BATCH_CAPACITY && end - pos >= RECORD_HEADER_SIZE) {
		record_start(next, pos);
		uint16_t size = next->size;
		prefetch_after(pos, size);
		if (UNLIKELY(size > end - pos || size < RECORD_HEADER_SIZE || record_is_from_tool(next) ||
			     !decoder_complete(decoder, next)))
			break;
		pos += size;
		next++;
	}
	source->pos = pos;
	batch->count = (size_t)(next - batch->records);
}

static void start_decompressing(struct stream *stream, const struct record *record, uint64_t offset)
{
	struct cursor body = record_body(record);
	size_t size = record->type == RECORD_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body);
	stream->inner.compressed = (ZSTD_inBuffer){ body.pos, size, 0 };
	stream->compressed_offset = offset;
	stream->decompressing = true;
}

struct error *stream_next(struct stream *stream, struct stream_batch *ret)
{
	struct record *first = &ret->records[0];
	ret->count = 0;
	if (stream->decompressing) {
		TRY(take_any_record(stream, &stream->inner, first));
		stream->decompressing = first->bytes != nullptr;
	}
	if (!stream->decompressing)
		TRY(take_any_record(stream, &stream->outer, first));
	if (!first->bytes) {
		stream->torn = source_available(&stream->outer) || source_available(&stream->inner);
		return nullptr;
	}

	struct source *source = stream->decompressing ? &stream->inner : &stream->outer;
	ret->count = 1;
	ret->block = source->block;
	ret->offset = source_offset(source) - first->size - first->payload_size;
	ret->decompressed = stream->decompressing;
	if (record_is_compressed(first) && !stream->skip_compressed)
		start_decompressing(stream, first, ret->offset);
	if (!record_is_from_tool(first) && !stream->decoder->recording->swapped)
		take_plain_records(stream->decoder, source, ret);
	return nullptr;
}

struct error *stream_peek_type(struct stream *stream, uint32_t *ret)
{
	TRY(source_fill(&stream->outer, RECORD_HEADER_SIZE));
	bool whole = source_available(&stream->outer) >= RECORD_HEADER_SIZE;
	*ret = whole ? peek_record(stream, stream->outer.pos).type : 0;
	return nullptr;
}
