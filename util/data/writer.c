#include "data/writer.h"

#include "decoder.h"
#include "describe.h"
#include "sink.h"

#include "base/file.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

enum {
	/* Compressed at a time, as a frame of its own. Even if it does not shrink, it fits one record. */
	COMPRESSION_CHUNK_SIZE = 60 << 10,
	COMPRESSION_TYPE_ZSTD = 1,
	BOUNDARY_SPACING = 1 << 20, /* more than the features of a recorder take */
	PERF_EXPANSION_ROOM = 528384, /* what perf sets aside for the contents of one compressed record */
	EVENT_TYPE_BODY_SIZE = 72, /* perf 7.3 warns of a shorter one, as perf 3.4 wrote them */
	LAST_PIPE_FEATURE = FEATURE_PMU_CAPS, /* perf 6.1 gives up on a pipe that has a later one */
};

struct writer {
	struct sink sink;
	const struct event_list *events;
	const struct features *features;
	size_t described_events;
	struct file_header header;
	struct outbuf summary;
	uint64_t summary_offset;
	uint64_t older_boundary, newer_boundary; /* between records that reached the file */
	VEC(struct file_section) aux_records;

	int compression_level;
	ZSTD_CCtx *zstd;
	struct outbuf uncompressed; /* kernel records that wait for compression */
	uint64_t before_compression, after_compression;
};

struct error *writer_open(const struct writer_options *options, struct writer **ret)
{
	CLEANUP(writer_freep) struct writer *writer = xcalloc(1, sizeof(*writer));
	TRY(sink_open(&writer->sink, options));
	writer->compression_level = options->plain_pipe && writer_is_pipe(writer) ? 0 : options->compression_level;
	if (writer->compression_level && !(writer->zstd = ZSTD_createCCtx()))
		return error_errno(ENOMEM, "cannot compress '%s'", options->path);
	*ret = TAKE(writer);
	return nullptr;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	sink_release(&writer->sink);
	outbuf_release(&writer->summary);
	outbuf_release(&writer->uncompressed);
	VEC_RELEASE(&writer->aux_records);
	ZSTD_freeCCtx(writer->zstd);
	free(writer);
}

bool writer_is_pipe(const struct writer *writer)
{
	return writer->sink.is_pipe;
}

struct writer_totals writer_totals(const struct writer *writer)
{
	return (struct writer_totals){ writer->sink.size, writer->before_compression, writer->after_compression };
}

static void append_header(struct writer *writer, uint32_t type, uint16_t misc, size_t body_size)
{
	struct perf_event_header header = { type, misc, (uint16_t)(sizeof(header) + body_size) };
	sink_append(&writer->sink, &header, sizeof(header));
}

static void compress_waiting(struct writer *writer)
{
	struct outbuf *waiting = &writer->uncompressed;
	if (!waiting->size)
		return;
	uint8_t frame[ZSTD_COMPRESSBOUND(COMPRESSION_CHUNK_SIZE)];
	size_t size = ZSTD_compressCCtx(writer->zstd, frame, sizeof(frame), waiting->data, waiting->size,
					writer->compression_level);
	if (ZSTD_isError(size)) {
		writer->sink.failure = ENOMEM;
	} else {
		append_header(writer, RECORD_COMPRESSED, 0, size);
		sink_append(&writer->sink, frame, size);
		writer->before_compression += waiting->size;
		writer->after_compression += size;
	}
	waiting->size = 0;
}

void writer_add_ring_bytes(struct writer *writer, const void *bytes, size_t size)
{
	if (!writer->zstd) {
		sink_append(&writer->sink, bytes, size);
		return;
	}
	for (const uint8_t *next = bytes; size;) {
		size_t part = MIN(size, COMPRESSION_CHUNK_SIZE - writer->uncompressed.size);
		outbuf_write(&writer->uncompressed, next, part);
		next += part;
		size -= part;
		if (writer->uncompressed.size == COMPRESSION_CHUNK_SIZE)
			compress_waiting(writer);
	}
}

