/* fields: what a report's columns can hold, and which of them perf's --sort and --fields show and order by. */
#pragma once

#include "base/error.h"

enum field {
	/* Measures: sums over a row's samples. */
	FIELD_OVERHEAD,
	FIELD_SYSTEM,
	FIELD_USER,
	FIELD_CHILDREN,
	FIELD_SAMPLES,
	FIELD_PERIOD,
	/* Keys: they tell rows apart. */
	FIELD_PID, /* a thread, as in perf */
	FIELD_COMM,
	FIELD_DSO,
	FIELD_SYMBOL,
	FIELD_PARENT,
	FIELD_CPU,
	FIELD_SRCLINE,
	FIELD_SRCFILE,
	FIELD_CGROUP,
	FIELD_SYMOFF,
	FIELD_TGID,
	FIELD_TID,
	FIELD_COUNT,
};

static inline bool field_is_key(enum field field)
{
	return field >= FIELD_PID;
}

/* The other measures are percentages. */
static inline bool field_is_count(enum field field)
{
	return field == FIELD_SAMPLES || field == FIELD_PERIOD;
}

const char *field_name(enum field field);
const char *field_heading(enum field field);

/* No field stands twice. All zeros is empty. */
struct field_list {
	enum field items[FIELD_COUNT];
	unsigned count;
};

bool field_list_has(const struct field_list *list, enum field field);
void field_list_add(struct field_list *list, enum field field);

struct layout_options {
	const char *sort, *fields; /* as typed; either may be null, and a leading + adds to the default */
	const char *default_sort;
	bool by_parent; /* adds that key */
	bool show_samples, show_period, show_modes;
};

struct report_layout {
	struct field_list columns;
	struct field_list order; /* the most significant first */
	struct field_list keys; /* those of `order` that are keys */
	bool fixed_columns; /* --fields named them all */
};

[[nodiscard]] struct error *report_layout_init(struct report_layout *layout, const struct layout_options *options,
					       bool children);
