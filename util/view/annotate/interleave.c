#include "interleave.h"

#include <ctype.h>

/* Lines without code of their own, such as comments and braces, that are shown before one that has some. */
constexpr int MAX_CONTEXT_LINES = 5;
constexpr int MAX_INLINE_DEPTH = 256;
/* A generated or minified file can have lines of megabytes, and a line is repeated wherever its code is. */
constexpr int MAX_LINE_LENGTH = 1024;

struct interleaver {
	struct annotation *annotation;
	VEC(const struct source_file *) files; /* by instruction; null where unknown */
	struct u64_map known_lines; /* those that have code, or have been shown */
	struct u64_map mismatched; /* for each file in use: is it shorter than the debug info says? */
	bool noted_absence;
};

static uint64_t line_key(const struct source_file *file, uint32_t number)
{
	return hash_pair((uintptr_t)file, number);
}

static void note_file(struct interleaver *interleaver, const struct source_file *file, uint32_t number)
{
	struct string_list *notes = &interleaver->annotation->notes;
	if (file->note && !u64_map_find(&interleaver->mismatched, (uintptr_t)file)) {
		/* Where one file is missing, dozens usually are. */
		if (!file->is_absent || !interleaver->noted_absence)
			VEC_PUSH(notes, xstrdup(file->note));
		interleaver->noted_absence |= file->is_absent;
	}
	uint64_t *mismatched = u64_map_ensure(&interleaver->mismatched, (uintptr_t)file, false);
	if (file->lines.count && number > file->lines.count && !*mismatched) {
		*mismatched = true;
		VEC_PUSH(notes, xasprintf("source not shown: '%s' has changed since the build: it has no line %u",
					  file->path, number));
	}
}

static void locate_instructions(struct interleaver *interleaver, struct sources *sources, struct symbols *symbols,
				uint64_t offset, uint32_t version)
{
	struct annotation *annotation = interleaver->annotation;
	VEC_FOR_EACH (line, &annotation->lines) {
		struct source_frame frames[MAX_INLINE_DEPTH];
		size_t count = symbols_source_frames(symbols, offset + line->address - annotation->address, version,
						     SOURCE_LINES, frames, ARRAY_SIZE(frames));
		const struct source_file *file =
			count && frames[0].file && frames[0].line ? sources_get(sources, &frames[0]) : nullptr;
		VEC_PUSH(&interleaver->files, file);
		if (!file)
			continue;
		if (!annotation->file && frames[count - 1].file)
			annotation->file = sources_get(sources, &frames[count - 1])->path;
		line->file = file->path;
		line->line_number = frames[0].line;
		u64_map_ensure(&interleaver->known_lines, line_key(file, line->line_number), true);
		note_file(interleaver, file, line->line_number);
	}
}

static const char *skip_space(const char *text)
{
	return text + strspn(text, " \t\r\f");
}

/* Without its indentation, and safe to print. */
static const char *tidy_line(const char *text, struct arena *arena)
{
	CLEANUP(freep) char *copy = xstrndup(skip_space(text), MAX_LINE_LENGTH);
	for (size_t length = strlen(copy); length && isspace((unsigned char)copy[length - 1]);)
		copy[--length] = '\0';
	for (char *tab = copy; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	return arena_strdup_safe(arena, copy);
}

/* The first line to show for line `number`. Context never reaches back past a blank line or a function's end. */
static uint32_t start_of_context(const struct interleaver *interleaver, const struct source_file *file, uint32_t number)
{
	uint32_t first = number;
	while (first > 1 && number - first < MAX_CONTEXT_LINES) {
		const char *text = file->lines.items[first - 2];
		bool at_margin = text == skip_space(text), opens = file->lines.items[first - 1][0] == '{';
		if (!*skip_space(text) || (at_margin && !opens) ||
		    u64_map_find(&interleaver->known_lines, line_key(file, first - 1)))
			break;
		first--;
	}
	return first;
}

static void add_source_lines(struct interleaver *interleaver, const struct source_file *file, uint32_t number)
{
	struct annotation *annotation = interleaver->annotation;
	bool readable = file->lines.count && !*u64_map_ensure(&interleaver->mismatched, (uintptr_t)file, false);
	uint32_t first = readable ? start_of_context(interleaver, file, number) : number;
	for (uint64_t at = first; at <= number; at++) {
		struct annotation_line line = {
			.kind = LINE_SOURCE, .file = file->path, .line_number = (uint32_t)at, .target = NO_INDEX
		};
		line.is_doubtful = readable && file->note;
		if (readable)
			line.text = tidy_line(file->lines.items[at - 1], &annotation->arena);
		u64_map_ensure(&interleaver->known_lines, line_key(file, line.line_number), true);
		VEC_PUSH(&annotation->lines, line);
	}
}

static void merge(struct interleaver *interleaver)
{
	struct annotation *annotation = interleaver->annotation;
	size_t count = interleaver->files.count;
	CLEANUP(freep)
	struct annotation_line *instructions = xmemdup(annotation->lines.items, count * sizeof(*instructions));
	annotation->lines.count = 0;
	struct annotation_line previous = {};
	for (size_t i = 0; i < count; i++) {
		const struct source_file *file = interleaver->files.items[i];
		if (file && (file->path != previous.file || instructions[i].line_number != previous.line_number)) {
			add_source_lines(interleaver, file, instructions[i].line_number);
			previous = instructions[i];
		}
		VEC_PUSH(&annotation->lines, instructions[i]);
	}
}

void interleave_source(struct annotation *annotation, struct sources *sources, struct symbols *symbols, uint64_t offset,
		       uint32_t version)
{
	struct interleaver interleaver = { .annotation = annotation };
	locate_instructions(&interleaver, sources, symbols, offset, version);
	if (!sources->options->no_source)
		merge(&interleaver);
	VEC_RELEASE(&interleaver.files);
	u64_map_release(&interleaver.known_lines);
	u64_map_release(&interleaver.mismatched);
}
