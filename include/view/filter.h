/* filter: which samples a view counts. Every view shares it. */
#pragma once

#include "replay/names.h"

/* Each empty list or null string lets everything through. */
struct filter_options {
	struct string_list comms, dsos, symbols, pids, tids;
	const char *cpus; /* "0,2-3" */
	const char *time; /* perf's forms: "START,STOP" in seconds, "10%/2", "0%-10%"; several may be given */
};

void filter_options_release(struct filter_options *options);

struct filter;

/* Borrows all three. */
[[nodiscard]] struct error *filter_new(const struct filter_options *options, struct replay *replay, struct names *names,
				       struct filter **ret);
void filter_free(struct filter *filter);
DEFINE_FREEP(filter);

/* By time and CPU. As in perf, what fails this is left out of the totals too. */
bool filter_accepts_moment(const struct filter *filter, const struct sample *sample);
/* By command, process and thread. */
bool filter_accepts_task(struct filter *filter, uint32_t task);
/* By the binary and symbol of a frame. */
bool filter_accepts_frame(struct filter *filter, uint32_t frame);
