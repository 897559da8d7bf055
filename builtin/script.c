#include "builtin.h"
#include "options.h"

#include "base/console.h"
#include "base/log.h"
#include "collect/unpack.h"
#include "view/caveats.h"
#include "view/dump.h"
#include "view/header.h"
#include "view/script.h"

#include <unistd.h>

struct request {
	struct script_options script;
	bool header_only, dump;
};

static struct error *parse_fields(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	return script_fields_parse(target, argument);
}

static struct error *parse_itrace([[maybe_unused]] void *target, [[maybe_unused]] const char *argument, bool negated)
{
	return negated ? nullptr : error_new(ERROR_USAGE, "not supported: perf script decodes instruction traces");
}

static struct error *parse_options(int argc, char **argv, struct request *request)
{
	struct script_options *script = &request->script;
	const struct cli_option options[] = {
		INPUT_OPTIONS(&script->replay.input),
		CLI_CALLBACK('F', "fields", &script->fields, CLI_REQUIRED, "field,...",
			     "print these fields; +field and -field change the default", parse_fields),
		CLI_FLAG('G', "hide-call-graph", &script->hide_stacks, "print each sample's own address only"),
		STACK_OPTIONS(&script->names, &script->replay),
		CLI_LIST(0, "stop-bt", &script->stop_symbols, "symbol,...", "end each stack at any of these symbols"),
		CLI_FLAG(0, "full-source-path", &script->full_source_paths, "print srcline with its directory"),
		CLI_FLAG(0, "ns", &script->nanoseconds, "print times to the nanosecond"),
		CLI_FLAG(0, "reltime", &script->relative_time, "print times from the first sample"),
		CLI_FLAG(0, "deltatime", &script->delta_time, "print times from the previous sample"),
		CLI_FLAG(0, "header", &script->header, "print the header first"),
		CLI_FLAG(0, "header-only", &request->header_only, "print only the header"),
		CLI_FLAG('I', "show-info", &script->full_header, "add the machine's topology to the header"),
		CLI_FLAG('D', "dump-raw-trace", &request->dump, "dump every record"),
		CLI_FLAG(0, "show-mmap-events", &script->show_mmap, "also print mappings"),
		CLI_FLAG(0, "show-task-events", &script->show_task, "also print forks, exits and new names"),
		CLI_FLAG(0, "show-lost-events", &script->show_lost, "also print lost records"),
		CLI_FLAG(0, "show-switch-events", &script->show_switch, "also print context switches"),
		CLI_FLAG(0, "show-namespace-events", &script->show_namespaces, "also print namespaces"),
		CLI_FLAG(0, "show-cgroup-events", &script->show_cgroup, "also print cgroups"),
		CLI_FLAG(0, "show-bpf-events", &script->show_bpf, "also print BPF programs"),
		CLI_FLAG(0, "show-round-events", &script->show_round, "also print the ends of rounds"),
		FILTER_OPTIONS(&script->filter, 0),
		FINDER_OPTIONS(&script->replay.finder),
		DEMANGLE_OPTION(&script->names),
		CLI_CALLBACK(0, "itrace", nullptr, CLI_ATTACHED, "options",
			     "only as --no-itrace: traces are never decoded", parse_itrace),
		CLI_IGNORED(0, "addr2line", CLI_REQUIRED, "program"),
		CLI_IGNORED(0, "unwind-style", CLI_REQUIRED, "style"),
		CLI_VERBOSE("say which files were tried for names"),
		CLI_UNSUPPORTED('s', "script", "perf script runs Perl and Python scripts, and reads our recordings"),
		CLI_UNSUPPORTED('d', "debug-mode", "-D dumps every record"),
		CLI_UNSUPPORTED('g', "gen-script", "perf script generates scripts"),
		CLI_END,
	};
	return cli_parse(&(struct cli_command){ "idperf script [<options>]", options, 0 }, argc, argv, nullptr);
}

static struct error *print(const struct request *request, struct outbuf *out, struct string_list *caveats)
{
	const struct reader_options *input = &request->script.replay.input;
	if (request->dump)
		return dump_print(input, out);
	if (!request->header_only)
		return script_print(&request->script, out, caveats);
	CLEANUP(reader_freep) struct reader *reader = nullptr;
	TRY(reader_open(input, &reader));
	return header_print(reader, request->script.full_header, out);
}

int cmd_script(int argc, char **argv, const struct context *context)
{
	struct request request = { .script = { .replay = { .finder = context->finder, .merge_unmapped_callers = true },
					       .names = { .demangle = DEMANGLE_FULL, .inlines = true } } };
	struct error *err = parse_options(argc, argv, &request);
	if (!err)
		err = archive_open_input(&request.script.replay.input, &request.script.replay.finder);
	if (!err) {
		CLEANUP(string_list_release) struct string_list caveats = {};
		struct console console;
		console_open(&console, context->allow_pager);
		/* On a terminal the text itself shows progress, and a status line would break into it. */
		if (isatty(STDOUT_FILENO))
			log_suspend();
		err = console_close(&console, print(&request, &console.out, &caveats));
		log_resume();
		if (!err)
			caveats_print(&caveats);
	}
	filter_options_release(&request.script.filter);
	string_list_release(&request.script.stop_symbols);
	return cli_exit_status(err);
}
