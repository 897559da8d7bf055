#include "tree.h"

enum {
	NODE_BUDGET = 250000, /* keeps a page to a few megabytes */
	WIDTH_CLASSES = 64,
	MEMBERS_AHEAD = 24,
};

struct member {
	struct path path;
	uint32_t index;
	uint32_t next_label; /* while its group is being split; NO_INDEX where the path ends */
	uint64_t samples;
};

/* The paths through one node. */
struct group {
	uint32_t node, depth;
	uint32_t first, count; /* in `members` */
	uint64_t samples;
};

struct builder {
	struct flame_tree *tree;
	struct member *members, *spare;
	uint32_t *child_of_label; /* plus one, while a group is being split */
	VEC(struct group) children;
	VEC(struct group) waiting[WIDTH_CLASSES]; /* by the logarithm of their samples */
};

static uint32_t add_node(struct flame_tree *tree, uint32_t parent, uint32_t label)
{
	VEC_PUSH(&tree->nodes, { parent, label });
	return (uint32_t)tree->nodes.count - 1;
}

static struct group *child_for(struct builder *builder, const struct group *parent, uint32_t label)
{
	if (!builder->child_of_label[label]) {
		VEC_PUSH(&builder->children,
			 { .node = add_node(builder->tree, parent->node, label), .depth = parent->depth + 1 });
		builder->child_of_label[label] = (uint32_t)builder->children.count;
	}
	return &builder->children.items[builder->child_of_label[label] - 1];
}

static void forget_children(struct builder *builder)
{
	VEC_FOR_EACH (child, &builder->children)
		builder->child_of_label[builder->tree->nodes.items[child->node].label] = 0;
	builder->children.count = 0;
}

/* Gives the node its children, and sorts its paths among them. */
static void split(struct builder *builder, const struct group *group)
{
	struct member *members = builder->members + group->first;
	for (uint32_t i = 0; i < MIN(group->count, MEMBERS_AHEAD); i++)
		prefetch(members[i].path.labels + group->depth);
	for (struct member *member = members; member < members + group->count; member++) {
		if (members + group->count - member > MEMBERS_AHEAD)
			prefetch(member[MEMBERS_AHEAD].path.labels + group->depth);
		member->next_label = member->path.length > group->depth ? member->path.labels[group->depth] : NO_INDEX;
		if (member->next_label == NO_INDEX) {
			builder->tree->node_of_path[member->index] = group->node;
			continue;
		}
		struct group *child = child_for(builder, group, member->next_label);
		child->count++;
		child->samples += member->samples;
	}
	uint32_t first = group->first;
	VEC_FOR_EACH (child, &builder->children) {
		child->first = first;
		first += child->count;
		VEC_PUSH(&builder->waiting[WIDTH_CLASSES - 1 - __builtin_clzll(child->samples)], *child);
	}
	if (builder->children.count != 1 || first != group->first + group->count) {
		memcpy(builder->spare, members, group->count * sizeof(*members));
		for (const struct member *member = builder->spare; member < builder->spare + group->count; member++)
			if (member->next_label != NO_INDEX)
				builder->members[child_for(builder, group, member->next_label)->first++] = *member;
	}
	forget_children(builder);
}

/* Hangs each path's leaf below the node, by way of `merged_label` where frames are left out. */
static void merge(struct builder *builder, const struct group *group, uint32_t merged_label)
{
	struct flame_tree *tree = builder->tree;
	struct group merged = { .node = NO_INDEX };
	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t i = 0; i < group->count; i++) {
			const struct member *member = &builder->members[group->first + i];
			uint32_t left = member->path.length - group->depth;
			if ((left > 1) != pass)
				continue;
			if (left > 1 && merged.node == NO_INDEX)
				merged.node = add_node(tree, group->node, merged_label);
			merged.samples += left > 1 ? member->samples : 0;
			tree->node_of_path[member->index] =
				left ? child_for(builder, left > 1 ? &merged : group,
						 member->path.labels[member->path.length - 1])
						->node :
				       group->node;
		}
		forget_children(builder);
	}
	tree->merged_samples += merged.samples;
	tree->widest_merged = MAX(tree->widest_merged, merged.samples);
}

