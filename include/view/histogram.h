/*
 * histogram: a profile's samples summed into rows by some keys, for one event or one group of events. A row is a
 * context (who ran) and a spot (where). Stacks are kept as traces: paths of spots, each with its weight and its own
 * row.
 */
#pragma once

#include "view/fields.h"
#include "view/profile.h"
#include "view/spots.h"

#include <regex.h>

struct histogram_options {
	struct field_list keys;
	bool children; /* every place in a stack has a row */
	unsigned node_detail; /* enum spot_detail, for call graphs; 0 when there will be none */
	bool callers_first; /* the order of paths */
	bool hide_unresolved;
	bool relative; /* filtered samples are left out of the totals too */
	const regex_t *parent; /* for FIELD_PARENT; or null */
	bool only_with_parent;
	const regex_t *ignore_callees; /* or null */
	bool one_thread;
	int32_t tid; /* of that thread */
};

/* Events that are shown side by side. The first is the leader: only its stacks make call graphs. */
struct event_set {
	const uint32_t *items;
	uint32_t count;
};

/* What is not a key is zero. Strings are safe to print. */
struct row_context {
	const char *comm, *cgroup, *parent;
	const char *thread_name, *process_name; /* their last ones */
	int32_t pid, tid, cpu;
};

struct row {
	uint32_t context, spot;
	uint32_t task; /* of its first sample */
	uint32_t depth; /* of its longest call chain */
};

struct row_weight {
	uint64_t samples, period;
	uint64_t kernel_period, user_period;
	uint64_t children; /* the period of every sample whose stack passes through the row, once each */
};

struct trace {
	struct profile_total weight;
	size_t path; /* where it starts in `paths` */
	uint32_t length;
	uint32_t row, member;
};

struct histogram {
	const struct profile *profile;
	struct histogram_options options;
	struct event_set events;
	struct profile_total *totals; /* one for each of `events` */
	struct spots spots;
	VEC(struct row_context) contexts;
	VEC(struct row) rows;
	VEC(struct row_weight) weights;
	VEC(struct trace) traces;
	VEC(uint32_t) paths;
	struct row_index *index;
};

/* Borrows the profile, the events and the regular expressions. */
struct histogram *histogram_new(const struct profile *profile, const struct histogram_options *options,
				struct event_set events);
void histogram_free(struct histogram *histogram);
DEFINE_FREEP(histogram);

/* A row's weights, one for each of `events`. */
static inline struct row_weight *histogram_weights(const struct histogram *histogram, uint32_t row)
{
	return &histogram->weights.items[(size_t)row * histogram->events.count];
}

static inline const struct spot *histogram_spot(const struct histogram *histogram, uint32_t row)
{
	return &histogram->spots.items.items[histogram->rows.items[row].spot];
}

static inline const struct row_context *histogram_context(const struct histogram *histogram, uint32_t row)
{
	return &histogram->contexts.items[histogram->rows.items[row].context];
}

/* The period that a row's call graph divides up: with children if they are counted. */
static inline uint64_t histogram_graph_period(const struct histogram *histogram, uint32_t row)
{
	const struct row_weight *weight = histogram_weights(histogram, row);
	return histogram->options.children ? weight->children : weight->period;
}

/* The row of `coarse` that holds a row of `fine`, which differs from it only in having more keys. */
uint32_t histogram_enclosing_row(struct histogram *coarse, const struct histogram *fine, uint32_t row);

/* The part of a trace's path, from `start` on, that belongs in a row's call graph. */
struct chain_reference {
	uint32_t trace, start;
};

struct chain_list {
	struct chain_reference *items;
	size_t count, capacity;
};

/* Fills lists[i], which starts empty, with the call chains of rows[i], in one pass over the traces. */
void histogram_find_chains(struct histogram *histogram, const uint32_t *rows, size_t count, struct chain_list *lists);
