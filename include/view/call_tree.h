/*
 * call_tree: one row's call graph, grown only where someone looks. A node owns a slice of the row's chains; expanding
 * it partitions that slice by the next spot. Different trees of one histogram may be grown on different threads.
 */
#pragma once

#include "view/histogram.h"

enum graph_style { GRAPH_ABSOLUTE, GRAPH_FLAT, GRAPH_FRACTAL, GRAPH_FOLDED, GRAPH_NONE };
enum graph_order { ORDER_CALLER, ORDER_CALLEE, ORDER_DEFAULT };
enum graph_key { GRAPH_BY_FUNCTION, GRAPH_BY_ADDRESS, GRAPH_BY_LINE };
enum graph_value { VALUE_PERCENT, VALUE_PERIOD, VALUE_COUNT };

struct graph_options {
	enum graph_style style;
	enum graph_order order;
	enum graph_key key;
	enum graph_value value;
	double threshold; /* percent: of the event, or for a fractal of the parent node */
	uint64_t print_limit; /* 0 for none */
};

/* A run of calls that no chain leaves, however light. */
struct call_node {
	const uint32_t *path; /* for call_tree_spot(). The runs of the node's ancestors stand just before it */
	uint32_t length;
	uint32_t depth; /* the length of those runs */
	struct profile_total total;
	struct profile_total own; /* of the chains that end with the run */
	struct call_node *children; /* heaviest first; those under the threshold are left out */
	uint32_t child_count;
	bool expanded;
	bool unfolded; /* for the viewer's use */
	struct live_chain *chains;
	size_t chain_count;
};

struct call_tree {
	const struct histogram *histogram;
	const struct graph_options *options;
	struct call_node root; /* has no run */
	struct arena arena;
};

/* Can this row's graph have anything over the threshold? */
bool call_tree_is_worthwhile(const struct histogram *histogram, const struct graph_options *options, uint32_t row);

/* Borrows the histogram and the options. */
struct call_tree *call_tree_new(const struct histogram *histogram, const struct graph_options *options,
				const struct chain_list *chains);
void call_tree_free(struct call_tree *tree);
DEFINE_FREEP(call_tree);

void call_tree_expand(struct call_tree *tree, struct call_node *node);
/* Expands all that passes the threshold. */
void call_tree_expand_all(struct call_tree *tree);

struct call_node_list {
	struct call_node **items;
	size_t count, capacity;
};

/* The nodes of an expanded tree at which chains end that pass the threshold, heaviest first. */
void call_tree_list_ends(const struct call_tree *tree, struct call_node_list *ret);

/* What an element of a node's path stands for. */
static inline const struct spot *call_tree_spot(const struct call_tree *tree, uint32_t element)
{
	const struct spots *spots = &tree->histogram->spots;
	return &spots->items.items[spots->roles.items[element].node];
}
