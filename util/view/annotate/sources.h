/* sources: the text of a binary's source files, as long as it can be the text that was compiled. */
#pragma once

#include "view/annotation.h"

#include "base/table.h"

/* The binary that a source file was compiled into. */
struct build {
	struct build_id id;
	int64_t latest_ns; /* the wall-clock time by which it certainly existed */
	bool time_is_late; /* that is only when it was copied or ran, perhaps long after it was linked */
};

struct source_file {
	const char *path; /* as the debug info has it, made safe */
	const char *note; /* why there is no text, or why it is in doubt; otherwise null */
	bool is_absent;
	VEC(const char *) lines; /* not made safe; none when the text cannot be shown */
	char *text;
};

/* The source files of one binary. Fill in the first three fields and leave the rest zero. */
struct sources {
	const struct annotator_options *options;
	struct finder *finder;
	struct build build;
	struct string_pool paths;
	VEC(struct source_file *) files; /* by path */
};

/* Reads it on first use, unless the options want no source. */
const struct source_file *sources_get(struct sources *sources, const struct source_frame *frame);
void sources_release(struct sources *sources);

/* When and as what a binary was built, from the files that the look-up accepted. */
struct build build_of(struct replay *replay, uint32_t binary, const struct found *found);
