/* lanes: the files of a recording while they are read. There is one, except in directory mode. */
#pragma once

#include "input.h"

struct lane {
	struct stream stream;
	uint64_t last_time;
	bool ended;
};

/* It must not move. All zeros can be released. */
struct lanes {
	struct lane *items;
	size_t count, capacity;
	const struct input *input;
	const struct decoder *decoder;
	struct block_pool pool;
};

/* How far reading has come. */
struct lanes_position {
	uint64_t done, total; /* bytes; the total is 0 for a pipe */
	bool torn; /* a file has ended within a record */
};

/* Borrows both. */
void lanes_init(struct lanes *lanes, const struct input *input, const struct decoder *decoder);
void lanes_release(struct lanes *lanes);

/* The lane's next records, or none once it has ended. The caller applies them to the decoder. Errors name the file. */
[[nodiscard]] struct error *lanes_read(struct lanes *lanes, struct lane *lane, struct stream_batch *ret);

/* What an error in this lane amounts to: itself, with the file's name, or just the lane's end. */
[[nodiscard]] struct error *lanes_judge(const struct lanes *lanes, struct lane *lane, struct error *err);

struct lanes_position lanes_position(const struct lanes *lanes);
