/* script: every sample as text, in perf's layout. It streams: memory grows with distinct frames, not with samples. */
#pragma once

#include "view/filter.h"

enum script_field {
	SCRIPT_COMM = 1 << 0,
	SCRIPT_PID = 1 << 1,
	SCRIPT_TID = 1 << 2,
	SCRIPT_CPU = 1 << 3,
	SCRIPT_MISC = 1 << 4,
	SCRIPT_TIME = 1 << 5,
	SCRIPT_PERIOD = 1 << 6,
	SCRIPT_EVENT = 1 << 7,
	SCRIPT_ADDR = 1 << 8,
	SCRIPT_IP = 1 << 9,
	SCRIPT_SYM = 1 << 10,
	SCRIPT_SYMOFF = 1 << 11,
	SCRIPT_DSO = 1 << 12,
	SCRIPT_DSOFF = 1 << 13,
	SCRIPT_SRCLINE = 1 << 14,
	SCRIPT_BRSTACK = 1 << 15,
	SCRIPT_BRSTACKSYM = 1 << 16,
	SCRIPT_BRSTACKOFF = 1 << 17,
	SCRIPT_CGROUP = 1 << 18,
	SCRIPT_TRACE = 1 << 19, /* a tracepoint's payload: asked for by many recipes, and empty for other events */
};

enum { SCRIPT_EVENT_TYPES = PERF_TYPE_BREAKPOINT + 2 }; /* perf's fixed types, and one for all others */

/* What -F has said, for each type of event. All zeros is the default. */
struct script_fields {
	struct script_choice {
		bool replaced; /* the default fields do not apply */
		unsigned added, removed;
	} by_type[SCRIPT_EVENT_TYPES];
};

/* "[TYPE:]FIELD,..." replaces the fields; "+FIELD" and "-FIELD" change them. */
[[nodiscard]] struct error *script_fields_parse(struct script_fields *fields, const char *text);

struct script_options {
	struct replay_options replay;
	struct names_options names; /* `lines` is worked out from the fields */
	struct filter_options filter;
	struct script_fields fields;
	struct string_list stop_symbols; /* a stack ends at any of these */
	bool hide_stacks, full_source_paths;
	bool nanoseconds, relative_time, delta_time;
	bool header, full_header;
	bool show_mmap, show_task, show_lost, show_switch, show_round, show_namespaces, show_cgroup, show_bpf;
};

/* Adds the caveats of what was printed to `caveats_ret`. */
[[nodiscard]] struct error *script_print(const struct script_options *options, struct outbuf *out,
					 struct string_list *caveats_ret);
