#include "base/cli.h"

#include "base/console.h"
#include "base/log.h"

#include <getopt.h>
#include <math.h>
#include <strings.h>
#include <unistd.h>

enum { HELP_COLUMN = 30, USAGE_STATUS = 129 };

/* getopt_long's value for a long option: this plus twice its index in the table, plus one if it is negated. */
enum { LONG_HELP = 256, FIRST_LONG };

struct getopt_tables {
	struct outbuf short_options;
	VEC(struct option) long_options;
	struct string_list negated_names;
};

static void getopt_tables_release(struct getopt_tables *tables)
{
	outbuf_release(&tables->short_options);
	VEC_RELEASE(&tables->long_options);
	string_list_release(&tables->negated_names);
}

static bool is_negatable(const struct cli_option *option)
{
	return option->argument != CLI_REQUIRED && option->kind != CLI_KIND_UNSUPPORTED;
}

static void getopt_tables_fill(struct getopt_tables *tables, const struct cli_command *command)
{
	static const int arity[] = { no_argument, required_argument, optional_argument, optional_argument };

	outbuf_string(&tables->short_options, command->max_operands < 0 ? "+:h" : ":h");
	for (const struct cli_option *option = command->options; option->kind != CLI_KIND_END; option++) {
		if (option->short_name) {
			outbuf_char(&tables->short_options, option->short_name);
			outbuf_fill(&tables->short_options, ':', (size_t)arity[option->argument]);
		}
		const char *name = option->long_name;
		if (!name)
			continue;
		int value = FIRST_LONG + 2 * (int)(option - command->options);
		VEC_PUSH(&tables->long_options, { name, arity[option->argument], nullptr, value });
		if (is_negatable(option)) {
			char *opposite = starts_with(name, "no-") ? xstrdup(name + 3) : xasprintf("no-%s", name);
			VEC_PUSH(&tables->negated_names, opposite);
			VEC_PUSH(&tables->long_options, { opposite, no_argument, nullptr, value + 1 });
		}
	}
	VEC_PUSH(&tables->long_options, { "help", no_argument, nullptr, LONG_HELP });
	VEC_PUSH(&tables->long_options, {});
}

static void print_option(struct outbuf *out, const struct cli_option *option)
{
	CLEANUP(outbuf_release) struct outbuf names = {};
	if (option->short_name)
		outbuf_printf(&names, "  -%c%s", option->short_name, option->long_name ? ", " : "");
	if (option->long_name)
		outbuf_printf(&names, "%s--%s", option->short_name ? "" : "      ", option->long_name);
	if (option->argument == CLI_REQUIRED)
		outbuf_printf(&names, " <%s>", option->argument_name);
	else if (option->argument != CLI_NO_ARGUMENT)
		outbuf_printf(&names, option->argument == CLI_ATTACHED ? "[=<%s>]" : " [<%s>]", option->argument_name);
	if (names.size >= HELP_COLUMN - 1)
		outbuf_printf(&names, "\n%*s", HELP_COLUMN, "");
	outbuf_printf(out, "%-*s%s\n", HELP_COLUMN, outbuf_text(&names), option->help);
}

static struct error *print_help(const struct cli_command *command)
{
	struct console console;
	console_open(&console, false);
	const char *label = "usage:";
	for (const char *line = command->usage; *line; label = "   or:") {
		int length = (int)strcspn(line, "\n");
		outbuf_printf(&console.out, "%s %.*s\n", label, length, line);
		line += length + (line[length] != '\0');
	}
	outbuf_char(&console.out, '\n');
	for (const struct cli_option *option = command->options; option->kind != CLI_KIND_END; option++)
		if (option->kind != CLI_KIND_UNSUPPORTED)
			print_option(&console.out, option);
	TRY(console_close(&console, nullptr));
	return error_new(ERROR_FINISHED, "help was shown");
}

static struct error *parse_double(const char *text, double *ret)
{
	char *end;
	*ret = strtod(text, &end); // NOLINT(clang-analyzer-core.NonNullParamChecker): the argument is required
	if (end == text || *end || !isfinite(*ret) || *ret < 0)
		return error_new(ERROR_USAGE, "'%s' is not a number of 0 or more", text);
	return nullptr;
}

static struct error *store_value(const struct cli_option *option, const char *argument, bool negated)
{
	switch (option->kind) {
	case CLI_KIND_FLAG:
		*(bool *)option->target = !negated;
		return nullptr;
	case CLI_KIND_STRING:
		*(const char **)option->target = argument;
		return nullptr;
	case CLI_KIND_U64:
		return parse_u64(argument, option->target) ?
			       nullptr :
			       error_new(ERROR_USAGE, "'%s' is not a whole number of 0 or more", argument);
	case CLI_KIND_DOUBLE:
		return parse_double(argument, option->target);
	case CLI_KIND_LIST:
		return string_list_parse(option->target, argument);
	case CLI_KIND_CALLBACK:
		return option->callback(option->target, argument, negated);
	case CLI_KIND_UNSUPPORTED:
		return error_new(ERROR_USAGE, "not supported: %s", option->help);
	default:
		return nullptr;
	}
}