/* perf 7.3 stops at a record whose size is not a multiple of 8, though older versions wrote some. */
static void append_tool_record(struct writer *writer, const struct record *record)
{
	static const uint8_t zeros[EVENT_TYPE_BODY_SIZE];
	compress_waiting(writer);
	size_t body_size = record->size - RECORD_HEADER_SIZE, padded = ALIGN_UP(body_size, sizeof(uint64_t));
	if (record->type == RECORD_FEATURE || padded + RECORD_HEADER_SIZE > RECORD_MAX_SIZE)
		padded = body_size;
	if (record->type == RECORD_EVENT_TYPE)
		padded = MAX(padded, EVENT_TYPE_BODY_SIZE);
	if (record->type == RECORD_AUXTRACE)
		VEC_PUSH(&writer->aux_records, (struct file_section){ writer->sink.size, RECORD_HEADER_SIZE + padded });
	append_header(writer, record->type, record->misc, padded);
	sink_append(&writer->sink, record->bytes + RECORD_HEADER_SIZE, body_size);
	sink_append(&writer->sink, zeros, padded - body_size);
	sink_append(&writer->sink, record->bytes + record->size, record->payload_size);
}

void writer_add(struct writer *writer, const void *record)
{
	struct record header = record_at(record);
	if (record_is_from_tool(&header))
		append_tool_record(writer, &header);
	else
		writer_add_ring_bytes(writer, record, header.size);
}

/* Sends the events that a pipe has not been told of. */
static struct error *send_attrs(struct writer *writer)
{
	for (; writer->described_events < writer->events->count; writer->described_events++) {
		const struct event *event = &writer->events->items[writer->described_events];
		CLEANUP(outbuf_release) struct outbuf body = {};
		describe_attr(&body, event, describe_attr_size(event, 1));
		/* Records of a lone event are never looked up by their ids. */
		size_t room = (RECORD_MAX_SIZE - RECORD_HEADER_SIZE - body.size) / sizeof(uint64_t);
		size_t id_count = writer->events->count == 1 ? MIN(event->ids.count, room) : event->ids.count;
		outbuf_write(&body, event->ids.items, id_count * sizeof(uint64_t));
		if (RECORD_HEADER_SIZE + body.size > RECORD_MAX_SIZE)
			return error_new(
				ERROR_LIMIT,
				"cannot write '%s': an event has %zu ids, more than pipe mode holds; write a file",
				writer->sink.name, event->ids.count);
		append_header(writer, RECORD_ATTR, 0, body.size);
		sink_append(&writer->sink, body.data, body.size);
	}
	return nullptr;
}

void writer_copy(struct writer *writer, const struct record *record)
{
	if (!record_is_from_tool(record)) {
		writer_add_ring_bytes(writer, record->bytes, record->size);
	} else if (record->type == RECORD_ATTR) {
		/* It fitted a record when it came, so it fits one now. */
		if (writer_is_pipe(writer) && writer->described_events < writer->events->count)
			error_warn(send_attrs(writer));
	} else if (record->type == RECORD_FEATURE) {
		/* An empty one only marks the end of the features. */
		struct cursor body = record_body(record);
		if (writer_is_pipe(writer) && cursor_u64(&body) > FEATURE_CLN_SIZE && cursor_left(&body))
			append_tool_record(writer, record);
	} else if (!record_is_compressed(record)) {
		append_tool_record(writer, record);
	}
}

void writer_copy_all(struct writer *writer, const struct record *records, size_t count)
{
	for (size_t i = 0; i < count;) {
		const uint8_t *start = records[i].bytes, *end = start;
		while (i < count && records[i].bytes == end && !record_is_from_tool(&records[i]))
			end += records[i++].size;
		if (end == start)
			writer_copy(writer, &records[i++]);
		else
			writer_add_ring_bytes(writer, start, (size_t)(end - start));
	}
}

