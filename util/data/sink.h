/* sink: where the writer's bytes go. A failed write is remembered and later ones are dropped. */
#pragma once

#include "base/atomic_file.h"
#include "base/outbuf.h"
#include "data/writer.h"

struct sink {
	char *name;
	struct atomic_file file; /* has a path only if the output is atomic */
	bool is_pipe, keep_old;
	struct timespec modified;
	const struct statx *input;
	struct outbuf waiting; /* in memory */
	uint64_t size; /* of all that was appended, so the offset of what comes next */
	int failure; /* errno */
};

/* Release it whatever the result. */
[[nodiscard]] struct error *sink_open(struct sink *sink, const struct writer_options *options);
void sink_release(struct sink *sink);

void sink_append(struct sink *sink, const void *bytes, size_t size);

/* Replaces bytes that were appended earlier. Not for a pipe. */
void sink_overwrite(struct sink *sink, uint64_t offset, const void *bytes, size_t size);

/* After a failed write to a file: forgets the failure, and all from `size` on, to append anew from there. */
void sink_rewind(struct sink *sink, uint64_t size);

[[nodiscard]] struct error *sink_flush(struct sink *sink);

/* Flushes, and gives an atomic output its name. */
[[nodiscard]] struct error *sink_commit(struct sink *sink);
