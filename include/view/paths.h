/*
 * paths: profiles as weighted call paths, each a sequence of labels from the root to the leaf. Stacks that differ
 * only in their addresses are one path. Flame graphs and folded stacks are made of these. All zeros is empty.
 */
#pragma once

#include "base/table.h"
#include "view/profile.h"

enum label_kind { LABEL_USER, LABEL_KERNEL, LABEL_INLINED, LABEL_JIT, LABEL_UNNAMED, LABEL_COMMAND, LABEL_MERGED };

/* Strings are safe to print, and last as long as the paths and their profiles. */
struct label {
	const char *name; /* "[libc.so.6]" for what has no name there */
	enum label_kind kind;
	const struct profile *profile; /* the first that had it; null unless it is code */
	uint32_t binary;
	struct place hottest_place;
	uint64_t hottest_samples;
};

struct path {
	const uint32_t *labels;
	uint32_t length;
};

/* One for each entry of a profile. */
struct path_weight {
	uint32_t path;
	uint32_t side; /* the profile's number, in the order they were added */
	const struct profile_entry *entry;
};

struct paths {
	/* Set before adding. */
	bool by_name; /* functions of one name are one label, whatever their binaries */
	bool from_command; /* each path starts with its thread's name */
	bool joins_unnamed; /* a run of unnamed frames in one binary is one frame */
	bool from_leaf; /* each path is turned round */

	VEC(struct label) labels;
	VEC(struct path_weight) weights;
	struct string_pool sequences, label_keys;
	uint32_t side_count;
};

/* Adds the unfiltered entries of one event, or of all for NO_INDEX. */
void paths_add(struct paths *paths, const struct profile *profile, uint32_t event);

/* The label that is not code and has this name. */
uint32_t paths_plain_label(struct paths *paths, const char *name, enum label_kind kind);

static inline uint32_t paths_count(const struct paths *paths)
{
	return (uint32_t)paths->sequences.strings.count;
}

static inline struct path paths_get(const struct paths *paths, uint32_t path)
{
	const struct pooled_string *sequence = &paths->sequences.strings.items[path];
	return (struct path){ (const void *)sequence->text, (uint32_t)(sequence->length / sizeof(uint32_t)) };
}

void paths_release(struct paths *paths);