/* The caller's features, with those that describe this very output worked out anew. */
static void gather_features(const struct writer *writer, struct features *ret)
{
	for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
		const struct feature_body *body = &writer->features->bodies[feature];
		if (body->bytes && feature != FEATURE_GROUP_DESC && feature != FEATURE_COMPRESSED &&
		    feature != FEATURE_AUXTRACE && feature != FEATURE_DIR_FORMAT)
			features_set(ret, feature, body->bytes, body->size);
	}
	describe_events(ret, writer->events);
	if (writer->zstd) {
		uint64_t ratio = (writer->before_compression + writer->after_compression / 2) /
				 MAX(writer->after_compression, 1);
		uint32_t body[] = { 0, COMPRESSION_TYPE_ZSTD, (uint32_t)writer->compression_level, (uint32_t)ratio,
				    PERF_EXPANSION_ROOM };
		features_set(ret, FEATURE_COMPRESSED, body, sizeof(body));
	}
	if (writer->aux_records.count) {
		CLEANUP(outbuf_release) struct outbuf body = {};
		uint64_t count = writer->aux_records.count;
		outbuf_write(&body, &count, sizeof(count));
		outbuf_write(&body, writer->aux_records.items, count * sizeof(struct file_section));
		features_set(ret, FEATURE_AUXTRACE, body.data, body.size);
	}
}

static bool feature_suits_pipe(unsigned feature)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
	case FEATURE_BUILD_ID:
	case FEATURE_BRANCH_STACK:
	case FEATURE_STAT:
	case FEATURE_CACHE:
	case FEATURE_HYBRID_TOPOLOGY:
		return false;
	default:
		return feature && feature <= LAST_PIPE_FEATURE;
	}
}

static struct error *begin_pipe(struct writer *writer)
{
	struct pipe_header header = { FILE_MAGIC, sizeof(header) };
	sink_append(&writer->sink, &header, sizeof(header));
	TRY(send_attrs(writer));
	CLEANUP(features_release) struct features features = {};
	gather_features(writer, &features);
	for (uint64_t feature = 0; feature < FEATURE_LIMIT; feature++) {
		const struct feature_body *body = &features.bodies[feature];
		size_t size = sizeof(feature) + body->size;
		if (!body->bytes || !feature_suits_pipe((unsigned)feature) ||
		    RECORD_HEADER_SIZE + size > RECORD_MAX_SIZE)
			continue;
		append_header(writer, RECORD_FEATURE, 0, size);
		sink_append(&writer->sink, &feature, sizeof(feature));
		sink_append(&writer->sink, body->bytes, body->size);
	}
	return nullptr;
}

/* Lays out the ids and then the attrs for the file offset `offset`, and points the header at them. */
static void lay_out_events(struct writer *writer, uint64_t offset, struct outbuf *out)
{
	uint32_t attr_size = describe_attr_size(writer->events->items, writer->events->count);
	VEC_FOR_EACH (event, writer->events)
		outbuf_write(out, event->ids.items, event->ids.count * sizeof(uint64_t));
	struct file_header *header = &writer->header;
	header->attr_entry_size = attr_size + sizeof(struct file_section);
	header->attrs = (struct file_section){ offset + out->size, writer->events->count * header->attr_entry_size };
	VEC_FOR_EACH (event, writer->events) {
		struct file_section ids = { offset, event->ids.count * sizeof(uint64_t) };
		describe_attr(out, event, attr_size);
		outbuf_write(out, &ids, sizeof(ids));
		offset += ids.size;
	}
	writer->described_events = writer->events->count;
}

static void begin_file(struct writer *writer)
{
	struct file_header *header = &writer->header;
	*header = (struct file_header){ .magic = FILE_MAGIC, .size = sizeof(*header) };
	CLEANUP(outbuf_release) struct outbuf events = {};
	lay_out_events(writer, sizeof(*header), &events);
	header->data.offset = sizeof(*header) + events.size;
	sink_append(&writer->sink, header, sizeof(*header));
	sink_append(&writer->sink, events.data, events.size);
}

