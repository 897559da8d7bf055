#include "builtin.h"
#include "options.h"

#include "base/console.h"
#include "collect/unpack.h"
#include "view/annotate.h"
#include "view/dump.h"

enum colour_choice { COLOUR_AUTO, COLOUR_ALWAYS, COLOUR_NEVER };

struct annotate_command {
	struct profile_options profile;
	struct annotate_options annotate;
	bool samples, period, dump;
	int colour; /* enum colour_choice */
};

static void annotate_command_release(struct annotate_command *command)
{
	filter_options_release(&command->profile.filter);
}

static struct error *parse_percent_type(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	static const char *const types[] = { "local-period", "local-hits", "global-period", "global-hits", nullptr };
	int index;
	TRY(cli_choose(argument, types, &index));
	*(enum percent_type *)target = (enum percent_type)index;
	return nullptr;
}

static struct error *parse_colour(void *target, const char *argument, bool negated)
{
	static const char *const choices[] = { "auto", "always", "never", nullptr };
	return cli_choose(negated ? "never" : argument ? argument : "always", choices, target);
}

static struct error *parse_group(void *target, [[maybe_unused]] const char *argument, bool negated)
{
	*(enum event_grouping *)target = negated ? GROUP_NONE : GROUP_ALL;
	return nullptr;
}

static struct error *parse_arguments(struct annotate_command *command, int argc, char **argv)
{
	struct annotate_options *annotate = &command->annotate;
	struct annotator_options *annotator = &annotate->annotator;
	struct annotate_style *style = &annotate->style;
	struct profile_options *profile = &command->profile;
	profile->merge_threads = true;
	// clang-format off
	const struct cli_option options[] = {
		INPUT_OPTIONS(&profile->replay.input),
		CLI_STRING('s', "symbol", &annotate->symbol, "symbol", "annotate this function"),
		CLI_DOUBLE(0, "percent-limit", &annotate->percent_limit, "percent",
			   "without a symbol, annotate every function that has this share"),
		CLI_IGNORED(0, "stdio", CLI_NO_ARGUMENT, nullptr),
		CLI_FLAG(0, "stdio2", &style->brief, "use the brief layout, with arrows and labels for jumps"),
		CLI_CALLBACK(0, "stdio-color", &command->colour, CLI_UNLESS_OPTION, "when", "always, never or auto",
			     parse_colour),
		CLI_FLAG('n', "show-nr-samples", &command->samples, "show numbers of samples for percentages"),
		CLI_FLAG(0, "show-total-period", &command->period, "show sums of periods for percentages"),
		CLI_CALLBACK(0, "percent-type", &style->percent_type, CLI_REQUIRED, "type",
			     "local-period (the default), local-hits, global-period or global-hits", parse_percent_type),
		CLI_CALLBACK(0, "group", &annotate->grouping, CLI_NO_ARGUMENT, nullptr, "show all events side by side",
			     parse_group),
		CLI_FLAG(0, "no-source", &annotator->no_source, "show no source lines"),
		CLI_FLAG(0, "trust-source", &annotator->trust_source, "show source files that are newer than the binary"),
		CLI_STRING(0, "prefix", &annotator->source_prefix, "directory", "look for source files under <directory>"),
		CLI_U64(0, "prefix-strip", &annotator->prefix_strip, "count",
			"with --prefix, drop the first <count> directories of their paths"),
		CLI_FLAG('l', "print-line", &style->line_summary, "sum up the hottest source lines first"),
		CLI_FLAG('P', "full-paths", &style->full_paths, "show whole paths"),
		CLI_FLAG(0, "asm-raw", &style->raw_bytes, "show the bytes of each instruction"),
		CLI_STRING('M', "disassembler-style", &annotator->disassembler_style, "style",
			   "pass -M <style> to objdump, such as intel"),
		CLI_STRING(0, "objdump", &annotator->objdump, "program", "disassemble with <program>"),
		DEMANGLE_OPTION(&profile->names),
		FILTER_OPTIONS(&profile->filter, 'd'),
		FINDER_OPTIONS(&profile->replay.finder),
		CLI_FLAG('D', "dump-raw-trace", &command->dump, "print every record instead, as report -D does"),
		CLI_VERBOSE("say where each binary was looked for"),
		CLI_QUIET(nullptr, "print no warnings"),
		CLI_IGNORED('m', "modules", CLI_NO_ARGUMENT, nullptr),
		CLI_IGNORED(0, "skip-missing", CLI_NO_ARGUMENT, nullptr),
		CLI_IGNORED(0, "skip-empty", CLI_NO_ARGUMENT, nullptr),
		CLI_IGNORED(0, "demangle-kernel", CLI_NO_ARGUMENT, nullptr),
		CLI_IGNORED(0, "addr2line", CLI_REQUIRED, "program"),
		CLI_UNSUPPORTED(0, "tui", "run 'idperf report' and press 'a' on a function"),
		CLI_UNSUPPORTED(0, "itrace", "decode instruction traces with perf"),
		CLI_UNSUPPORTED(0, "data-type", "profile data types with perf"),
		CLI_UNSUPPORTED(0, "code-with-type", "profile data types with perf"),
		CLI_END,
	};
	// clang-format on
	char **operands;
	TRY(cli_parse(&(struct cli_command){ "idperf annotate [options] [symbol]", options, 1 }, argc, argv,
		      &operands));
	TRY(check_symbol_operand(operands[0]));
	if (operands[0] && annotate->symbol)
		return error_new(ERROR_USAGE, "give one symbol, not both '%s' and '%s'", annotate->symbol, operands[0]);
	if (annotator->prefix_strip && !annotator->source_prefix)
		return error_new(ERROR_USAGE, "--prefix-strip needs --prefix");
	if (operands[0])
		annotate->symbol = operands[0];
	annotator->demangle = profile->names.demangle;
	annotator->no_lines = annotator->no_source && !style->line_summary;
	style->column = command->samples ? COLUMN_SAMPLES : command->period ? COLUMN_PERIOD : COLUMN_PERCENT;
	return nullptr;
}

static struct error *run(int argc, char **argv, const struct context *context)
{
	CLEANUP(annotate_command_release)
	struct annotate_command command = {
		.profile = { .replay.finder = context->finder, .names.demangle = DEMANGLE_FULL },
		.annotate.percent_limit = -1,
	};
	TRY(annotator_options_configure(&command.annotate.annotator, context->config));
	TRY(config_get_bool(context->config, "annotate.show_nr_samples", &command.samples));
	TRY(config_get_bool(context->config, "annotate.show_total_period", &command.period));
	TRY(parse_arguments(&command, argc, argv));
	struct console console;
	if (command.dump) {
		TRY(archive_open_input(&command.profile.replay.input, nullptr));
		console_open(&console, context->allow_pager);
		return console_close(&console, dump_print(&command.profile.replay.input, &console.out));
	}

	CLEANUP(profile_freep) struct profile *profile = nullptr;
	TRY(annotate_load(&command.profile, &command.annotate, &profile));
	console_open(&console, context->allow_pager);
	command.annotate.style.colour =
		command.colour == COLOUR_AUTO ? console.colour : command.colour == COLOUR_ALWAYS;
	return console_close(&console, annotate_print(profile, &command.annotate, &console.out));
}

int cmd_annotate(int argc, char **argv, const struct context *context)
{
	return cli_exit_status(run(argc, argv, context));
}
