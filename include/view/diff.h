/*
 * diff: recordings side by side, the first being the baseline. Rows are matched by their names, so each recording may
 * be of another build; an address without a name matches only within one build.
 */
#pragma once

#include "view/report.h"

enum diff_method { DIFF_DELTA, DIFF_DELTA_ABS, DIFF_RATIO, DIFF_WEIGHTED };

struct diff_options {
	struct report_options report; /* for every recording */
	enum diff_method method;
	uint64_t weights[2]; /* DIFF_WEIGHTED: of the baseline's period and of the other's */
	uint64_t order; /* the recording whose column orders the rows; 0 for the baseline */
	bool baseline_only, show_period;
};

void diff_options_init(struct diff_options *options);
/* Applies diff.compute and diff.order. */
[[nodiscard]] struct error *diff_options_configure(struct diff_options *options, const struct config *config);

/* Its target is a struct diff_options. It fits cli_callback. */
struct error *diff_parse_method(void *target, const char *argument, bool negated);

/* Reads two or more recordings, several at a time, and prints a table for each event of the first. */
[[nodiscard]] struct error *diff_run(const struct diff_options *options, const char *const *paths, size_t count,
				     bool allow_pager);