struct error *writer_begin(struct writer *writer, const struct event_list *events, const struct features *features)
{
	writer->events = events;
	writer->features = features;
	if (writer_is_pipe(writer))
		TRY(begin_pipe(writer));
	else
		begin_file(writer);
	return sink_flush(&writer->sink);
}

void writer_set_summary(struct writer *writer, const void *record)
{
	size_t size = record_at(record).size;
	if (writer_is_pipe(writer)) {
		writer->summary.size = 0;
		outbuf_write(&writer->summary, record, size);
	} else if (writer->summary_offset) {
		sink_overwrite(&writer->sink, writer->summary_offset, record, size);
	} else {
		compress_waiting(writer);
		writer->summary_offset = writer->sink.size;
		writer_add(writer, record);
	}
}

struct error *writer_flush(struct writer *writer)
{
	compress_waiting(writer);
	TRY(sink_flush(&writer->sink));
	if (writer->sink.size - writer->newer_boundary > BOUNDARY_SPACING) {
		writer->older_boundary = writer->newer_boundary;
		writer->newer_boundary = writer->sink.size;
	}
	return nullptr;
}

static void append_features(struct writer *writer)
{
	CLEANUP(features_release) struct features features = {};
	gather_features(writer, &features);
	struct file_section section = { .offset = writer->sink.size };
	for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++)
		section.offset += features_has(&features, feature) * sizeof(section);
	for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
		if (!features_has(&features, feature))
			continue;
		writer->header.feature_bits[feature / 64] |= UINT64_C(1) << feature % 64;
		section.size = features.bodies[feature].size;
		sink_append(&writer->sink, &section, sizeof(section));
		section.offset += section.size;
	}
	for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++)
		sink_append(&writer->sink, features.bodies[feature].bytes, features.bodies[feature].size);
}

/* The header is completed last: until then the file reads as a killed recorder's. */
static struct error *finish_file(struct writer *writer)
{
	struct file_header *header = &writer->header;
	if (writer->sink.size == header->data.offset)
		append_header(writer, RECORD_FINISHED_ROUND, 0, 0);
	header->data.size = writer->sink.size - header->data.offset;
	append_features(writer);
	if (writer->described_events < writer->events->count) {
		CLEANUP(outbuf_release) struct outbuf events = {};
		lay_out_events(writer, writer->sink.size, &events);
		sink_append(&writer->sink, events.data, events.size);
	}
	TRY(sink_flush(&writer->sink));
	sink_overwrite(&writer->sink, 0, header, sizeof(*header));
	return nullptr;
}

/* The end of the last whole record within the file's first `limit` bytes. */
static uint64_t last_boundary(const struct writer *writer, uint64_t limit)
{
	uint64_t offset = MAX(writer->older_boundary, writer->header.data.offset);
	struct perf_event_header next;
	while (fd_read_at(writer->sink.file.fd, &next, sizeof(next), offset) == sizeof(next) && next.size &&
	       offset + next.size <= limit)
		offset += next.size;
	return offset;
}

/* perf cannot read a file without features, so on a full disk they take the place of the last records. */
static void finish_full_file(struct writer *writer)
{
	struct sink *sink = &writer->sink;
	struct file_section data = writer->header.data;
	uint64_t features_size = sink->size - (data.offset + data.size);
	struct stat status;
	if (sink->file.path || fstat(sink->file.fd, &status) || (uint64_t)status.st_size < features_size)
		return;
	uint64_t end = last_boundary(writer, (uint64_t)status.st_size - features_size);
	if (end == data.offset || ftruncate(sink->file.fd, (off_t)(end + features_size)))
		return;
	sink_rewind(sink, end);
	error_free(finish_file(writer));
}

struct error *writer_finish(struct writer *writer)
{
	compress_waiting(writer);
	struct error *err = writer_is_pipe(writer) ? nullptr : finish_file(writer);
	if (err) {
		finish_full_file(writer);
		return err;
	}
	if (writer->summary.size)
		writer_add(writer, writer->summary.data);
	return sink_commit(&writer->sink);
}
