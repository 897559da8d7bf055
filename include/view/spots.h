/*
 * spots: places in the code, told apart only as finely as a view asks: by binary, by function, by line or by address.
 * Each frame is turned into spots once; rows and call graphs are then made of these numbers.
 */
#pragma once

#include "base/table.h"
#include "replay/names.h"

enum spot_detail {
	DETAIL_BINARY = 1 << 0,
	DETAIL_FUNCTION = 1 << 1, /* the address, where there is no name */
	DETAIL_HOST = 1 << 2, /* the symbol that a function was inlined into */
	DETAIL_OFFSET = 1 << 3,
	DETAIL_FILE = 1 << 4,
	DETAIL_LINE = 1 << 5, /* the function and address, where there is no line */
};

/* What is not told apart is NO_INDEX (binary, function, host) or zero. */
struct spot {
	uint64_t offset;
	const char *file;
	uint32_t binary, function, host, line;
	enum frame_mode mode;
	uint32_t frame; /* the first that led here */
};

/* The spots that a spot counts as. */
struct spot_roles {
	uint32_t row, node;
};

struct spots_options {
	unsigned row_detail, node_detail; /* enum spot_detail */
	bool hide_unresolved; /* a frame without a name has no spots */
};

/* Reading `items` and `roles` is thread-safe. */
struct spots {
	struct replay *replay;
	struct names *names;
	struct spots_options options;
	VEC(struct spot) items;
	VEC(struct spot_roles) roles;
	struct index_table table;
	struct spot_run *frame_runs;
	uint32_t *leaves; /* by frame; plus one */
	VEC(uint32_t) long_runs;
};

/* One spot, or where several are in `long_runs`. */
struct spot_run {
	uint32_t first;
	uint32_t count_plus_one;
};

void spots_init(struct spots *spots, struct replay *replay, struct names *names, const struct spots_options *options);
void spots_release(struct spots *spots);

/* Frees what only the functions that take frames need. They may not be called afterwards. */
void spots_forget_frames(struct spots *spots);

/* The row spot of a sample whose ip is at this frame: its symbol, even within an inlined call. */
uint32_t spots_of_leaf(struct spots *spots, uint32_t frame);

/* The row spot that holds a spot of the same or finer detail. */
uint32_t spots_enclosing(struct spots *spots, const struct spot *fine);

/* Tell that a stack's spots, or a leaf's, will soon be asked for. */
void spots_prefetch(const struct spots *spots, struct stack stack);
void spots_prefetch_leaf(struct spots *spots, uint32_t frame);

void spots_add_frame(struct spots *spots, uint32_t frame);

/* A frame's spots, innermost first, valid until the next call. Returns their number. */
static inline uint32_t spots_of_frame(struct spots *spots, uint32_t frame, const uint32_t **ret)
{
	const struct spot_run *run = &spots->frame_runs[frame];
	if (UNLIKELY(!run->count_plus_one))
		spots_add_frame(spots, frame);
	uint32_t count = run->count_plus_one - 1;
	*ret = count > 1 ? &spots->long_runs.items[run->first] : &run->first;
	return count;
}