static const struct cli_option *find_option(const struct cli_command *command, int value)
{
	if (value >= FIRST_LONG)
		return &command->options[(value - FIRST_LONG) / 2];
	const struct cli_option *option = command->options;
	while (option->kind != CLI_KIND_END && option->short_name != value)
		option++;
	return option;
}

static struct error *apply_option(const struct cli_command *command, int value, char **argv)
{
	const struct cli_option *option = find_option(command, value);
	bool negated = value >= FIRST_LONG && (value - FIRST_LONG) % 2;
	const char *argument = optarg;
	if (option->argument == CLI_UNLESS_OPTION && !argument && !negated && argv[optind] && argv[optind][0] != '-')
		argument = argv[optind++];
	struct error *err = store_value(option, argument, negated);
	return value >= FIRST_LONG ? error_wrap(err, "option --%s", option->long_name) :
				     error_wrap(err, "option -%c", value);
}

static struct error *refuse_option(const struct getopt_tables *tables, bool lacks_value, const char *word)
{
	if (lacks_value)
		return error_new(ERROR_USAGE, "option %s needs a value", word);
	if (optopt >= LONG_HELP)
		return error_new(ERROR_USAGE, "option %.*s takes no value", (int)strcspn(word, "="), word);
	if (optopt)
		return error_new(ERROR_USAGE, "option -%c is unknown or not supported; -h lists the options", optopt);

	CLEANUP(freep) char *name = xstrndup(word + 2, strcspn(word + 2, "="));
	CLEANUP(outbuf_release) struct outbuf matches = {};
	VEC_FOR_EACH (option, &tables->long_options)
		if (option->name && starts_with(option->name, name))
			outbuf_printf(&matches, " --%s", option->name);
	if (matches.size)
		return error_new(ERROR_USAGE, "option --%s is ambiguous:%s", name, outbuf_text(&matches));
	return error_new(ERROR_USAGE, "option --%s is unknown or not supported; -h lists the options", name);
}

static struct error *refuse_operand(const struct cli_command *command, const char *word)
{
	const char *input = find_option(command, 'i')->long_name;
	bool may_be_input = input && text_equal(input, "input") && access(word, F_OK) == 0;
	return error_new(ERROR_USAGE, "unexpected argument '%s'%s", word, may_be_input ? ": to read it, use -i" : "");
}

struct error *cli_parse(const struct cli_command *command, int argc, char **argv, char ***operands_ret)
{
	CLEANUP(getopt_tables_release) struct getopt_tables tables = {};
	getopt_tables_fill(&tables, command);
	const char *short_options = outbuf_text(&tables.short_options);

	optind = 0;
	for (int value; (value = getopt_long(argc, argv, short_options, tables.long_options.items, nullptr)) != -1;) {
		if (value == 'h' || value == LONG_HELP)
			return print_help(command);
		if (value == '?' || value == ':')
			return refuse_option(&tables, value == ':', argv[optind - 1]);
		TRY(apply_option(command, value, argv));
	}
	if (command->max_operands >= 0 && argc - optind > command->max_operands)
		return refuse_operand(command, argv[optind + command->max_operands]);
	if (operands_ret)
		*operands_ret = argv + optind;
	return nullptr;
}

struct error *cli_raise_log_level([[maybe_unused]] void *target, [[maybe_unused]] const char *argument, bool negated)
{
	log_set_level(negated ? LOG_NORMAL : log_level() + 1);
	return nullptr;
}

struct error *cli_silence_log(void *target, [[maybe_unused]] const char *argument, bool negated)
{
	log_set_level(negated ? LOG_NORMAL : LOG_QUIET);
	if (target)
		*(bool *)target = !negated;
	return nullptr;
}

struct error *cli_choose(const char *word, const char *const *choices, int *index_ret)
{
	CLEANUP(outbuf_release) struct outbuf listed = {};
	for (int i = 0; choices[i]; i++) {
		if (strcasecmp(word, choices[i]) == 0) {
			*index_ret = i;
			return nullptr;
		}
		outbuf_printf(&listed, "%s%s", i ? ", " : "", choices[i]);
	}
	return error_new(ERROR_USAGE, "'%s' is not one of %s", word, outbuf_text(&listed));
}

int cli_exit_status(struct error *err)
{
	CLEANUP(error_freep) struct error *result = err;
	if (!result || result->kind == ERROR_FINISHED)
		return EXIT_SUCCESS;
	if (result->kind != ERROR_REPORTED)
		log_error("%s", result->message);
	return result->kind == ERROR_USAGE ? USAGE_STATUS : EXIT_FAILURE;
}
