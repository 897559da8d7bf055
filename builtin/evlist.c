#include "view/evlist.h"

#include "base/console.h"
#include "builtin.h"
#include "collect/unpack.h"
#include "options.h"

static struct error *run(int argc, char **argv, const struct context *context)
{
	struct evlist_options options = {};
	const struct cli_option table[] = {
		INPUT_OPTIONS(&options.input),
		CLI_FLAG('v', "verbose", &options.attrs, "show every field of each event's attr that is in use"),
		CLI_FLAG('F', "freq", &options.frequency, "show each event's sampling frequency or period"),
		CLI_FLAG('g', "group", &options.groups, "show each group on one line"),
		CLI_UNSUPPORTED(0, "trace-fields", "use perf for tracepoints"),
		CLI_END,
	};
	TRY(cli_parse(&(struct cli_command){ "idperf evlist [options]", table, 0 }, argc, argv, nullptr));
	TRY(archive_open_input(&options.input, nullptr));
	struct console console;
	console_open(&console, context->allow_pager);
	return console_close(&console, evlist_print(&options, &console.out));
}

int cmd_evlist(int argc, char **argv, const struct context *context)
{
	return cli_exit_status(run(argc, argv, context));
}
