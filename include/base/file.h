/* file: descriptors and whole files. Errors name the file. Every descriptor is close-on-exec. */
#pragma once

#include "base/outbuf.h"

#include <sys/stat.h>

/* For CLEANUP; leaves -1. */
void fd_closep(int *fd);

/* Moves ownership out of a descriptor variable, leaving it -1. */
static inline int fd_take(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

/* Writes all of it, or returns false with errno set. */
bool fd_write_all(int fd, const void *bytes, size_t size);

/* Reads `size` bytes at `offset`, fewer only at the end of the file. Returns their number, or -1 with errno set. */
ssize_t fd_read_at(int fd, void *bytes, size_t size, uint64_t offset);

/* Appends everything up to the end of the input, /proc files and pipes too, to a buffer in memory. */
[[nodiscard]] struct error *fd_read_all(int fd, const char *name, struct outbuf *ret);
[[nodiscard]] struct error *file_read_all(const char *path, struct outbuf *ret);

/* A short file, such as one in /sys, without its trailing white space; null if unreadable. The caller frees it. */
char *file_read_text(const char *path);

/*
 * Opens a regular file for reading. A FIFO or device is refused without ever being opened, so a path from a
 * recording can neither block nor have side effects. With a `root` other than -1, `path` and its symbolic links
 * resolve inside that directory and cannot leave it. `stat_ret` may be null.
 */
[[nodiscard]] struct error *file_open_regular(int root, const char *path, int *fd_ret, struct stat *stat_ret);

/* A nameless file in memory with a copy of `bytes`, or -1 with errno set. */
int fd_from_memory(const char *label, const void *bytes, size_t size);

/* $TMPDIR, or else /tmp. */
const char *temporary_directory(void);

/* mkdir -p */
[[nodiscard]] struct error *make_directories(const char *path, mode_t mode);

/* A read-only mapping of a whole file. An empty file has `bytes` null. */
struct mapped_file {
	const uint8_t *bytes;
	size_t size;
};

[[nodiscard]] struct error *mapped_file_init(struct mapped_file *file, int fd, const char *name);
void mapped_file_release(struct mapped_file *file);
