#include "builtin.h"

#include "base/console.h"
#include "record/list.h"

int cmd_list(int argc, char **argv, const struct context *context)
{
	struct list_options options = {};
	const struct cli_option table[] = {
		CLI_FLAG(0, "raw-dump", &options.names_only, "print only the names"),
		CLI_IGNORED('d', "desc", CLI_NO_ARGUMENT, nullptr),
		CLI_IGNORED('v', "long-desc", CLI_NO_ARGUMENT, nullptr),
		CLI_END,
	};
	const struct cli_command command = { "idperf list [<options>] [hw|sw|cache|pmu|<pattern>]...", table, argc };
	struct error *err = cli_parse(&command, argc, argv, &options.filters);
	if (err)
		return cli_exit_status(err);
	struct console console;
	console_open(&console, context->allow_pager);
	return cli_exit_status(console_close(&console, list_events(&options, &console.out)));
}
