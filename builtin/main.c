#include "builtin.h"

#include "base/console.h"
#include "base/log.h"
#include "base/signals.h"
#include "cache/directory.h"

struct command {
	const char *name;
	builtin_command *run;
	const char *summary;
};

static builtin_command cmd_help, cmd_version;

static const struct command commands[] = {
	{ "record", cmd_record, "profile a command or running processes into perf.data" },
	{ "report", cmd_report, "show where the samples fell" },
	{ "script", cmd_script, "print every sample" },
	{ "annotate", cmd_annotate, "show a function's instructions and source with their samples" },
	{ "flamegraph", cmd_flamegraph, "draw a flame graph as one HTML or SVG file" },
	{ "diff", cmd_diff, "compare recordings, function by function" },
	{ "export", cmd_export, "write folded stacks or a pprof profile" },
	{ "inject", cmd_inject, "copy a recording, adding build ids" },
	{ "archive", cmd_archive, "pack a recording's binaries for another machine" },
	{ "buildid-cache", cmd_buildid_cache, "manage the cache of binaries" },
	{ "buildid-list", cmd_buildid_list, "list a recording's binaries and their build ids" },
	{ "evlist", cmd_evlist, "list a recording's events" },
	{ "list", cmd_list, "list the events that this machine offers" },
	{ "help", cmd_help, "show a command's options" },
	{ "version", cmd_version, "show idperf's version" },
};

static const char *const perf_only_commands[] = {
	"bench", "c2c",	 "check", "config", "daemon", "data", "ftrace", "iostat",    "kallsyms", "kmem",  "kvm",
	"kwork", "lock", "mem",	  "probe",  "sched",  "stat", "test",	"timechart", "top",	 "trace",
};

static struct error *refuse_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(perf_only_commands); i++)
		if (text_equal(name, perf_only_commands[i]))
			return error_new(ERROR_UNSUPPORTED, "'%s' is not an idperf command: use 'perf %s'", name, name);
	const struct command *nearest = commands;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_distance(name, commands[i].name) < text_distance(name, nearest->name))
			nearest = &commands[i];
	if (text_distance(name, nearest->name) <= 2)
		return error_new(ERROR_NOT_FOUND, "'%s' is not a command: did you mean '%s'?", name, nearest->name);
	return error_new(ERROR_NOT_FOUND, "'%s' is not a command: 'idperf help' lists them", name);
}

static int run_command(int argc, char **argv, const struct context *context)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_equal(argv[0], commands[i].name))
			return commands[i].run(argc, argv, context);
	return cli_exit_status(refuse_command(argv[0]));
}

static struct error *list_commands(void)
{
	struct console console;
	console_open(&console, false);
	outbuf_string(&console.out, "usage: idperf [--buildid-dir <directory>] [--no-pager] <command> [<options>]\n\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		outbuf_printf(&console.out, "  %-15s%s\n", commands[i].name, commands[i].summary);
	outbuf_string(&console.out, "\n'idperf help <command>' shows a command's options.\n");
	return console_close(&console, nullptr);
}

static struct error *print_version(void)
{
	struct console console;
	console_open(&console, false);
	outbuf_string(&console.out, "idperf version " IDPERF_VERSION "\n");
	return console_close(&console, nullptr);
}

static const struct cli_option no_options[] = { CLI_END };

static int cmd_help(int argc, char **argv, const struct context *context)
{
	char **operands;
	struct error *err =
		cli_parse(&(struct cli_command){ "idperf help [<command>]", no_options, 1 }, argc, argv, &operands);
	if (err || !operands[0])
		return cli_exit_status(err ? err : list_commands());
	char flag[] = "-h";
	return run_command(2, (char *[]){ operands[0], flag, nullptr }, context);
}

static int cmd_version(int argc, char **argv, [[maybe_unused]] const struct context *context)
{
	struct error *err = cli_parse(&(struct cli_command){ "idperf version", no_options, 0 }, argc, argv, nullptr);
	return cli_exit_status(err ? err : print_version());
}

static struct error *configure_finder(const struct config *config, struct finder_options *finder)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	if (!urls || !*urls)
		config_get_string(config, "buildid-cache.debuginfod", &urls);
	finder->debuginfod_urls = finder_servers_meant(urls);

	finder->cache_vmlinux = true;
	return config_get_bool(config, "symbol.cache_vmlinux", &finder->cache_vmlinux);
}

static struct error *parse_main_options(int argc, char **argv, struct context *context, char ***operands_ret)
{
	bool no_pager = false;
	bool version = false;
	const struct cli_option options[] = {
		CLI_STRING(0, "buildid-dir", &context->finder.cache_directory, "directory",
			   "keep binaries there (default: ~/.debug)"),
		CLI_FLAG(0, "no-pager", &no_pager, "write straight to the terminal"),
		CLI_IGNORED('p', "paginate", CLI_NO_ARGUMENT, nullptr),
		CLI_FLAG('v', "version", &version, "show idperf's version"),
		CLI_END,
	};
	static char help[] = "help";
	if (argc > 1 && (text_equal(argv[1], "-h") || text_equal(argv[1], "--help")))
		argv[1] = help;
	TRY(cli_parse(&(struct cli_command){ "idperf [<options>] <command> [<options>]", options, -1 }, argc, argv,
		      operands_ret));
	context->cache_given = context->finder.cache_directory && *context->finder.cache_directory;
	context->allow_pager = !no_pager;
	if (version)
		return error_first(print_version(), error_new(ERROR_FINISHED, "the version was shown"));
	if (!**operands_ret)
		return error_first(list_commands(), error_new(ERROR_REPORTED, "no command was given"));
	return nullptr;
}

int main(int argc, char **argv)
{
	signals_install();

	/* getopt_long reorders argv. */
	CLEANUP(freep) char **command_line = xmemdup(argv, ((size_t)argc + 1) * sizeof(*argv));
	struct context context = { .command_line = command_line };
	CLEANUP(config_freep) struct config *config = nullptr;

	char **operands = nullptr;
	struct error *err = parse_main_options(argc, argv, &context, &operands);
	if (!err)
		err = config_load(&config);
	if (!err)
		err = configure_finder(config, &context.finder);
	if (err)
		return cli_exit_status(err);
	CLEANUP(freep) char *cache = cache_directory_choose(context.finder.cache_directory, config, getenv("HOME"));
	context.finder.cache_directory = cache;
	context.config = config;
	return run_command(argc - (int)(operands - argv), operands, &context);
}
