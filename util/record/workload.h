/*
 * workload: the command that is recorded. It is forked before the recorder changes anything about itself, so it
 * inherits none of that, and waits there until its events are ready.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* What the waiting child is called, as in perf. */
#define WORKLOAD_NAME "perf-exec"

/* All zeros is "none". */
struct workload {
	pid_t pid; /* 0 once it has been waited for */
	int socket; /* says "go" to it, and brings back a failure to execute */
	const char *program;
	bool started;
	int wait_status;
};

/*
 * Fails if there is no such program, so that a typo does not displace an earlier recording. With `keep_off_stdout` its
 * standard output goes to our standard error.
 */
[[nodiscard]] struct error *workload_prepare(struct workload *workload, char *const *command, bool keep_off_stdout);

/* Lets it go on to execute the command. It does not wait for that, so that the rings are watched meanwhile. */
void workload_start(struct workload *workload);

/* Has it ended, now or earlier? With `block`, waits until it has. */
bool workload_has_ended(struct workload *workload, bool block);

/* Once it has ended: why the command could not be executed, if so. */
[[nodiscard]] struct error *workload_failure(const struct workload *workload);

/* Ends a workload that never started. */
void workload_release(struct workload *workload);
