/*
 * cli: one table per command drives both option parsing and -h. It follows perf: long options may be abbreviated,
 * and a flag --name has the opposite --no-name.
 */
#pragma once

#include "base/text.h"

enum cli_kind {
	CLI_KIND_END,
	CLI_KIND_FLAG, /* bool */
	CLI_KIND_STRING, /* const char *, borrowed from argv */
	CLI_KIND_U64, /* uint64_t */
	CLI_KIND_DOUBLE, /* double, not negative */
	CLI_KIND_LIST, /* struct string_list, by string_list_parse(); repeating the option adds to it */
	CLI_KIND_CALLBACK,
	CLI_KIND_IGNORED, /* a perf option that cannot change our result */
	CLI_KIND_UNSUPPORTED, /* a perf option that we lack; `help` says what to do instead. Not shown by -h */
};

enum cli_argument {
	CLI_NO_ARGUMENT,
	CLI_REQUIRED,
	CLI_ATTACHED, /* optional, and only as -z3 or --name=3 */
	CLI_UNLESS_OPTION, /* optional: also the next word, unless that starts with a dash (report -g) */
};

/* `argument` is null when there is none. `negated` tells that the opposite spelling (--no-name) was used. */
typedef struct error *cli_callback(void *target, const char *argument, bool negated);

struct cli_option {
	enum cli_kind kind;
	char short_name; /* or 0 */
	const char *long_name; /* or null */
	void *target;
	enum cli_argument argument;
	const char *argument_name;
	const char *help;
	cli_callback *callback; /* negatable unless its argument is CLI_REQUIRED */
};

// clang-format off
#define CLI_TYPED(type, target) _Generic(target, type: (target))
#define CLI_FLAG(s, l, target, help) \
	{ CLI_KIND_FLAG, s, l, CLI_TYPED(bool *, target), CLI_NO_ARGUMENT, nullptr, help, nullptr }
#define CLI_STRING(s, l, target, name, help) \
	{ CLI_KIND_STRING, s, l, CLI_TYPED(const char **, target), CLI_REQUIRED, name, help, nullptr }
#define CLI_U64(s, l, target, name, help) \
	{ CLI_KIND_U64, s, l, CLI_TYPED(uint64_t *, target), CLI_REQUIRED, name, help, nullptr }
#define CLI_DOUBLE(s, l, target, name, help) \
	{ CLI_KIND_DOUBLE, s, l, CLI_TYPED(double *, target), CLI_REQUIRED, name, help, nullptr }
#define CLI_LIST(s, l, target, name, help) \
	{ CLI_KIND_LIST, s, l, CLI_TYPED(struct string_list *, target), CLI_REQUIRED, name, help, nullptr }
#define CLI_CALLBACK(s, l, target, argument, name, help, callback) \
	{ CLI_KIND_CALLBACK, s, l, target, argument, name, help, callback }
#define CLI_IGNORED(s, l, argument, name) \
	{ CLI_KIND_IGNORED, s, l, nullptr, argument, name, "accepted for perf's sake; changes nothing here", nullptr }
#define CLI_UNSUPPORTED(s, l, advice) { CLI_KIND_UNSUPPORTED, s, l, nullptr, CLI_ATTACHED, nullptr, advice, nullptr }
#define CLI_VERBOSE(help) CLI_CALLBACK('v', "verbose", nullptr, CLI_NO_ARGUMENT, nullptr, help, cli_raise_log_level)
/* `target` is a bool that is set as well, or null. */
#define CLI_QUIET(target, help) CLI_CALLBACK('q', "quiet", target, CLI_NO_ARGUMENT, nullptr, help, cli_silence_log)
#define CLI_END { CLI_KIND_END, 0, nullptr, nullptr, CLI_NO_ARGUMENT, nullptr, nullptr, nullptr }
// clang-format on

cli_callback cli_raise_log_level, cli_silence_log;

struct cli_command {
	const char *usage; /* "idperf report [options]"; further forms on further lines */
	const struct cli_option *options;
	int max_operands; /* -1: the first operand starts a command line, whose options are not ours */
};

/*
 * Parses argv[1..]. `operands_ret`, which may be null, gets the null-terminated rest of argv.
 * -h and --help print the help and give ERROR_FINISHED.
 */
[[nodiscard]] struct error *cli_parse(const struct cli_command *command, int argc, char **argv, char ***operands_ret);

/* Finds `word` among null-terminated `choices`, in any letter case. The error lists them. */
[[nodiscard]] struct error *cli_choose(const char *word, const char *const *choices, int *index_ret);

/* Prints and consumes a command's result: 0 for success, 129 for bad usage as in perf, else 1. */
int cli_exit_status(struct error *err);
