#include "builtin.h"
#include "options.h"

#include "base/log.h"
#include "collect/unpack.h"
#include "view/browser.h"
#include "view/dump.h"
#include "view/header.h"
#include "view/report.h"
#include "view/stat.h"

enum colour_mode { COLOUR_ALWAYS, COLOUR_NEVER, COLOUR_AUTO };

#include <unistd.h>

struct request {
	struct report_options report;
	bool stat, dump, header, header_only, full_info;
	struct annotator_options annotation;
	bool stdio, tui;
	int colour; /* enum colour_mode */
	bool allow_pager;
};

static struct error *parse_inverted(void *target, [[maybe_unused]] const char *argument, bool negated)
{
	((struct graph_options *)target)->order = negated ? ORDER_DEFAULT : ORDER_CALLER;
	return nullptr;
}

static struct error *parse_group(void *target, [[maybe_unused]] const char *argument, bool negated)
{
	struct report_options *options = target;
	options->group = options->force_group = !negated;
	return nullptr;
}

static struct error *parse_colour(void *target, const char *argument, bool negated)
{
	static const char *const modes[] = { "always", "never", "auto", nullptr };
	return cli_choose(negated ? "never" : argument ?: "always", modes, target);
}

static void open_console(const struct request *request, struct console *console)
{
	console_open(console, request->allow_pager);
	if (request->colour != COLOUR_AUTO)
		console->colour = request->colour == COLOUR_ALWAYS;
}

static struct error *print_header(const struct request *request, struct outbuf *out)
{
	CLEANUP(reader_freep) struct reader *reader = nullptr;
	TRY(reader_open(&request->report.profile.replay.input, &reader));
	if (!request->header_only && !reader_recording(reader)->seekable)
		return error_new(ERROR_USAGE,
				 "--header with --stats or -D reads the input twice: save the pipe to a file");
	return header_print(reader, request->full_info, out);
}

/* The modes that look at records, not at samples. */
static struct error *print_records(const struct request *request)
{
	struct console console;
	open_console(request, &console);
	struct error *err = request->header || request->header_only ? print_header(request, &console.out) : nullptr;
	if (!err && !request->header_only)
		err = (request->dump ? dump_print : stat_print)(&request->report.profile.replay.input, &console.out);
	return console_close(&console, err);
}

static struct error *print_report(const struct request *request, struct report *report)
{
	const struct replay *replay = report->profile->replay;
	struct console console;
	open_console(request, &console);
	if (request->header || request->full_info)
		header_print_known(replay_recording(replay), replay_catalog(replay), request->full_info, &console.out);
	else if (!request->report.quiet)
		outbuf_string(
			&console.out,
			"# To display the perf.data header info, please use --header/--header-only options.\n#\n");
	if (report->tables.count)
		report_print(report, &console);
	return console_close(&console, nullptr);
}

static struct error *show_report(const struct request *request, struct report *report)
{
	const struct report_options *options = &request->report;
	bool suits_browser = !request->stdio && !options->hierarchy && !request->header && !options->separator;
	if (report->tables.count && (suits_browser || request->tui)) {
		CLEANUP(error_freep) struct error *err = browser_run(report, &request->annotation);
		if (!err || request->tui)
			return TAKE(err);
	}
	return print_report(request, report);
}

static struct error *run(const struct request *request)
{
	if (request->header_only || request->stat || request->dump)
		return print_records(request);
	CLEANUP(report_freep) struct report *report = nullptr;
	struct report_options options = request->report;
	/* The browser can zoom into a thread. */
	options.profile.merge_threads = !request->tui && (request->stdio || !isatty(STDOUT_FILENO));
	TRY(report_load(&options, &report));
	struct error *err = show_report(request, report);
	report_print_caveats(report);
	return err;
}

// clang-format off
#define MODE_OPTIONS(request) \
	CLI_FLAG(0, "stdio", &(request)->stdio, "print text instead of opening the browser"), \
	CLI_FLAG(0, "tui", &(request)->tui, "open the browser, or fail"), \
	CLI_CALLBACK(0, "stdio-color", &(request)->colour, CLI_UNLESS_OPTION, "when", "always, never or auto", parse_colour), \
	CLI_FLAG(0, "stats", &(request)->stat, "count the records of each type (also --stat)"), \
	CLI_FLAG(0, "header", &(request)->header, "start with where and how the recording was made"), \
	CLI_FLAG(0, "header-only", &(request)->header_only, "show only that"), \
	CLI_FLAG('I', "show-info", &(request)->full_info, "add the machine's topology to the header"), \
	CLI_FLAG('D', "dump-raw-trace", &(request)->dump, "print every record, raw and decoded")

