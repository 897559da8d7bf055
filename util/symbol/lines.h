/* lines: the line-by-line reading that kallsyms and JIT maps share. */
#pragma once

#include "base/compiler.h"

#include <string.h>

struct span {
	const char *start, *end;
};

static inline size_t span_length(struct span span)
{
	return (size_t)(span.end - span.start);
}

static inline bool span_is(struct span span, const char *text)
{
	return span_length(span) == strlen(text) && memcmp(span.start, text, span_length(span)) == 0;
}

static inline bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r';
}

/* A whole file's text, without any byte order mark. */
static inline struct span span_of_text(const void *bytes, size_t size)
{
	static const char mark[] = "\xef\xbb\xbf";
	const char *start = bytes ? bytes : "";
	size = bytes ? size : 0;
	bool marked = size >= strlen(mark) && memcmp(start, mark, strlen(mark)) == 0;
	return (struct span){ start + (marked ? strlen(mark) : 0), start + size };
}

static inline void span_skip_blanks(struct span *span)
{
	while (span->start < span->end && is_blank(*span->start))
		span->start++;
}

/* Removes the first line, which `ending` ends, from `text` and returns it, trimmed. */
static inline struct span span_take_until(struct span *text, char ending)
{
	const char *newline = memchr(text->start, ending, span_length(*text));
	struct span line = { text->start, newline ? newline : text->end };
	text->start = newline ? newline + 1 : text->end;
	span_skip_blanks(&line);
	while (line.end > line.start && is_blank(line.end[-1]))
		line.end--;
	return line;
}

static inline struct span span_take_line(struct span *text)
{
	return span_take_until(text, '\n');
}

/* Removes a hex number, with or without 0x, and the blanks that must follow it. */
static inline bool span_take_hex(struct span *line, uint64_t *ret)
{
	enum { DIGIT_BITS = 4, LETTERS = 6, TEN = 10, LOWER_CASE = 0x20 };
	const char *at = line->start;
	if (span_length(*line) > 2 && at[0] == '0' && (at[1] | LOWER_CASE) == 'x')
		at += 2;
	const char *first = at;
	uint64_t value = 0;
	for (; at < line->end && !is_blank(*at); at++) {
		unsigned digit = (unsigned)*at - '0';
		unsigned letter = (unsigned)(*at | LOWER_CASE) - 'a';
		if ((digit >= TEN && letter >= LETTERS) || value > UINT64_MAX >> DIGIT_BITS)
			return false;
		value = value << DIGIT_BITS | (digit < TEN ? digit : letter + TEN);
	}
	line->start = at;
	span_skip_blanks(line);
	*ret = value;
	return at > first && line->start < line->end;
}