static void build(struct flame_tree *tree)
{
	uint32_t merged_label = paths_plain_label(&tree->paths, "[merged frames]", LABEL_MERGED);
	uint32_t count = paths_count(&tree->paths);
	struct builder builder = {
		.tree = tree,
		.members = xreallocarray(nullptr, count, sizeof(struct member)),
		.spare = xreallocarray(nullptr, count, sizeof(struct member)),
		.child_of_label = xcalloc(tree->paths.labels.count, sizeof(uint32_t)),
	};
	for (uint32_t index = 0; index < count; index++)
		builder.members[index] = (struct member){ .path = paths_get(&tree->paths, index), .index = index };
	VEC_FOR_EACH (weight, &tree->paths.weights) {
		builder.members[weight->path].samples += weight->entry->samples;
		tree->samples += weight->entry->samples;
	}
	tree->node_of_path = xcalloc(count, sizeof(*tree->node_of_path));

	split(&builder, &(struct group){ .node = add_node(tree, 0, 0), .count = count });
	/* A child is never wider than its parent, so a class that has been emptied stays empty. */
	for (size_t width = WIDTH_CLASSES; width-- > 0;) {
		while (builder.waiting[width].count) {
			struct group group = builder.waiting[width].items[--builder.waiting[width].count];
			if (tree->nodes.count < NODE_BUDGET)
				split(&builder, &group);
			else
				merge(&builder, &group, merged_label);
		}
		VEC_RELEASE(&builder.waiting[width]);
	}
	free(builder.members);
	free(builder.spare);
	free(builder.child_of_label);
	VEC_RELEASE(&builder.children);
}

/* Returns the baseline's event that matches the graph's, or NO_INDEX. */
static uint32_t match_events(struct flame_tree *tree, const struct flamegraph *graph)
{
	const struct event_list *ours = &replay_recording(graph->profile->replay)->events;
	const struct event_list *theirs = &replay_recording(graph->baseline->replay)->events;
	uint32_t shown = NO_INDEX;
	tree->event_of_baseline = xcalloc(theirs->count, sizeof(*tree->event_of_baseline));
	for (uint32_t old = 0; old < theirs->count; old++) {
		uint32_t *match = &tree->event_of_baseline[old];
		*match = NO_INDEX;
		for (uint32_t index = 0; index < ours->count; index++)
			if (events_measure_alike(&theirs->items[old], &ours->items[index]) &&
			    (*match == NO_INDEX || index == old))
				*match = index;
		if (*match == graph->event && graph->baseline->totals.items[old].samples)
			shown = old;
	}
	return shown;
}

struct error *flame_tree_init(struct flame_tree *tree, const struct flamegraph *graph, bool all_events)
{
	/* Two builds share no addresses, and need not even share the program's name. */
	*tree = (struct flame_tree){ .paths = { .by_name = graph->baseline != nullptr,
						.from_command = !graph->baseline,
						.joins_unnamed = true,
						.from_leaf = graph->inverted && !all_events } };
	paths_add(&tree->paths, graph->profile, all_events ? NO_INDEX : graph->event);
	if (graph->baseline) {
		uint32_t event = match_events(tree, graph);
		if (event == NO_INDEX)
			return error_new(ERROR_NOT_FOUND, "'%s' has no samples of '%s' to compare with",
					 replay_recording(graph->baseline->replay)->name,
					 replay_recording(graph->profile->replay)->events.items[graph->event].name);
		paths_add(&tree->paths, graph->baseline, all_events ? NO_INDEX : event);
	}
	build(tree);
	return nullptr;
}

void flame_tree_release(struct flame_tree *tree)
{
	paths_release(&tree->paths);
	VEC_RELEASE(&tree->nodes);
	free(tree->node_of_path);
	free(tree->event_of_baseline);
}
