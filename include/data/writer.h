/*
 * writer: the one way to a recording, in file or pipe mode, in a form that perf 6.1 and 7.3 open without a warning.
 * A non-empty file at the path becomes PATH.old. A failed write is remembered and later records are dropped, so
 * callers check writer_flush() or writer_finish(). Errors name the output.
 */
#pragma once

#include "base/error.h"
#include "data/features.h"
#include "data/record.h"

#include <sys/stat.h>

struct writer_options {
	const char *path; /* "-" is standard output. That, a FIFO or a device gets pipe mode */
	/* The file appears only at writer_finish(). Otherwise it grows in place and is readable whenever we die. */
	bool atomic;
	bool replace; /* with `atomic`: keep no PATH.old */
	struct timespec modified; /* with `atomic`: the file's time of last change, unless it is zero */
	const struct statx *input; /* or null: a file that must survive, whatever `path` is */
	int compression_level; /* zstd, for kernel records; 0 is none. Tool records are never compressed */
	bool plain_pipe; /* only a file is compressed: perf's report --stat cannot read a compressed pipe */
};

struct writer;

/* Creates the output, with mode 0600. */
[[nodiscard]] struct error *writer_open(const struct writer_options *options, struct writer **ret);
void writer_free(struct writer *writer);
DEFINE_FREEP(writer);

bool writer_is_pipe(const struct writer *writer);

/*
 * Writes what precedes the records. EVENT_DESC, GROUP_DESC, COMPRESSED and AUXTRACE are the writer's own to work
 * out. Both arguments are borrowed until writer_finish(), and in file mode `features` may change until then.
 */
[[nodiscard]] struct error *writer_begin(struct writer *writer, const struct event_list *events,
					 const struct features *features);

/*
 * Appends one record, with any payload, that came from a reader. Those that only describe their container are left
 * out: compressed records, whose contents follow them, and the attrs and features that writer_begin() has written.
 */
void writer_copy(struct writer *writer, const struct record *record);

/* Appends consecutive records of one batch in file order, in as few writes as can be. */
void writer_copy_all(struct writer *writer, const struct record *records, size_t count);

/* Appends one record made by the caller; its header holds its size. */
void writer_add(struct writer *writer, const void *record);

/* Appends kernel records as they lie in a ring. A record may be split between two consecutive calls. */
void writer_add_ring_bytes(struct writer *writer, const void *bytes, size_t size);

/*
 * Sets the record that sums the recording up. In a file it is the first record, so the first call comes straight
 * after writer_begin(), and later calls overwrite it with one of the same size. In a pipe it is sent last.
 */
void writer_set_summary(struct writer *writer, const void *record);

/* Hands everything so far to the system. */
[[nodiscard]] struct error *writer_flush(struct writer *writer);

/* Completes the output. After a full disk it leaves a file that is readable up to there, and reports the failure. */
[[nodiscard]] struct error *writer_finish(struct writer *writer);

struct writer_totals {
	uint64_t written; /* bytes of output */
	uint64_t before_compression, after_compression;
};
struct writer_totals writer_totals(const struct writer *writer);
