/* options: what `record` is asked to do, and the parsers of its options' values. Strings are borrowed. */
#pragma once

#include "base/cli.h"
#include "base/config.h"
#include "record/capture.h"

enum call_graph_mode { CALL_GRAPH_NONE, CALL_GRAPH_FP, CALL_GRAPH_DWARF, CALL_GRAPH_LBR };

struct call_graph {
	enum call_graph_mode mode;
	uint32_t stack_size; /* CALL_GRAPH_DWARF */
	uint16_t max_depth; /* 0: the kernel's limit */
};

/* "fp[,DEPTH]", "dwarf[,SIZE]", "lbr" or "none". What the text does not give stays as it was. */
[[nodiscard]] struct error *call_graph_parse(const char *text, struct call_graph *call_graph);
[[nodiscard]] struct error *call_graph_parse_stack_size(const char *text, struct call_graph *call_graph);

constexpr uint64_t FREQUENCY_MAX = UINT64_MAX;

struct sampling_options {
	VEC(const char *) events; /* each -e; none means cycles, or else cpu-clock */
	struct string_list cgroups; /* one per event, "" for none; or one for all */
	uint64_t frequency, period; /* 0 when not given */
	bool stacks; /* -g */
	struct call_graph call_graph; /* how -g takes them */
	uint64_t branch_filter; /* PERF_SAMPLE_BRANCH_* */
	struct sample_fields {
		bool address, cpu, period, raw, weight, identifier, cgroup, physical_address, data_page_size,
			code_page_size, transaction;
	} fields;
	int32_t clock_id;
	bool inherit, inherit_given;
	bool strict_frequency, no_samples, thread_counts, running_time, switch_events, namespaces, data_mappings;
	bool all_user, all_kernel, user_callchains, kernel_callchains;
};

struct target_options {
	struct string_list pids, tids;
	const char *cpus, *user;
	bool all_cpus;
};

struct record_options {
	struct sampling_options sampling;
	struct target_options target;
	struct capture_options capture;
	char **command; /* the workload; empty when there is none */
	char **command_line; /* ours, for the header */
	const char *output; /* Null: standard output if that is a pipe, otherwise "perf.data" */
	int compression_level;
	uint64_t ring_size; /* bytes per CPU; 0 chooses by the rate of samples */
	uint64_t max_size; /* 0: no limit */
	uint64_t realtime_priority;
	/* Milliseconds after the start at which sampling goes on, off, on and so on. None: it is on throughout. */
	VEC(uint64_t) switch_times;
	bool no_cache, no_id_feature; /* -N, -B */
	bool fixup_given, no_buffering, dry_run;
	bool cache_given; /* on the command line, so that it holds for an owner too */
	bool for_owner;
	const char *owner; /* Null: whoever ran sudo */
};

/* The defaults, as the configuration changes them. Release `options` even after a failure. */
[[nodiscard]] struct error *record_options_init(struct record_options *options, const struct config *config,
						const struct finder_options *finder);
void record_options_release(struct record_options *options);

/* The target of each is a struct record_options. */
cli_callback record_parse_event, record_parse_cgroups, record_parse_frequency, record_parse_period,
	record_parse_call_graph, record_parse_branch_any, record_parse_branch_filter, record_parse_clock,
	record_parse_no_inherit, record_parse_ring_size, record_parse_max_size, record_parse_compression,
	record_parse_delay, record_parse_fixup, record_parse_owner;
