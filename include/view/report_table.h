/* report_table: one table of a report: the rows to show, in order, and its columns with their widths and cells. */
#pragma once

#include "view/report.h"

/* Narrows a table. All zeros narrows nothing. */
struct table_scope {
	const struct field_list *keys; /* instead of the report's */
	bool without_graphs;
	bool inverted; /* call graphs run the other way */
	bool unordered; /* leaves `order` empty */
	bool one_thread;
	int32_t tid;
};

/* Which rows to show of those over the percent limit. */
struct row_filter {
	uint32_t binary; /* or NO_INDEX */
	const char *symbol_part; /* or null */
};

struct report_table {
	const struct report *report;
	struct histogram *histogram;
	struct labels *labels;
	VEC(uint32_t) order;
	struct field_list columns; /* less those that a filter has made all alike */
	size_t widths[FIELD_COUNT];
};

/* Borrows the report. It shows the rows that the report's options select. */
struct report_table *report_table_new(const struct report *report, struct event_set events,
				      const struct table_scope *scope);
void report_table_free(struct report_table *table);
DEFINE_FREEP(report_table);

/* Selects and orders the rows anew. */
void report_table_select(struct report_table *table, const struct row_filter *filter);

/* The one name that a filter lets into this column, or null. */
const char *report_sole_value(const struct report *report, enum field key);

const char *report_table_heading(const struct report_table *table, enum field field);

/* "Samples: 1K of event 'cycles'" */
void report_table_write_title(const struct report_table *table, struct outbuf *out);
/* Over all of the table's events. */
struct profile_total report_table_total(const struct report_table *table);

/* The share of one of the table's events that a measure such as FIELD_OVERHEAD gives a row, in percent. */
double report_table_percent(const struct report_table *table, uint32_t row, enum field measure, uint32_t member);

/* Appends a measure for each of the table's events, as perf lays them out. Returns the width that it takes. */
size_t report_table_write_measure(const struct report_table *table, uint32_t row, enum field measure, bool colour,
				  struct outbuf *out);

enum heat { HEAT_NONE, HEAT_WARM, HEAT_HOT };

/* perf shows the warm in green and the hot in red. */
enum heat heat_of_percent(double percent);

void write_heated(struct outbuf *out, const char *text, enum heat heat);

size_t percent_length(double percent);

/* "12.34%", right-aligned in `width` columns. Returns the width that it takes. */
size_t write_percent(struct outbuf *out, double percent, size_t width, bool colour);

/* A call graph's figure for a weight, in the form that the options ask for. */
void write_graph_value(struct outbuf *out, const struct graph_options *options, struct profile_total weight,
		       uint64_t whole, bool colour);
