/*
 * The V8 of node 20 writes, in place of a script's name, as many bytes from elsewhere in its heap, zeros among them.
 * So an entry ends only where the next one plausibly starts, and the name is then taken from the function's own.
 */
#include "jit_lines.h"

#include "base/keyed.h"
#include "base/text.h"

enum { MAX_PADDING = 8, MAX_OVERSHOOT = 256 };

static bool is_at_entry(const struct jit_lines *lines, struct cursor cursor)
{
	return cursor_u64(&cursor) - lines->code_address <= lines->code_size + MAX_OVERSHOOT;
}

/* The path in "NAME PATH:LINE:COLUMN", or null. */
static char *script_of(const char *function)
{
	size_t length = strnlen(function, PATH_MAX);
	for (int numbers = 0; numbers < 2; numbers++) {
		const char *colon = memrchr(function, ':', length);
		length = colon ? (size_t)(colon - function) : 0;
	}
	const char *space = memchr(function, ' ', length);
	return space ? xstrndup(space + 1, length - (size_t)(space + 1 - function)) : nullptr;
}

/* Reads the name that ends an entry. `previous` is the one before. */
static const char *read_file(struct jit_lines *lines, const char *previous)
{
	static const char same_file[] = "\xff";
	struct cursor *entries = &lines->entries;
	const char *name = cursor_string(entries);
	if (text_equal(name, same_file))
		return previous;
	bool is_last = lines->count == 1;
	while (cursor_left(entries) >= MAX_PADDING && (is_last || !is_at_entry(lines, *entries)))
		cursor_string(entries);
	if (entries->overrun)
		return nullptr;
	size_t length = (size_t)(entries->pos - (const uint8_t *)name) - 1;
	if (*name && strlen(name) == length && text_is_safe(name))
		return name;
	/* The last name cannot be told from the padding after it. */
	size_t expected = lines->script ? strlen(lines->script) : 0;
	bool fits = is_last ? length + cursor_left(entries) - expected < MAX_PADDING : length == expected;
	return fits ? lines->script : nullptr;
}

static void read_rows(struct jit_lines *lines, uint64_t bias, const char *function)
{
	lines->script = script_of(function);
	for (const char *file = nullptr; lines->count; lines->count--) {
		uint64_t offset = cursor_u64(&lines->entries) - lines->code_address - bias;
		uint32_t line = cursor_u32(&lines->entries);
		cursor_u32(&lines->entries); /* the column */
		file = read_file(lines, file);
		if (lines->entries.overrun)
			break;
		VEC_PUSH(&lines->rows, { offset, file, line });
	}
	lines->count = 0;
	KEYED_SORT(&lines->rows);
}

bool jit_lines_locate(struct jit_lines *lines, uint64_t bias, uint64_t offset, struct source_frame *frame)
{
	if (lines->count)
		read_rows(lines, bias, frame->function);
	const struct jit_line *row = KEYED_FLOOR(&lines->rows, offset);
	if (!row || !row->file)
		return false;
	frame->file = row->file;
	frame->line = row->line;
	return true;
}

void jit_lines_release(struct jit_lines *lines)
{
	VEC_RELEASE(&lines->rows);
	free(lines->script);
}
