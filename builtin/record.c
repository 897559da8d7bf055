#include "builtin.h"
#include "options.h"

#include "record/record.h"

#define USAGE \
	"idperf record [<options>] [--] <command> [<argument>...]\n" \
	"idperf record [<options>] {-p <pid> | -t <tid> | -a | -C <cpus>} [[--] <command>...]"

// clang-format off

#define VALUE(s, l, name, help, parser) CLI_CALLBACK(s, l, options, CLI_REQUIRED, name, help, parser)

#define TARGET_OPTIONS(target) \
	CLI_LIST('p', "pid", &(target)->pids, "pid,...", "record these running processes"), \
	CLI_LIST('t', "tid", &(target)->tids, "tid,...", "record these running threads"), \
	CLI_STRING('u', "uid", &(target)->user, "user", "record the processes that <user> is running"), \
	CLI_FLAG('a', "all-cpus", &(target)->all_cpus, "record everything on every CPU"), \
	CLI_STRING('C', "cpu", &(target)->cpus, "list", "record everything on these CPUs, such as 0,2-3"), \
	VALUE('G', "cgroup", "name,...", "record only this cgroup, or one for each event", record_parse_cgroups), \
	CLI_CALLBACK('i', "no-inherit", options, CLI_NO_ARGUMENT, nullptr, "do not follow new threads and processes", \
		     record_parse_no_inherit), \
	CLI_CALLBACK(0, "per-thread", options, CLI_NO_ARGUMENT, nullptr, "the same as --no-inherit", \
		     record_parse_no_inherit), \
	VALUE('D', "delay", "ms", "start sampling after <ms>, or sample in spans such as 10-20,50-90", record_parse_delay)

#define FIELD_OPTIONS(fields) \
	CLI_FLAG(0, "sample-cpu", &(fields)->cpu, "record each sample's CPU"), \
	CLI_FLAG('d', "data", &(fields)->address, "record each sample's data address, and data mappings"), \
	CLI_FLAG('P', "period", &(fields)->period, "record each sample's period, even a fixed one"), \
	CLI_FLAG('R', "raw-samples", &(fields)->raw, "record each sample's raw data"), \
	CLI_FLAG('W', "weight", &(fields)->weight, "record each sample's weight"), \
	CLI_FLAG(0, "all-cgroups", &(fields)->cgroup, "record each sample's cgroup"), \
	CLI_FLAG(0, "phys-data", &(fields)->physical_address, "record each sample's physical data address"), \
	CLI_FLAG(0, "data-page-size", &(fields)->data_page_size, "record the page size at each sample's data"), \
	CLI_FLAG(0, "code-page-size", &(fields)->code_page_size, "record the page size at each sample's code"), \
	CLI_FLAG(0, "transaction", &(fields)->transaction, "record each sample's transaction flags"), \
	CLI_FLAG(0, "sample-identifier", &(fields)->identifier, "record each sample's event id, in a fixed place")

#define SAMPLING_OPTIONS(sampling) \
	VALUE('e', "event", "event,...", "sample these events (default: cycles, or else cpu-clock)", record_parse_event), \
	VALUE('F', "freq", "hz|max", "take <hz> samples a second (default: 4000)", record_parse_frequency), \
	VALUE('c', "count", "n", "take a sample every <n> events", record_parse_period), \
	CLI_FLAG(0, "strict-freq", &(sampling)->strict_frequency, "fail if the frequency is over the kernel's limit"), \
	CLI_FLAG('g', nullptr, &(sampling)->stacks, "record call stacks"), \
	VALUE(0, "call-graph", "mode", "record call stacks by fp[,<depth>], dwarf[,<size>] or lbr", \
	      record_parse_call_graph), \
	CLI_FLAG(0, "user-callchains", &(sampling)->user_callchains, "keep only the user part of stacks"), \
	CLI_FLAG(0, "kernel-callchains", &(sampling)->kernel_callchains, "keep only the kernel part of stacks"), \
	CLI_FLAG(0, "all-user", &(sampling)->all_user, "sample only user space"), \
	CLI_FLAG(0, "all-kernel", &(sampling)->all_kernel, "sample only the kernel"), \
	CLI_CALLBACK('b', "branch-any", options, CLI_NO_ARGUMENT, nullptr, "record the last branches taken", \
		     record_parse_branch_any), \
	VALUE('j', "branch-filter", "kind,...", "record the last branches of these kinds", record_parse_branch_filter), \
	VALUE('k', "clockid", "clock", "take times from <clock> (default: monotonic)", record_parse_clock), \
	CLI_FLAG('n', "no-samples", &(sampling)->no_samples, "take no samples"), \
	CLI_FLAG('s', "stat", &(sampling)->thread_counts, "record each thread's counts when it exits"), \
	CLI_FLAG(0, "running-time", &(sampling)->running_time, "add enabled and running times to counts"), \
	CLI_FLAG(0, "switch-events", &(sampling)->switch_events, "record context switches"), \
	CLI_FLAG(0, "namespaces", &(sampling)->namespaces, "record each task's namespaces"), \
	CLI_FLAG(0, "data-mmap", &(sampling)->data_mappings, "record mappings of data too"), \
	FIELD_OPTIONS(&(sampling)->fields)

