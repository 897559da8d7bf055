/* progress: a status line on a terminal, shown only once a task has taken a noticeable time. Thread-safe. */
#pragma once

#include "base/compiler.h"

struct progress {
	const char *title;
	uint64_t total; /* 0 when unknown */
	_Atomic uint64_t next_ns;
	_Atomic bool shown;
	bool enabled;
};

void progress_init(struct progress *progress, const char *title, uint64_t total);
/* Reads the clock, so call it per batch and not per item. */
void progress_update(struct progress *progress, uint64_t done);
void progress_release(struct progress *progress);
