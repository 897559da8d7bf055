/*
 * tar_writer: a POSIX tar file, compressed on all processors. The stream is cut into chunks that are compressed
 * separately and joined, which every decompressor reads as one.
 */
#pragma once

#include "base/error.h"

struct compression;

/* The compression that the end of an archive's name asks for. */
[[nodiscard]] struct error *compression_for_name(const char *path, const struct compression **ret);

struct tar_writer;

/* Borrows `fd` and `name`. `expected_size`, the sum of the files to come, scales the progress line. */
[[nodiscard]] struct error *tar_writer_open(int fd, const char *name, const struct compression *compression,
					    uint64_t expected_size, struct tar_writer **ret);
void tar_writer_free(struct tar_writer *writer);
DEFINE_FREEP(tar_writer);

/* Adds all of the regular file `fd`, with its permissions and time but without its owner. */
[[nodiscard]] struct error *tar_writer_add_file(struct tar_writer *writer, const char *member, int fd);
[[nodiscard]] struct error *tar_writer_add_link(struct tar_writer *writer, const char *member, const char *target);
[[nodiscard]] struct error *tar_writer_finish(struct tar_writer *writer);