#define BUILD_ID_OPTIONS(capture) \
	CLI_FLAG('N', "no-buildid-cache", &options->no_cache, "leave the cache alone"), \
	CLI_FLAG('B', "no-buildid", &options->no_id_feature, "list no build ids in the header; implies -N"), \
	CLI_FLAG(0, "buildid-all", &(capture)->keep_all, "keep every mapped binary, not only those with samples"), \
	CLI_FLAG(0, "buildid-mmap", &(capture)->ids_in_mmap, "put build ids in the mapping records (the default)"), \
	VALUE(0, "fixup-buildids", "live|end|off", "when to supply ids that the kernel failed to read (default: live)", \
	      record_parse_fixup), \
	CLI_STRING(0, "vmlinux", &(capture)->finder.vmlinux, "file", "cache this kernel image if its build id matches"), \
	DEBUGINFOD_OPTION(&(capture)->finder)

#define PERF_OPTIONS \
	CLI_IGNORED(0, "no-bpf-event", CLI_NO_ARGUMENT, nullptr), \
	CLI_IGNORED('T', "timestamp", CLI_NO_ARGUMENT, nullptr), \
	CLI_IGNORED(0, "timestamp-boundary", CLI_NO_ARGUMENT, nullptr), \
	CLI_IGNORED(0, "aio", CLI_ATTACHED, "n"), \
	CLI_IGNORED(0, "affinity", CLI_REQUIRED, "mode"), \
	CLI_IGNORED(0, "mmap-flush", CLI_REQUIRED, "size"), \
	CLI_IGNORED(0, "proc-map-timeout", CLI_REQUIRED, "ms"), \
	CLI_IGNORED(0, "num-thread-synthesize", CLI_REQUIRED, "n"), \
	CLI_UNSUPPORTED(0, "threads", "one thread drains the rings; if it loses samples, raise -m"), \
	CLI_UNSUPPORTED(0, "control", "-D starts and stops sampling at set times"), \
	CLI_UNSUPPORTED(0, "switch-output", "--max-size limits a recording"), \
	CLI_UNSUPPORTED(0, "overwrite", "use perf for a flight recorder"), \
	CLI_UNSUPPORTED(0, "kcore", "a matching vmlinux is cached instead; --vmlinux names one"), \
	CLI_UNSUPPORTED(0, "filter", "use perf for tracepoints and filters"), \
	CLI_UNSUPPORTED(0, "off-cpu", "--switch-events, or -e context-switches -c 1 -g, shows where tasks block"), \
	CLI_UNSUPPORTED(0, "timestamp-filename", "name the file with -o"), \
	CLI_UNSUPPORTED(0, "user-regs", "--call-graph dwarf records the registers that unwinding needs")

// clang-format on

static struct error *parse_options(int argc, char **argv, struct record_options *options)
{
	const struct cli_option table[] = {
		TARGET_OPTIONS(&options->target),
		SAMPLING_OPTIONS(&options->sampling),
		CLI_STRING('o', "output", &options->output, "file",
			   "write to <file>, or standard output for - (default: perf.data)"),
		CLI_CALLBACK('z', "compression-level", options, CLI_ATTACHED, "n",
			     "compress with zstd (default level: 1)", record_parse_compression),
		VALUE(0, "max-size", "size", "stop once the recording has this size", record_parse_max_size),
		CLI_CALLBACK(0, "owner", options, CLI_ATTACHED, "user",
			     "give the recording and its cache entries to <user> (default: who ran sudo)",
			     record_parse_owner),
		BUILD_ID_OPTIONS(&options->capture),
		VALUE('m', "mmap-pages", "pages|size", "the size of each CPU's ring", record_parse_ring_size),
		CLI_FLAG(0, "no-buffering", &options->no_buffering, "write each sample at once"),
		CLI_U64('r', "realtime", &options->realtime_priority, "priority",
			"drain the rings at this SCHED_FIFO priority"),
		CLI_FLAG(0, "dry-run", &options->dry_run, "check that the events can be opened, and record nothing"),
		CLI_QUIET(nullptr, "print only warnings and errors"),
		CLI_VERBOSE("say more; -vv shows each event's attr"),
		PERF_OPTIONS,
		CLI_END,
	};
	return cli_parse(&(struct cli_command){ USAGE, table, -1 }, argc, argv, &options->command);
}

int cmd_record(int argc, char **argv, const struct context *context)
{
	struct record_options options;
	struct record_ending ending = {};
	struct error *err = record_options_init(&options, context->config, &context->finder);
	options.command_line = context->command_line;
	options.cache_given = context->cache_given;
	if (!err)
		err = parse_options(argc, argv, &options);
	if (!err)
		err = record_run(&options, &ending);
	record_options_release(&options);
	return err ? cli_exit_status(err) : record_end(ending);
}
