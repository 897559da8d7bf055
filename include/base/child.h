/* child: another program, run without a shell, with one pipe to or from it. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct child {
	pid_t pid;
	int fd; /* our end of the pipe */
};

enum child_pipe { CHILD_READS_FROM_US, CHILD_WRITES_TO_US };

/*
 * Looks argv[0] up in PATH. `passed_fd`, unless it is -1, becomes the child's descriptor 3 (/dev/fd/3).
 * A child that writes to us has its standard error on the pipe too.
 */
[[nodiscard]] struct error *child_start(struct child *child, const char *const *argv, enum child_pipe pipe,
					int passed_fd);

/* Closes the pipe and waits. Returns the exit status as a shell would. */
int child_finish(struct child *child);
