#include "view/call_tree.h"

#include <math.h>

/* What is left of a chain below the node that holds it. */
struct live_chain {
	const uint32_t *next;
	uint32_t left;
	uint32_t branch; /* while its node is being expanded */
	struct profile_total weight;
};

/* The chains of a node that go on to the same spot. */
struct branch {
	uint32_t spot;
	uint32_t child; /* NO_INDEX when it is too light */
	size_t chain_count;
	struct profile_total total;
};

struct branches {
	struct branch *items;
	size_t count, capacity;
};

enum { CHAINS_AHEAD = 12 };

/* Each chain's path is somewhere else in memory. */
#define PREFETCH_PATH(node, chain) \
	prefetch((node)->chains + (node)->chain_count - (chain) > CHAINS_AHEAD ? (chain)[CHAINS_AHEAD].next : nullptr)

static void add_total(struct profile_total *sum, struct profile_total more)
{
	sum->samples += more.samples;
	sum->period += more.period;
}

static uint64_t absolute_threshold(const struct histogram *histogram, const struct graph_options *options)
{
	return (uint64_t)((double)histogram->totals[0].period * (MIN(options->threshold, 100) / 100));
}

bool call_tree_is_worthwhile(const struct histogram *histogram, const struct graph_options *options, uint32_t row)
{
	uint64_t period = histogram_graph_period(histogram, row);
	return histogram->options.node_detail && period &&
	       (options->style == GRAPH_FRACTAL || period >= absolute_threshold(histogram, options));
}

struct call_tree *call_tree_new(const struct histogram *histogram, const struct graph_options *options,
				const struct chain_list *chains)
{
	struct call_tree *tree = xmalloc(sizeof(*tree));
	*tree = (struct call_tree){ .histogram = histogram, .options = options };
	struct call_node *root = &tree->root;
	root->chains = xreallocarray(nullptr, chains->count + 1, sizeof(*root->chains));
	VEC_FOR_EACH (chain, chains) {
		const struct trace *trace = &histogram->traces.items[chain->trace];
		root->chains[root->chain_count++] = (struct live_chain){
			.next = histogram->paths.items + trace->path + chain->start,
			.left = trace->length - chain->start,
			.weight = trace->weight,
		};
		add_total(&root->total, trace->weight);
	}
	return tree;
}

void call_tree_free(struct call_tree *tree)
{
	if (!tree)
		return;
	free(tree->root.chains);
	arena_release(&tree->arena);
	free(tree);
}

static uint32_t find_branch(struct branches *branches, struct index_table *table, uint32_t spot)
{
	uint64_t hash = hash_pair(spot, 0);
	INDEX_TABLE_FOR_EACH (index, table, hash)
		if (branches->items[index].spot == spot)
			return index;
	index_table_add(table, hash, (uint32_t)branches->count);
	VEC_PUSH(branches, { .spot = spot, .child = NO_INDEX });
	return (uint32_t)branches->count - 1;
}

static void weigh_branches(const struct call_tree *tree, struct call_node *node, struct branches *branches)
{
	const struct spot_roles *roles = tree->histogram->spots.roles.items;
	CLEANUP(index_table_release) struct index_table table = {};
	for (struct live_chain *chain = node->chains; chain < node->chains + node->chain_count; chain++) {
		PREFETCH_PATH(node, chain);
		if (!chain->left)
			continue;
		chain->branch = find_branch(branches, &table, roles[*chain->next].node);
		struct branch *branch = &branches->items[chain->branch];
		branch->chain_count++;
		add_total(&branch->total, chain->weight);
	}
}

static uint32_t child_of(const struct live_chain *chain, const struct branches *branches)
{
	return chain->left ? branches->items[chain->branch].child : NO_INDEX;
}

/* Gives each child its slice of the node's chains, in place: they are the bulk of a large report's memory. */
static void deal_chains(struct call_node *node, const struct branches *branches)
{
	size_t kept = 0;
	for (size_t i = 0; i < node->chain_count; i++)
		if (child_of(&node->chains[i], branches) != NO_INDEX)
			node->chains[kept++] = node->chains[i];
	VEC_FOR_EACH (branch, branches) {
		struct call_node *child = branch->child == NO_INDEX ? nullptr : &node->children[branch->child];
		while (child && child->chain_count < branch->chain_count) {
			struct live_chain *next = &child->chains[child->chain_count];
			struct call_node *owner = &node->children[child_of(next, branches)];
			struct live_chain *place = &owner->chains[owner->chain_count++];
			if (place != next) {
				struct live_chain displaced = *place;
				*place = *next;
				*next = displaced;
			}
		}
	}
}

/* Makes all that a node's chains begin with its run, and steps them over it. */
static void take_common_run(const struct call_tree *tree, struct call_node *node)
{
	const struct spot_roles *roles = tree->histogram->spots.roles.items;
	const uint32_t *path = node->chains[0].next;
	uint32_t length = node->chains[0].left;
	for (size_t i = 1; i < node->chain_count && length > 1; i++) {
		const struct live_chain *chain = &node->chains[i];
		PREFETCH_PATH(node, chain);
		uint32_t limit = MIN(length, chain->left);
		for (length = 1; length < limit && roles[chain->next[length]].node == roles[path[length]].node;)
			length++;
	}
	node->path = path;
	node->length = length;
	for (struct live_chain *chain = node->chains; chain < node->chains + node->chain_count; chain++) {
		chain->next += length;
		chain->left -= length;
		if (!chain->left)
			add_total(&node->own, chain->weight);
	}
}

