#include "ident/build_id.h"

#include "base/alloc.h"
#include "base/file.h"

#include <ctype.h>
#include <elf.h>

static const char HEX_DIGITS[] = "0123456789abcdef";

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

bool build_id_matches(const struct build_id *recorded, const struct build_id *actual)
{
	if (!recorded->size || !actual->size)
		return false;
	if (recorded->size == BUILD_ID_PERF_SIZE)
		return memcmp(recorded->bytes, actual->bytes, BUILD_ID_PERF_SIZE) == 0;
	return build_id_equal(recorded, actual);
}

struct build_id build_id_for_perf(const struct build_id *id)
{
	struct build_id cut = { .size = MIN(id->size, BUILD_ID_PERF_SIZE) };
	memcpy(cut.bytes, id->bytes, cut.size);
	return cut;
}

struct build_id_text build_id_format(const struct build_id *id)
{
	struct build_id_text hex = {};
	for (size_t i = 0; i < id->size; i++) {
		hex.text[2 * i] = HEX_DIGITS[id->bytes[i] >> 4];
		hex.text[2 * i + 1] = HEX_DIGITS[id->bytes[i] & 0xf];
	}
	return hex;
}

bool build_id_parse(const char *hex, struct build_id *ret)
{
	size_t length = strlen(hex);
	if (!length || length % 2 || length / 2 > BUILD_ID_MAX_SIZE)
		return false;
	struct build_id id = { .size = (uint8_t)(length / 2) };
	for (size_t i = 0; i < length; i++) {
		unsigned char digit = (unsigned char)hex[i];
		if (!isxdigit(digit))
			return false;
		/* Without a branch, which random digits would defeat. */
		id.bytes[i / 2] = (uint8_t)(id.bytes[i / 2] << 4 | ((digit & 0xf) + (digit > '9') * ('9' - '0')));
	}
	*ret = id;
	return true;
}

/* GNU ld leaves the last note unpadded. */
static void skip_padding(struct cursor *notes, const uint8_t *start, size_t alignment)
{
	size_t offset = (size_t)(notes->pos - start);
	cursor_bytes(notes, MIN(ALIGN_UP(offset, alignment) - offset, cursor_left(notes)));
}

bool build_id_from_note_cursor(struct cursor *notes, size_t alignment, struct build_id *ret)
{
	const uint8_t *start = notes->pos;
	while (cursor_left(notes) >= sizeof(Elf32_Nhdr)) {
		uint32_t name_size = cursor_u32(notes);
		uint32_t size = cursor_u32(notes);
		uint32_t type = cursor_u32(notes);
		const uint8_t *name = cursor_bytes(notes, name_size);
		skip_padding(notes, start, alignment);
		const uint8_t *bytes = cursor_bytes(notes, size);
		skip_padding(notes, start, alignment);
		if (!name || !bytes)
			return false;
		if (type == NT_GNU_BUILD_ID && size && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0) {
			*ret = (struct build_id){ .size = (uint8_t)MIN(size, BUILD_ID_MAX_SIZE) };
			memcpy(ret->bytes, bytes, ret->size);
			return true;
		}
	}
	return false;
}

bool build_id_from_notes(const void *notes, size_t size, struct build_id *ret)
{
	struct cursor cursor = cursor_over(notes, size);
	return build_id_from_note_cursor(&cursor, sizeof(Elf32_Word), ret);
}

static struct error *read_notes_file(const char *path, struct build_id *ret)
{
	CLEANUP(outbuf_release) struct outbuf notes = {};
	TRY(file_read_all(path, &notes));
	if (!build_id_from_notes(notes.data, notes.size, ret))
		return error_new(ERROR_NOT_FOUND, "no build id in '%s'", path);
	return nullptr;
}

struct error *build_id_of_kernel(struct build_id *ret)
{
	return read_notes_file("/sys/kernel/notes", ret);
}

struct error *build_id_of_module(const char *name, struct build_id *ret)
{
	if (strchr(name, '/'))
		return error_new(ERROR_NOT_FOUND, "no module is called '%s'", name);
	CLEANUP(freep) char *path = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", name);
	return read_notes_file(path, ret);
}
