/*
 * container: the output of a rewrite. It moves what a file keeps in features and a pipe in records to where the
 * output needs it, and supplies the features that perf misses in a recording that lost its own.
 */
#pragma once

#include "data/reader.h"
#include "data/writer.h"
#include "ident/notes.h"

/* All zeros may be released. */
struct container {
	const struct recording *input;
	struct writer *writer;
	struct features features;
	struct event_list joined_events; /* the input's, without deferred callchains; empty when those are kept */
	uint32_t cpus_seen;
};

/* `options` are completed from the input. `joined` tells that no record will have a deferred callchain. */
[[nodiscard]] struct error *container_open(struct container *container, const struct recording *input,
					   struct writer_options options, bool decompress, bool joined);
void container_release(struct container *container);

/* Learns from a batch of the input, before it is written. */
void container_watch(struct container *container, const struct record_batch *batch);
void container_watch_note(struct container *container, const struct note *note);

/* Takes in the features that the input has told since it was opened. */
void container_catch_up(struct container *container);
