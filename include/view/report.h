/*
 * report: a profile with the settings that shape its tables. view/report_table.h makes the tables; the text report,
 * the terminal browser and diff each draw them.
 */
#pragma once

#include "base/config.h"
#include "base/console.h"
#include "view/labels.h"

struct report_options {
	struct profile_options profile; /* what to load for the keys and graphs is filled in for the caller */
	struct layout_options layout;
	struct graph_options graph;
	struct label_options labels;
	bool children; /* where there are stacks */
	bool group; /* events that were recorded as a group share a table... */
	bool force_group; /* ...and without any groups, all events do */
	uint64_t group_sort_index;
	bool skip_empty; /* leaves out events without samples */
	bool hierarchy, hide_unresolved, exclude_other;
	bool relative; /* percentages of what passes the filters */
	double percent_limit;
	const char *parent, *ignore_callees; /* regular expressions, or null */
	const char *symbol_filter; /* a part of the symbols to show, or null */
	const char *separator, *widths; /* -t and -w, or null */
	bool quiet; /* rows only */
};

/* perf's defaults. */
void report_options_init(struct report_options *options);
/* Applies the report.*, call-graph.* and hist.* keys. Strings are borrowed from `config`. */
[[nodiscard]] struct error *report_options_configure(struct report_options *options, const struct config *config);

/* Their target is a struct report_options. They fit cli_callback. */
struct error *report_parse_call_graph(void *target, const char *argument, bool negated);
struct error *report_parse_percent_limit(void *target, const char *argument, bool negated);
struct error *report_parse_percentage(void *target, const char *argument, bool negated);

struct report {
	struct report_options options; /* with every default settled */
	struct profile *profile;
	struct report_layout layout;
	struct histogram_options histogram;
	VEC(struct event_set) tables; /* none when there are no samples */
	VEC(uint32_t) events;
	VEC(uint64_t) fixed_widths; /* by column; 0 to fit */
	regex_t parent, ignore_callees;
};

/* Checks the options and reads the recording. What `options` points to is borrowed. */
[[nodiscard]] struct error *report_load(const struct report_options *options, struct report **ret);
void report_free(struct report *report);
DEFINE_FREEP(report);

static inline const struct event *report_event(const struct report *report, uint32_t event)
{
	return &replay_recording(report->profile->replay)->events.items[event];
}

/* Writes every table, as `perf report --stdio` does after its first two lines. */
void report_print(struct report *report, struct console *console);

/* Tells on standard error what a reader must know, such as that there are no samples. */
void report_print_caveats(const struct report *report);
