/*
 * reader: the one way into a recording: file, pipe or directory mode, compressed or not, in either byte order.
 * A recording that was cut short yields every whole record and one warning. Errors name the input.
 */
#pragma once

#include "base/error.h"
#include "data/features.h"
#include "data/sample.h"

#include <sys/stat.h>

enum reader_order {
	/* As stored, a directory's files one after another. A compressed record comes, then the records in it. */
	READER_FILE_ORDER,
	/*
	 * By time, as perf does: tool records and records without a time come as they are met. Deferred user frames
	 * have been joined to their samples.
	 */
	READER_TIME_ORDER,
	/* By time for a recording with deferred callchains, to have them joined; otherwise as stored. */
	READER_JOINED_ORDER,
};

struct reader_options {
	const char *path; /* "-" is standard input. Null: standard input if that is a pipe, otherwise "perf.data" */
	const char *name; /* to show for the recording in place of `path`, or null */
	bool force; /* read a file that belongs to neither this user nor root */
	enum reader_order order;
	bool spool; /* first copy a pipe into a nameless temporary file, which makes it seekable */
	/* Instead of `path`, read the input of this seekable reader once more, without repeating its warning. */
	const struct reader *again;
};

/* What is known of the recording so far. After reader_open() that includes a pipe's leading attrs and features. */
struct recording {
	const char *name; /* for messages */
	struct event_list events; /* never empty */
	struct features features;
	struct statx status; /* of the input, with its birth time where the file system keeps one */
	bool pipe_mode, directory_mode, swapped;
	bool seekable; /* reader_survey() works */
	bool incomplete; /* its recorder was killed, or it was cut short */
	uint64_t feature_offset; /* of a file's table of features */
	uint64_t data_offset, data_size; /* of the records; the size is 0 when unknown */
};

struct record_batch {
	const struct record *records;
	size_t count;
	/* In file order only: the records lie one after another from this offset on... */
	uint64_t offset;
	const char *file; /* ...of this file... */
	bool decompressed; /* ...or of what its compressed records hold */
};

struct reader;

[[nodiscard]] struct error *reader_open(const struct reader_options *options, struct reader **ret);
void reader_free(struct reader *reader);
DEFINE_FREEP(reader);

const struct recording *reader_recording(const struct reader *reader);

/* The next records, valid until the next call; none at the end. Shows progress on a terminal. */
[[nodiscard]] struct error *reader_next(struct reader *reader, struct record_batch *ret);

struct counter_step {
	uint64_t id;
	uint64_t increase; /* 0 also for a counter of no known event */
	uint32_t event;
};

/* With :S a sample carries counters. How far has counter `index` of this one moved since it was last asked for? */
struct counter_step reader_step_counter(struct reader *reader, const struct record *record, const struct sample *sample,
					uint32_t index);

/* The earliest and latest time of any record; 0 when none has one. */
struct time_span {
	uint64_t first, last;
};

typedef void record_visitor(void *context, const struct record *record);

/*
 * Looks over all of a seekable recording without disturbing reader_next(), and shows `visit` each EVENT_UPDATE and
 * BUILD_ID record in file order. With `span_ret` it also shows each COMM, FORK and EXIT; null spares decompression.
 * Damage just ends the survey.
 */
void reader_survey(struct reader *reader, record_visitor *visit, void *context, struct time_span *span_ret);

/* As reader_survey(), for about the first `count` records only. */
void reader_survey_start(struct reader *reader, record_visitor *visit, void *context, size_t count);

/* Do the first bytes of this file or directory say that it is a recording? */
bool path_is_recording(const char *path);