#define ROW_OPTIONS(report) \
	CLI_STRING('s', "sort", &(report)->layout.sort, "key,...", "make rows by these keys (default: comm,dso,symbol)"), \
	CLI_STRING('F', "fields", &(report)->layout.fields, "key,...", "show these columns"), \
	CLI_FLAG('n', "show-nr-samples", &(report)->layout.show_samples, "add a column of sample counts"), \
	CLI_FLAG(0, "show-total-period", &(report)->layout.show_period, "add a column of periods"), \
	CLI_FLAG(0, "show-cpu-utilization", &(report)->layout.show_modes, "add columns for kernel and user time"), \
	CLI_FLAG('H', "hierarchy", &(report)->hierarchy, "nest the rows, a level for each key"), \
	CLI_CALLBACK(0, "group", report, CLI_NO_ARGUMENT, nullptr, "show events side by side", parse_group), \
	CLI_U64(0, "group-sort-idx", &(report)->group_sort_index, "n", "order a group's rows by its event <n>"), \
	CLI_FLAG(0, "skip-empty", &(report)->skip_empty, "leave out events without samples (the default)"), \
	CLI_CALLBACK(0, "percent-limit", report, CLI_REQUIRED, "percent", "hide rows and calls under <percent>", \
		     report_parse_percent_limit), \
	CLI_STRING(0, "symbol-filter", &(report)->symbol_filter, "text", "only rows whose symbol contains <text>"), \
	CLI_FLAG('U', "hide-unresolved", &(report)->hide_unresolved, "leave out samples and frames without a name"), \
	CLI_STRING('w', "column-widths", &(report)->widths, "width,...", "fix the columns' widths"), \
	CLI_FLAG(0, "full-source-path", &(report)->labels.full_source_path, "show source files with their directories")

#define GRAPH_OPTIONS(report) \
	CLI_FLAG(0, "children", &(report)->children, "credit callers with their callees' samples (the default)"), \
	CLI_CALLBACK('g', "call-graph", report, CLI_UNLESS_OPTION, "form", \
		     "style,threshold[,limit],order,key,value (default: graph,0.5,caller,function,percent)", \
		     report_parse_call_graph), \
	CLI_CALLBACK('G', "inverted", &(report)->graph, CLI_NO_ARGUMENT, nullptr, "start call graphs from the callers", \
		     parse_inverted), \
	CLI_STRING('p', "parent", &(report)->parent, "regex", "add the key parent: the caller that matches"), \
	CLI_FLAG('x', "exclude-other", &(report)->exclude_other, "only samples that have such a parent"), \
	CLI_STRING(0, "ignore-callees", &(report)->ignore_callees, "regex", "count callees of these functions as them")

#define FOREIGN_OPTIONS \
	CLI_IGNORED('m', "modules", CLI_NO_ARGUMENT, nullptr), \
	CLI_IGNORED(0, "demangle-kernel", CLI_NO_ARGUMENT, nullptr), \
	CLI_IGNORED(0, "addr2line", CLI_REQUIRED, "path"), \
	CLI_UNSUPPORTED('b', "branch-stack", "samples are reported by their ip; use 'perf report -b' for branches"), \
	CLI_UNSUPPORTED(0, "branch-history", "use 'perf report --branch-history'"), \
	CLI_UNSUPPORTED(0, "mem-mode", "use 'perf report --mem-mode'"), \
	CLI_UNSUPPORTED('T', "threads", "use --sort tid, or 'perf report -T' for per-thread counters"), \
	CLI_UNSUPPORTED(0, "tasks", "use 'idperf script --show-task-events'"), \
	CLI_UNSUPPORTED(0, "mmaps", "use 'idperf script --show-mmap-events'")
// clang-format on

static struct error *parse(struct request *request, int argc, char **argv)
{
	struct report_options *report = &request->report;
	struct profile_options *profile = &report->profile;
	const struct cli_option options[] = {
		INPUT_OPTIONS(&profile->replay.input),
		MODE_OPTIONS(request),
		ROW_OPTIONS(report),
		TABLE_OPTIONS(report),
		GRAPH_OPTIONS(report),
		STACK_OPTIONS(&profile->names, &profile->replay),
		FILTER_OPTIONS(&profile->filter, 'd'),
		DEMANGLE_OPTION(&profile->names),
		FINDER_OPTIONS(&profile->replay.finder),
		CLI_STRING('M', "disassembler-style", &request->annotation.disassembler_style, "style",
			   "for annotations: objdump's -M, such as intel"),
		CLI_STRING(0, "objdump", &request->annotation.objdump, "path",
			   "for annotations: the disassembler to run"),
		FOREIGN_OPTIONS,
		CLI_END,
	};
	char **operands;
	TRY(cli_parse(&(struct cli_command){ "idperf report [<options>] [<symbol>]", options, 1 }, argc, argv,
		      &operands));
	TRY(check_symbol_operand(operands[0]));
	if (operands[0])
		report->symbol_filter = operands[0];
	request->annotation.demangle = profile->names.demangle;
	report->labels.verbose = log_level() >= LOG_VERBOSE;
	return nullptr;
}

static struct error *configure(struct request *request, const struct config *config)
{
	bool browser = true;
	TRY(config_get_bool(config, "tui.report", &browser));
	request->stdio = !browser;
	TRY(annotator_options_configure(&request->annotation, config));
	return report_options_configure(&request->report, config);
}

int cmd_report(int argc, char **argv, const struct context *context)
{
	struct request request = { .colour = COLOUR_AUTO, .allow_pager = context->allow_pager };
	report_options_init(&request.report);
	request.report.profile.replay.finder = context->finder;
	struct error *err = configure(&request, context->config);
	if (!err)
		err = parse(&request, argc, argv);
	if (!err)
		err = archive_open_input(&request.report.profile.replay.input, &request.report.profile.replay.finder);
	if (!err)
		err = run(&request);
	filter_options_release(&request.report.profile.filter);
	return cli_exit_status(err);
}
