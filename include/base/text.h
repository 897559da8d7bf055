/* text: strings that came from outside, made fit to show, and the values that users type. */
#pragma once

#include "base/alloc.h"
#include "base/arena.h"
#include "base/outbuf.h"

/* Is it valid UTF-8 without control characters (C0, DEL, C1 and the bidirectional overrides)? */
bool text_is_safe(const char *text);

/* Appends `text` with every other byte spelled \xNN. All text from a recording or a binary leaves this way. */
void outbuf_safe(struct outbuf *out, const char *text);
/* The same, as a copy in an arena. */
char *arena_strdup_safe(struct arena *arena, const char *text);

/* Appends `text` as a quoted JSON string that may also stand inside an HTML script element. */
void outbuf_json(struct outbuf *out, const char *text);

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

bool ends_with(const char *text, const char *suffix);

/* What follows the last slash. */
const char *path_base(const char *path);

/* The number of single-character edits between two strings, for suggestions. */
size_t text_distance(const char *a, const char *b);

/* These take the whole text or fail. */
bool parse_u64(const char *text, uint64_t *ret); /* decimal, or hex after 0x */
bool parse_size(const char *text, uint64_t *ret); /* a number with B, K, M, G or T (powers of 1024), or none */

/* "12.3 MB", in powers of 1024 as perf counts them. */
struct size_text {
	char text[16];
};
struct size_text format_size(uint64_t bytes);

/* A count as perf's titles have it: "999 ", "12K", "3M". */
struct size_text format_count(uint64_t count);

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Owned strings; all zeros is empty. */
struct string_list {
	char **items;
	size_t count, capacity;
};

/* Adds the comma-separated items of `text`, trimmed, skipping empty ones. */
void string_list_split(struct string_list *list, const char *text);
/* As string_list_split(), and an item "file://PATH" stands for the lines of that file, as in perf. */
[[nodiscard]] struct error *string_list_parse(struct string_list *list, const char *text);
/* Adds the lines of a text file that a person saved, with any kind of line end. They are as written, empty ones too. */
[[nodiscard]] struct error *string_list_read(struct string_list *list, const char *path);
bool string_list_has(const struct string_list *list, const char *text);
void string_list_release(struct string_list *list);
