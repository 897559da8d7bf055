/*
 * tree: the call paths of a flame graph, with common beginnings shared. The widest frames are worked out first, and
 * only up to a budget. Past it a path keeps its leaf, so self time stays exact, and one frame stands for the rest.
 */
#pragma once

#include "view/flamegraph.h"
#include "view/paths.h"

enum flame_side { SIDE_PROFILE, SIDE_BASELINE };

/* Node 0 is the root, and has no label. A parent comes before its children. */
struct flame_node {
	uint32_t parent, label;
};

struct flame_tree {
	struct paths paths;
	VEC(struct flame_node) nodes;
	uint32_t *node_of_path;
	uint32_t *event_of_baseline; /* for each of the baseline's events, the profile's that matches, or NO_INDEX */
	uint64_t samples, merged_samples;
	uint64_t widest_merged; /* in samples */
};

/* Of the graph's event, inverted if it says so; or of all events, for a page that inverts them itself. */
[[nodiscard]] struct error *flame_tree_init(struct flame_tree *tree, const struct flamegraph *graph, bool all_events);
void flame_tree_release(struct flame_tree *tree);

/* A weight's event in the profile's numbering, or NO_INDEX. */
static inline uint32_t flame_tree_event(const struct flame_tree *tree, const struct path_weight *weight)
{
	return weight->side == SIDE_BASELINE ? tree->event_of_baseline[weight->entry->event] : weight->entry->event;
}

/* The title, or what stands for it. */
static inline const char *flamegraph_title(const struct flamegraph *graph)
{
	return graph->title ? graph->title : replay_recording(graph->profile->replay)->name;
}
