#include "view/spots.h"

void spots_init(struct spots *spots, struct replay *replay, struct names *names, const struct spots_options *options)
{
	size_t frames = (size_t)replay_frame_count(replay) + 1;
	*spots = (struct spots){
		.replay = replay,
		.names = names,
		.options = *options,
		.frame_runs = xcalloc(frames, sizeof(*spots->frame_runs)),
		.leaves = xcalloc(frames, sizeof(*spots->leaves)),
	};
}

void spots_forget_frames(struct spots *spots)
{
	VEC_RELEASE(&spots->long_runs);
	free(TAKE(spots->frame_runs));
	free(TAKE(spots->leaves));
}

void spots_release(struct spots *spots)
{
	VEC_RELEASE(&spots->items);
	VEC_RELEASE(&spots->roles);
	index_table_release(&spots->table);
	spots_forget_frames(spots);
}

static struct spot coarsen(const struct spot *fine, unsigned detail)
{
	if ((detail & DETAIL_LINE) && !fine->file)
		detail |= DETAIL_FUNCTION | DETAIL_OFFSET;
	if ((detail & DETAIL_FUNCTION) && fine->function == NO_INDEX)
		detail |= DETAIL_OFFSET;
	return (struct spot){
		.offset = detail & DETAIL_OFFSET ? fine->offset : 0,
		.file = detail & (DETAIL_FILE | DETAIL_LINE) ? fine->file : nullptr,
		.binary = detail & (DETAIL_BINARY | DETAIL_FUNCTION) ? fine->binary : NO_INDEX,
		.function = detail & DETAIL_FUNCTION ? fine->function : NO_INDEX,
		.host = detail & DETAIL_HOST ? fine->host : NO_INDEX,
		.line = detail & DETAIL_LINE ? fine->line : 0,
		.mode = detail & DETAIL_FUNCTION ? fine->mode : FRAME_USER,
		.frame = fine->frame,
	};
}

static bool spot_equal(const struct spot *a, const struct spot *b)
{
	return a->offset == b->offset && a->function == b->function && a->binary == b->binary && a->file == b->file &&
	       a->host == b->host && a->line == b->line && a->mode == b->mode;
}

static uint64_t hash_spot(const struct spot *spot)
{
	return hash_pair(hash_pair(spot->offset, (uint64_t)spot->binary << 32 | spot->function),
			 hash_pair((uintptr_t)spot->file, (uint64_t)spot->host << 32 | spot->line));
}

/* A new spot has no roles yet. */
static uint32_t intern(struct spots *spots, const struct spot *spot)
{
	uint64_t hash = hash_spot(spot);
	INDEX_TABLE_FOR_EACH (index, &spots->table, hash)
		if (spot_equal(&spots->items.items[index], spot))
			return index;
	uint32_t added = (uint32_t)spots->items.count;
	index_table_add(&spots->table, hash, added);
	VEC_PUSH(&spots->items, *spot);
	VEC_PUSH(&spots->roles, { NO_INDEX, NO_INDEX });
	return added;
}

static uint32_t role_of(struct spots *spots, uint32_t index, unsigned detail)
{
	struct spot coarse = coarsen(&spots->items.items[index], detail);
	return spot_equal(&coarse, &spots->items.items[index]) ? index : intern(spots, &coarse);
}

static struct spot spot_at(struct spots *spots, uint32_t frame_index, struct place place)
{
	const struct frame *frame = replay_frame(spots->replay, frame_index);
	return (struct spot){
		.offset = frame->offset,
		.file = place.file,
		.binary = frame->binary == NO_INDEX ? NO_INDEX : names_representative(spots->names, frame->binary),
		.function = place.function,
		.host = NO_INDEX,
		.line = place.line,
		.mode = frame->mode,
		.frame = frame_index,
	};
}

uint32_t spots_enclosing(struct spots *spots, const struct spot *fine)
{
	struct spot coarse = coarsen(fine, spots->options.row_detail);
	return intern(spots, &coarse);
}

static struct spot leaf_spot(struct spots *spots, uint32_t frame)
{
	struct places places = names_places(spots->names, frame);
	struct spot exact = spot_at(spots, frame, places.items[0]);
	exact.function = places.items[places.count - 1].function;
	return coarsen(&exact, spots->options.row_detail);
}

uint32_t spots_of_leaf(struct spots *spots, uint32_t frame)
{
	if (!spots->leaves[frame]) {
		struct spot spot = leaf_spot(spots, frame);
		spots->leaves[frame] = intern(spots, &spot) + 1;
	}
	return spots->leaves[frame] - 1;
}

static uint32_t add_place(struct spots *spots, uint32_t frame, struct places places, uint32_t position)
{
	const struct spots_options *options = &spots->options;
	struct spot exact = spot_at(spots, frame, places.items[position]);
	if (position + 1 < places.count)
		exact.host = places.items[places.count - 1].function;
	struct spot fine = coarsen(&exact, options->row_detail | options->node_detail);
	uint32_t index = intern(spots, &fine);
	if (spots->roles.items[index].row == NO_INDEX) {
		uint32_t row = role_of(spots, index, options->row_detail);
		uint32_t node = options->node_detail ? role_of(spots, index, options->node_detail) : row;
		spots->roles.items[index] = (struct spot_roles){ row, node };
	}
	return index;
}

void spots_prefetch(const struct spots *spots, struct stack stack)
{
	for (uint32_t i = 0; i < stack.depth; i++)
		prefetch(&spots->frame_runs[stack.frames[i]]);
	if (stack.depth) {
		prefetch(&spots->leaves[stack.frames[0]]);
		prefetch(replay_frame(spots->replay, stack.frames[0]));
	}
}

void spots_prefetch_leaf(struct spots *spots, uint32_t frame)
{
	if (!spots->leaves[frame]) {
		struct spot spot = leaf_spot(spots, frame);
		index_table_prefetch(&spots->table, hash_spot(&spot));
	}
}

void spots_add_frame(struct spots *spots, uint32_t frame)
{
	struct places places = names_places(spots->names, frame);
	if (spots->options.hide_unresolved && places.items[places.count - 1].function == NO_INDEX)
		places.count = 0;
	struct spot_run *run = &spots->frame_runs[frame];
	run->count_plus_one = places.count + 1;
	if (places.count == 1) {
		run->first = add_place(spots, frame, places, 0);
		return;
	}
	run->first = (uint32_t)spots->long_runs.count;
	for (uint32_t i = 0; i < places.count; i++)
		VEC_PUSH(&spots->long_runs, add_place(spots, frame, places, i));
}
