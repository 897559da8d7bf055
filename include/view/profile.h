/*
 * profile: a recording reduced to its distinct stacks and their weights, with every frame named. The report, the
 * browser, the flame graph, diff, annotate and the exports are all derived from it.
 */
#pragma once

#include "base/pool.h"
#include "view/filter.h"

struct profile_options {
	struct replay_options replay;
	struct names_options names;
	struct filter_options filter;
	bool stacks; /* otherwise an entry's stack is just its leaf */
	bool inlines_without_stacks; /* with `stacks`: keep `names.inlines` even if the recording has no stacks */
	bool merge_threads; /* the first thread of each name stands for all, unless the filter asks for some */
	bool by_cpu, by_cgroup; /* otherwise those are not told apart */
};

/* All samples that agree in everything but their weight. */
struct profile_entry {
	uint32_t event, task;
	uint32_t leaf; /* the frame of the ip, which is nearly always the stack's first */
	uint32_t stack; /* for profile_stack() */
	int32_t cpu; /* -1 when not told apart */
	bool filtered; /* by its task or its leaf: it counts towards the totals only */
	uint64_t cgroup;
	uint64_t samples, period;
};

struct profile_total {
	uint64_t samples, period;
};

struct profile {
	struct replay *replay;
	struct names *names;
	struct filter *filter;
	bool has_callers; /* otherwise each stack is just a leaf */
	VEC(struct profile_total) totals; /* one for each event; filtered entries count */
	CACHE_LINE_GAP;
	VEC(struct profile_entry) entries; /* in the order of their first samples */
	VEC(struct stack) stacks;
	struct arena arena;
};

/* Borrows `options` until the profile is freed. */
[[nodiscard]] struct error *profile_load(const struct profile_options *options, struct profile **ret);

/* A sample that it turns away counts towards the totals, and has no entry. */
typedef bool profile_sieve(void *context, const struct profile *profile, const struct replay_sample *sample);
[[nodiscard]] struct error *profile_load_sifted(const struct profile_options *options, profile_sieve *sieve,
						void *context, struct profile **ret);

void profile_free(struct profile *profile);
DEFINE_FREEP(profile);

static inline struct stack profile_stack(const struct profile *profile, const struct profile_entry *entry)
{
	return profile->stacks.items[entry->stack];
}

/* The event called `name`, or for null the first that has samples. It is an error if no sample of it is left. */
[[nodiscard]] struct error *profile_choose_event(const struct profile *profile, const char *name, uint32_t *ret);

/* The build id of a binary that has been named: the recorded one, or else its file's. It may have size 0. */
const struct build_id *profile_build_id(const struct profile *profile, uint32_t binary);

/* May the samples of these two events, from different recordings, be compared? */
bool events_measure_alike(const struct event *a, const struct event *b);

/* Is its period in nanoseconds? */
bool event_counts_time(const struct event *event);
