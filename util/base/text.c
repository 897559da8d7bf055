#include "base/text.h"

#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>

static bool is_unsafe_code_point(uint32_t point)
{
	return point < 0xa0 || (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ||
	       (point >= 0xd800 && point <= 0xdfff) || point == 0xfffe || point == 0xffff || point > 0x10ffff;
}

/* The length of the well-formed, harmless UTF-8 character at `text`, or 0. */
static size_t safe_character_length(const unsigned char *text)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };

	if (text[0] < 0xc0 || text[0] >= 0xf8)
		return text[0] >= ' ' && text[0] < 0x7f;
	size_t length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
	uint32_t point = text[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (text[i] & 0x3f);
	}
	return point < smallest[length] || is_unsafe_code_point(point) ? 0 : length;
}

static size_t safe_prefix_length(const char *text)
{
	const unsigned char *end = (const unsigned char *)text;
	for (;;) {
		while (*end >= ' ' && *end < 0x7f)
			end++;
		size_t length = safe_character_length(end);
		if (!length)
			return (size_t)((const char *)end - text);
		end += length;
	}
}

bool text_is_safe(const char *text)
{
	return !text[safe_prefix_length(text)];
}

void outbuf_safe(struct outbuf *out, const char *text)
{
	for (;;) {
		size_t length = safe_prefix_length(text);
		outbuf_write(out, text, length);
		if (!text[length])
			return;
		outbuf_string(out, "\\x");
		outbuf_hex(out, (unsigned char)text[length], 2, '0');
		text += length + 1;
	}
}

char *arena_strdup_safe(struct arena *arena, const char *text)
{
	CLEANUP(outbuf_release) struct outbuf safe = {};
	outbuf_safe(&safe, text);
	return arena_strdup(arena, outbuf_text(&safe));
}

void outbuf_json(struct outbuf *out, const char *text)
{
	outbuf_char(out, '"');
	while (*text) {
		unsigned char byte = (unsigned char)*text;
		size_t length = safe_character_length((const unsigned char *)text);
		if (byte == '"' || byte == '\\') {
			outbuf_char(out, '\\');
			outbuf_char(out, *text);
		} else if (length && byte != '<') {
			outbuf_write(out, text, length);
		} else {
			outbuf_string(out, byte < 0x80 ? "\\u00" : "\\\\x");
			outbuf_hex(out, byte, 2, '0');
		}
		text += MAX(length, 1);
	}
	outbuf_char(out, '"');
}

bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);
	return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

size_t text_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	CLEANUP(freep) size_t *row = xcalloc(length + 1, sizeof(*row));
	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;
		for (size_t j = 1; j <= length; j++) {
			size_t replaced = diagonal + (*a != b[j - 1]);
			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

/* Returns what follows the number, or null. */
static const char *parse_leading_u64(const char *text, uint64_t *ret)
{
	if (!isdigit((unsigned char)*text))
		return nullptr;
	char *end;
	errno = 0;
	*ret = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	return errno ? nullptr : end;
}

bool parse_u64(const char *text, uint64_t *ret)
{
	const char *rest = parse_leading_u64(text, ret);
	return rest && !*rest;
}

static const char size_units[] = "BKMGT";

bool parse_size(const char *text, uint64_t *ret)
{
	const char *rest = parse_leading_u64(text, ret);
	if (!rest || !*rest)
		return rest != nullptr;
	const char *unit = strchr(size_units, toupper((unsigned char)*rest++));
	if (!unit || (*rest && (unit == size_units || (strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))))
		return false;
	return !ckd_mul(ret, *ret, UINT64_C(1) << 10 * (unit - size_units));
}

struct size_text format_count(uint64_t count)
{
	const double thousand = 1000;
	double scaled = (double)count;
	const char *unit = " KMG";
	for (; scaled > thousand && unit[1]; unit++)
		scaled /= thousand;
	struct size_text result;
	snprintf(result.text, sizeof(result.text), "%llu%c", (unsigned long long)scaled, *unit);
	return result;
}

struct size_text format_size(uint64_t bytes)
{
	struct size_text result;
	double value = (double)bytes;
	const char *unit = size_units;
	for (; value >= 1024 && unit[1]; unit++)
		value /= 1024;
	if (unit == size_units)
		snprintf(result.text, sizeof(result.text), "%.0f B", value);
	else
		snprintf(result.text, sizeof(result.text), "%.1f %cB", value, *unit);
	return result;
}

static void add_pieces(struct string_list *list, const char *text, const char *separators)
{
	while (*(text += strspn(text, " \t\r\n"))) {
		const char *end = text + strcspn(text, separators);
		size_t length = (size_t)(end - text);
		while (length && isspace((unsigned char)text[length - 1]))
			length--;
		if (length)
			VEC_PUSH(list, xstrndup(text, length));
		text = *end ? end + 1 : end;
	}
}

void string_list_split(struct string_list *list, const char *text)
{
	add_pieces(list, text, ",");
}

struct error *string_list_read(struct string_list *list, const char *path)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";

	CLEANUP(outbuf_release) struct outbuf contents = {};
	TRY(file_read_all(path, &contents));
	const char *text = outbuf_text(&contents);
	if (strlen(text) != contents.size)
		return error_new(ERROR_CORRUPT, "cannot read '%s': it is not UTF-8 text", path);
	text += starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
	while (*text) {
		size_t length = strcspn(text, "\r\n");
		VEC_PUSH(list, xstrndup(text, length));
		text += length;
		text += *text == '\r';
		text += *text == '\n';
	}
	return nullptr;
}

struct error *string_list_parse(struct string_list *list, const char *text)
{
	static const char scheme[] = "file://";

	CLEANUP(string_list_release) struct string_list items = {};
	string_list_split(&items, text);
	size_t count_before = list->count;
	VEC_FOR_EACH (item, &items) {
		if (!starts_with(*item, scheme)) {
			VEC_PUSH(list, TAKE(*item));
			continue;
		}
		CLEANUP(string_list_release) struct string_list lines = {};
		TRY(string_list_read(&lines, *item + strlen(scheme)));
		VEC_FOR_EACH (line, &lines)
			add_pieces(list, *line, "");
	}
	/* It would count as no list at all, which selects everything. */
	return list->count > count_before ? nullptr : error_new(ERROR_USAGE, "'%s' lists nothing", text);
}

bool string_list_has(const struct string_list *list, const char *text)
{
	VEC_FOR_EACH (item, list)
		if (text_equal(*item, text))
			return true;
	return false;
}

void string_list_release(struct string_list *list)
{
	VEC_FOR_EACH (item, list)
		free(*item);
	VEC_RELEASE(list);
}
