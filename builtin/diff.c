#include "builtin.h"
#include "options.h"

#include "view/diff.h"

enum { MAX_RECORDINGS = 64 };

static struct error *run(struct diff_options *diff, int argc, char **argv, const struct context *context)
{
	struct report_options *report = &diff->report;
	struct profile_options *profile = &report->profile;
	const struct cli_option options[] = {
		CLI_CALLBACK('c', "compute", diff, CLI_REQUIRED, "method",
			     "delta, delta-abs (the default), ratio or wdiff:W1,W2", diff_parse_method),
		CLI_FLAG('b', "baseline-only", &diff->baseline_only, "only rows that the baseline and another have"),
		CLI_FLAG('p', "period", &diff->show_period, "add columns of periods"),
		CLI_U64('o', "order", &diff->order, "n", "order by recording <n>; 0 is the baseline (default: 1)"),
		CLI_STRING('s', "sort", &report->layout.sort, "key,...",
			   "match rows by these keys (default: dso,symbol)"),
		FORCE_OPTION(&profile->replay.input),
		TABLE_OPTIONS(report),
		LETTERED_FILTER_OPTIONS(&profile->filter, 'C', 'd', 0),
		DEMANGLE_OPTION(&profile->names),
		FINDER_OPTIONS(&profile->replay.finder),
		CLI_IGNORED('m', "modules", CLI_NO_ARGUMENT, nullptr),
		CLI_UNSUPPORTED('F', "formula", "-p shows the periods that the figures come from"),
		CLI_END,
	};
	const struct cli_command command = { "idperf diff [<options>] [<old> [<new>...]]", options, MAX_RECORDINGS };
	char **operands;
	TRY(diff_options_configure(diff, context->config));
	TRY(cli_parse(&command, argc, argv, &operands));

	size_t count = 0;
	while (operands[count])
		count++;
	if (count >= 2)
		return diff_run(diff, (const char *const *)operands, count, context->allow_pager);
	/* As in perf, a single name is the newer recording. */
	const char *paths[] = { "perf.data.old", count ? operands[0] : "perf.data" };
	return diff_run(diff, paths, ARRAY_SIZE(paths), context->allow_pager);
}

int cmd_diff(int argc, char **argv, const struct context *context)
{
	struct diff_options options;
	diff_options_init(&options);
	options.report.profile.replay.finder = context->finder;
	struct error *err = run(&options, argc, argv, context);
	filter_options_release(&options.report.profile.filter);
	return cli_exit_status(err);
}
