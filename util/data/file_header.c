#include "file_header.h"

#include "base/file.h"
#include "swap.h"

#include <errno.h>
#include <inttypes.h>

struct header_reader {
	int fd;
	uint64_t file_size;
	struct decoder *decoder;
	struct outbuf section; /* the last one that was loaded */
};

struct error *file_header_identify(const struct pipe_header *header, size_t size, struct recording *recording)
{
	if (!size)
		return error_new(ERROR_CORRUPT, "it is empty");
	uint64_t magic = size >= sizeof(magic) ? header->magic : 0;
	if (memcmp(&magic, "PERFFILE", sizeof(magic)) == 0)
		return error_new(ERROR_UNSUPPORTED,
				 "it has the format of perf before Linux 3.3, which is not supported");
	if (magic != FILE_MAGIC && magic != __builtin_bswap64(FILE_MAGIC))
		return error_new(ERROR_UNSUPPORTED, "it is not a perf.data recording");
	if (size < sizeof(*header))
		return error_new(ERROR_CORRUPT, "it ends within its header");
	recording->swapped = magic != FILE_MAGIC;
	uint64_t header_size = recording->swapped ? __builtin_bswap64(header->size) : header->size;
	recording->pipe_mode = header_size == sizeof(struct pipe_header);
	recording->data_offset = header_size;
	if (!recording->pipe_mode && header_size != sizeof(struct file_header) &&
	    header_size != offsetof(struct file_header, feature_bits))
		return error_new(ERROR_CORRUPT, "its header claims %" PRIu64 " bytes", header_size);
	return nullptr;
}

static bool is_present(const struct header_reader *reader, struct file_section section)
{
	return section.offset <= reader->file_size && section.size <= reader->file_size - section.offset;
}

static struct error *load(struct header_reader *reader, struct file_section section, const char *what)
{
	if (!is_present(reader, section))
		return error_new(ERROR_CORRUPT, "it ends before %s, at offset %#" PRIx64, what, section.offset);
	char *bytes = outbuf_reserve(&reader->section, section.size);
	ssize_t got = fd_read_at(reader->fd, bytes, section.size, section.offset);
	if (got != (ssize_t)section.size)
		return error_errno(got < 0 ? errno : EIO, "the system could not read %s", what);
	return nullptr;
}

static struct error *load_words(struct header_reader *reader, struct file_section section, const char *what)
{
	TRY(load(reader, section, what));
	if (reader->decoder->recording->swapped)
		swap_words(reader->section.data, section.size);
	return nullptr;
}

static struct error *read_event(struct header_reader *reader, struct file_section entry)
{
	struct file_section ids;
	uint8_t attr[MAX_ATTR_SIZE];
	uint32_t attr_size = (uint32_t)(entry.size - sizeof(ids));
	TRY(load(reader, entry, "the list of its events"));
	memcpy(attr, reader->section.data, attr_size);
	memcpy(&ids, reader->section.data + attr_size, sizeof(ids));
	if (reader->decoder->recording->swapped) {
		swap_attr(attr, attr_size);
		swap_words(&ids, sizeof(ids));
	}
	if (ids.size / sizeof(uint64_t) > MAX_EVENT_IDS)
		return error_new(ERROR_LIMIT, "it has more than %d event ids", MAX_EVENT_IDS);
	if (ids.size)
		TRY(load_words(reader, ids, "the ids of its events"));
	return decoder_add_event(reader->decoder, attr, attr_size, (const uint8_t *)reader->section.data,
				 ids.size / sizeof(uint64_t));
}

static struct error *read_events(struct header_reader *reader, const struct file_header *header)
{
	uint64_t entry_size = header->attr_entry_size;
	uint64_t attr_size = entry_size - sizeof(struct file_section);
	if (attr_size < PERF_ATTR_SIZE_VER0 || attr_size > MAX_ATTR_SIZE)
		return error_new(ERROR_CORRUPT, "its header claims %" PRIu64 " bytes for each event", entry_size);
	for (uint64_t i = 0; i < header->attrs.size / entry_size; i++)
		TRY(read_event(reader, (struct file_section){ header->attrs.offset + i * entry_size, entry_size }));
	return nullptr;
}

/* The bitmap is an array of the writer's `long`. One of 32 bits shows in the host name's bit being out of place. */
static void settle_feature_word_size(struct file_header *header)
{
	if (header->feature_bits[0] >> FEATURE_HOSTNAME & 1 ||
	    !(header->feature_bits[0] >> (32 + FEATURE_HOSTNAME) & 1))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(header->feature_bits); i++)
		header->feature_bits[i] = header->feature_bits[i] << 32 | header->feature_bits[i] >> 32;
}

static struct error *read_features(struct header_reader *reader, const struct file_header *header)
{
	struct recording *recording = reader->decoder->recording;
	struct file_section entry = { recording->feature_offset, sizeof(entry) }, body;
	uint64_t total_size = 0;
	for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
		if (!(header->feature_bits[feature / 64] >> feature % 64 & 1))
			continue;
		if (!is_present(reader, entry)) {
			recording->incomplete = true;
			break;
		}
		TRY(load_words(reader, entry, "the list of its features"));
		memcpy(&body, reader->section.data, sizeof(body));
		entry.offset += sizeof(entry);
		if (!is_present(reader, body)) {
			recording->incomplete = true;
			continue;
		}
		total_size += body.size;
		if (total_size > MAX_FEATURE_BYTES)
			return error_new(ERROR_LIMIT, "its features take more than %d MB", MAX_FEATURE_BYTES >> 20);
		TRY(load(reader, body, "its features"));
		decoder_add_feature(reader->decoder, feature, reader->section.data, body.size);
	}
	return nullptr;
}

static struct error *read_sections(struct header_reader *reader)
{
	struct recording *recording = reader->decoder->recording;
	struct pipe_header start = {};
	size_t start_size = MIN(sizeof(start), reader->file_size);
	TRY(load(reader, (struct file_section){ 0, start_size }, "its header"));
	memcpy(&start, reader->section.data, start_size);
	TRY(file_header_identify(&start, start_size, recording));
	if (recording->pipe_mode)
		return nullptr;

	struct file_header header = {};
	if (reader->file_size < recording->data_offset)
		return error_new(ERROR_CORRUPT, "it ends within its header");
	TRY(load_words(reader, (struct file_section){ 0, recording->data_offset }, "its header"));
	memcpy(&header, reader->section.data, recording->data_offset);
	if (recording->swapped)
		settle_feature_word_size(&header);
	TRY(read_events(reader, &header));
	if (header.data.offset < header.size)
		return error_new(ERROR_CORRUPT, "its header says that its records begin inside the header");
	recording->data_offset = header.data.offset;
	recording->data_size = header.data.size;
	recording->feature_offset = header.data.offset + header.data.size;
	/* A killed recorder leaves the size 0, and bits for features that it never wrote. */
	recording->incomplete = !header.data.size || !is_present(reader, header.data);
	return recording->incomplete ? nullptr : read_features(reader, &header);
}

struct error *file_header_read(int fd, uint64_t file_size, struct decoder *decoder)
{
	struct header_reader reader = { .fd = fd, .file_size = file_size, .decoder = decoder };
	struct error *err = read_sections(&reader);
	outbuf_release(&reader.section);
	return err;
}
