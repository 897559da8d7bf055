/*
 * atomic_file: a file that appears whole or not at all. It has no name until it is committed, so nothing is left
 * behind however the process ends (on a file system without O_TMPFILE, a kill can leave a hidden temporary file).
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct atomic_file {
	int fd; /* open for reading and writing */
	char *path;
	char *temporary_path;
};

#define ATOMIC_FILE_INIT { .fd = -1 }

[[nodiscard]] struct error *atomic_file_create(struct atomic_file *file, const char *path, mode_t mode);

/* Gives the file its name, replacing any file that has it. `fd` stays open. */
[[nodiscard]] struct error *atomic_file_commit(struct atomic_file *file);

/* Closes the file, and discards it unless it was committed. */
void atomic_file_release(struct atomic_file *file);

/* Renames a non-empty regular file at `path` to PATH.old, as perf does before it writes there. */
[[nodiscard]] struct error *file_keep_as_old(const char *path);
