/* input: the open files of a recording, and what its header says. */
#pragma once

#include "stream.h"

struct input_file {
	int fd;
	char *name;
	uint64_t first, limit; /* the offsets between which its records lie */
};

/* The first file has the header. All zeros is empty. */
struct input {
	VEC(struct input_file) files;
	char *name;
	bool killed; /* its header was never completed */
};

/* Opens the files and fills in the decoder's recording, except for what a pipe's records tell. Errors name it. */
[[nodiscard]] struct error *input_open(struct input *input, const struct reader_options *options,
				       struct decoder *decoder);

/* As input_open(), for files that `earlier` has open. */
[[nodiscard]] struct error *input_reopen(struct input *input, const struct input *earlier,
					 const struct recording *earlier_recording, struct decoder *decoder);
void input_release(struct input *input);

struct stream input_stream(const struct input *input, size_t index, struct block_pool *pool,
			   const struct decoder *decoder);