/* Within a binary the higher address comes first, as in perf. */
static int compare_elements(const struct call_tree *tree, uint32_t first, uint32_t second)
{
	const struct spot *a = call_tree_spot(tree, first);
	const struct spot *b = call_tree_spot(tree, second);
	if (a->binary != b->binary)
		return COMPARE(b->binary, a->binary);
	if (a->function == b->function || a->function == NO_INDEX || b->function == NO_INDEX) {
		int order = COMPARE(a->function == NO_INDEX, b->function == NO_INDEX);
		order = order ?: COMPARE(b->offset, a->offset);
		return order ?: COMPARE(a, b);
	}
	const struct symbol *one = &names_function(tree->histogram->profile->names, a->function)->symbol;
	const struct symbol *other = &names_function(tree->histogram->profile->names, b->function)->symbol;
	return COMPARE(other->offset, one->offset) ?: strcmp(one->name, other->name) ?: COMPARE(a, b);
}

static int compare_siblings(const void *first, const void *second, void *tree)
{
	const struct call_node *a = first;
	const struct call_node *b = second;
	return COMPARE(b->total.period, a->total.period) ?: compare_elements(tree, a->path[0], b->path[0]);
}

static uint64_t least_period(const struct call_tree *tree, const struct call_node *parent)
{
	if (tree->options->style != GRAPH_FRACTAL)
		return absolute_threshold(tree->histogram, tree->options);
	return (uint64_t)ceil((double)(parent->total.period - parent->own.period) *
			      (MIN(tree->options->threshold, 100) / 100));
}

void call_tree_expand(struct call_tree *tree, struct call_node *node)
{
	uint64_t least = least_period(tree, node);
	bool has_nothing_more = node->expanded || node->total.samples == node->own.samples ||
				node->total.period - node->own.period < least;
	node->expanded = true;
	if (has_nothing_more)
		return;

	struct branches branches = {};
	VEC_RESERVE(&branches, 1);
	weigh_branches(tree, node, &branches);
	VEC_FOR_EACH (branch, &branches)
		if (branch->total.period >= least)
			branch->child = node->child_count++;
	node->children = arena_alloc(&tree->arena, node->child_count * sizeof(*node->children));
	struct live_chain *slice = node->chains;
	VEC_FOR_EACH (branch, &branches) {
		if (branch->child == NO_INDEX)
			continue;
		node->children[branch->child] = (struct call_node){
			.depth = node->depth + node->length,
			.total = branch->total,
			.chains = slice,
		};
		slice += branch->chain_count;
	}
	deal_chains(node, &branches);
	VEC_RELEASE(&branches);
	for (uint32_t i = 0; i < node->child_count; i++)
		take_common_run(tree, &node->children[i]);
	qsort_r(node->children, node->child_count, sizeof(*node->children), compare_siblings, tree);
}

void call_tree_expand_all(struct call_tree *tree)
{
	struct call_node_list pending = {};
	VEC_PUSH(&pending, &tree->root);
	while (pending.count) {
		struct call_node *node = pending.items[--pending.count];
		call_tree_expand(tree, node);
		for (uint32_t i = 0; i < node->child_count; i++)
			VEC_PUSH(&pending, &node->children[i]);
	}
	VEC_RELEASE(&pending);
	free(TAKE(tree->root.chains)); /* only expanding needs them */
}

static int compare_ends(const void *first, const void *second, void *tree)
{
	const struct call_node *a = *(struct call_node *const *)first;
	const struct call_node *b = *(struct call_node *const *)second;
	int order = COMPARE(b->own.period, a->own.period);
	uint32_t a_length = a->depth + a->length;
	uint32_t b_length = b->depth + b->length;
	for (uint32_t i = 0; !order && i < MIN(a_length, b_length); i++)
		order = compare_elements(tree, (a->path - a->depth)[i], (b->path - b->depth)[i]);
	return order ?: COMPARE(b_length, a_length);
}

void call_tree_list_ends(const struct call_tree *tree, struct call_node_list *ret)
{
	for (uint32_t i = 0; i < tree->root.child_count; i++)
		VEC_PUSH(ret, &tree->root.children[i]);
	for (size_t visited = 0; visited < ret->count; visited++)
		for (uint32_t i = 0; i < ret->items[visited]->child_count; i++)
			VEC_PUSH(ret, &ret->items[visited]->children[i]);

	uint64_t least = MAX(absolute_threshold(tree->histogram, tree->options), 1);
	size_t kept = 0;
	VEC_FOR_EACH (node, ret)
		if ((*node)->own.period >= least)
			ret->items[kept++] = *node;
	ret->count = kept;
	if (kept)
		qsort_r(ret->items, kept, sizeof(*ret->items), compare_ends, (void *)tree);
}
