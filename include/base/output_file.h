/* output_file: where a command's -o goes. A regular file appears whole or not at all; "-" is standard output. */
#pragma once

#include "base/atomic_file.h"
#include "base/outbuf.h"

struct output_file {
	struct outbuf out;
	struct atomic_file file;
};

/* Borrows `path`. */
[[nodiscard]] struct error *output_file_open(struct output_file *output, const char *path);

/* Completes the file if `result` is success and discards it otherwise. Returns the first failure. */
[[nodiscard]] struct error *output_file_close(struct output_file *output, struct error *result);
