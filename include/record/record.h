/* record: one recording, from opening the events to the closing lines. */
#pragma once

#include "record/options.h"

/* How the command is to end: as its workload did. */
struct record_ending {
	int status;
	int signal; /* if not 0, by this signal instead, so that a shell sees the interruption */
};

[[nodiscard]] struct error *record_run(const struct record_options *options, struct record_ending *ret);

/* Returns the exit status, unless the signal ends the process. */
int record_end(struct record_ending ending);
