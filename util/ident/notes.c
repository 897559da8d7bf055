#include "ident/notes.h"

#include <endian.h>
#include <limits.h>

constexpr uint64_t NOTE_UPDATE_KIND = 0x42494453; /* far from the kinds of EVENT_UPDATE that perf has */
#define NOTE_MAGIC "idperf\0\1" /* its last byte is the version */

enum {
	MAGIC_SIZE = sizeof(NOTE_MAGIC) - 1,
	MAX_SHORT_STRING = 255,
	RECORD_ALIGNMENT = 8,
};

/* One description of the layout serves both directions. Fields are little-endian whoever wrote the file. */
struct codec {
	uint8_t *out; /* Null when decoding */
	struct cursor in;
};

static void code_bytes(struct codec *codec, void *bytes, size_t size)
{
	if (codec->out) {
		codec->out = mempcpy(codec->out, bytes, size);
		return;
	}
	const uint8_t *source = cursor_bytes(&codec->in, size);
	if (source)
		memcpy(bytes, source, size);
}

static uint64_t code_word(struct codec *codec, uint64_t value)
{
	uint64_t little = htole64(value);
	code_bytes(codec, &little, sizeof(little));
	return le64toh(little);
}

#define CODE(codec, field) ((field) = (typeof(field))code_word(codec, (uint64_t)(field)))

static void code_string(struct codec *codec, const char **text, size_t max_length)
{
	if (!codec->out) {
		*text = cursor_string(&codec->in);
		return;
	}
	if (*text)
		codec->out = mempcpy(codec->out, *text, strnlen(*text, max_length));
	*codec->out++ = '\0';
}

static void code_hash(struct codec *codec, struct hash128 *hash)
{
	CODE(codec, hash->low);
	CODE(codec, hash->high);
}

static void code_mapping(struct codec *codec, struct mapping_key *mapping)
{
	CODE(codec, mapping->pid);
	CODE(codec, mapping->start);
	CODE(codec, mapping->time);
}

static bool code_fingerprint(struct codec *codec, struct fingerprint *fingerprint)
{
	CODE(codec, fingerprint->size);
	code_hash(codec, &fingerprint->content);
	code_hash(codec, &fingerprint->code);
	if (CODE(codec, fingerprint->id.size) > BUILD_ID_MAX_SIZE)
		return false;
	code_bytes(codec, fingerprint->id.bytes, fingerprint->id.size);
	return true;
}

/* False if a value is out of range. */
static bool code_note(struct codec *codec, struct note *note)
{
	switch (CODE(codec, note->kind)) {
	case NOTE_STATS:
		CODE(codec, note->stats.faults);
		CODE(codec, note->stats.lost);
		CODE(codec, note->stats.fixed);
		return true;
	case NOTE_FILE:
		CODE(codec, note->file.number);
		CODE(codec, note->file.has_no_id);
		code_bytes(codec, note->file.identity, sizeof(note->file.identity));
		code_string(codec, &note->file.name, PATH_MAX);
		return true;
	case NOTE_BINDING:
		CODE(codec, note->binding.number);
		CODE(codec, note->binding.has_no_id);
		code_mapping(codec, &note->binding.mapping);
		return true;
	case NOTE_FINGERPRINT:
		CODE(codec, note->fingerprint.number);
		CODE(codec, note->fingerprint.fate);
		CODE(codec, note->fingerprint.error_number);
		return code_fingerprint(codec, &note->fingerprint.fingerprint) &&
		       note->fingerprint.fate <= FILE_CHANGED;
	case NOTE_JIT:
		CODE(codec, note->jit.pid);
		CODE(codec, note->jit.inner_pid);
		CODE(codec, note->jit.format);
		CODE(codec, note->jit.time);
		CODE(codec, note->jit.size);
		code_hash(codec, &note->jit.content);
		return note->jit.format <= JIT_DUMP;
	case NOTE_MOVED_TEXT:
		code_mapping(codec, &note->moved_text);
		return true;
	case NOTE_GAP:
		CODE(codec, note->gap.first);
		CODE(codec, note->gap.last);
		return note->gap.first <= note->gap.last;
	case NOTE_ORIGIN:
		CODE(codec, note->origin.wall_ns);
		CODE(codec, note->origin.clock_ns);
		code_bytes(codec, note->origin.boot_id, sizeof(note->origin.boot_id));
		code_string(codec, &note->origin.hostname, MAX_SHORT_STRING);
		code_string(codec, &note->origin.release, MAX_SHORT_STRING);
		code_string(codec, &note->origin.arch, MAX_SHORT_STRING);
		return true;
	}
	return false;
}

const void *note_encode(const struct note *note, struct note_buffer *buffer)
{
	uint64_t prefix[] = { NOTE_UPDATE_KIND, 0 }; /* event id 0 is the only one that perf always accepts */
	struct perf_event_header header = { .type = RECORD_EVENT_UPDATE };
	struct codec codec = { .out = mempcpy(buffer->bytes + sizeof(header), prefix, sizeof(prefix)) };
	codec.out = mempcpy(codec.out, NOTE_MAGIC, MAGIC_SIZE);
	struct note copy = *note;
	code_note(&codec, &copy);

	size_t size = (size_t)(codec.out - buffer->bytes);
	header.size = (uint16_t)ALIGN_UP(size, RECORD_ALIGNMENT);
	memset(codec.out, 0, header.size - size);
	return memcpy(buffer->bytes, &header, sizeof(header));
}

bool note_decode(const struct record *record, struct note *ret)
{
	if (record->type != RECORD_EVENT_UPDATE)
		return false;
	struct codec codec = { .in = cursor_over(record->bytes, record->size) };
	cursor_bytes(&codec.in, sizeof(struct perf_event_header));
	uint64_t update_kind = cursor_u64(&codec.in);
	cursor_u64(&codec.in);
	const uint8_t *magic = cursor_bytes(&codec.in, MAGIC_SIZE);
	if (update_kind != NOTE_UPDATE_KIND || !magic || memcmp(magic, NOTE_MAGIC, MAGIC_SIZE) != 0)
		return false;
	memset(ret, 0, sizeof(*ret));
	return code_note(&codec, ret) && !codec.in.overrun;
}
