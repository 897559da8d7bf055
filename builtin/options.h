/* options: rows that several commands' option tables share, so that each is spelled and explained once. */
#pragma once

#include "base/cli.h"
#include "base/output_file.h"
#include "cache/finder.h"

/* Their target is a struct finder_options. */
cli_callback parse_debuginfod_option, parse_symfs_option;
/* Its target is an enum demangle_style. */
cli_callback parse_demangle_option;

/* As output_file_open(), but refuses to write over a recording or an archive. */
[[nodiscard]] struct error *open_output(struct output_file *output, const char *path);

/* Fails when the symbol, which may be null, was meant as the input: the command would read perf.data instead. */
[[nodiscard]] struct error *check_symbol_operand(const char *operand);

/* Fails when nothing has named a cache. */
[[nodiscard]] struct error *require_cache(const struct finder_options *finder);

/* Shows what a command has collected, whether it failed or not, and returns the first failure. */
[[nodiscard]] struct error *print_collected(const struct outbuf *text, bool allow_pager, struct error *result);

// clang-format off

/* The struct profile_options that pictures and exports start from. */
#define WHOLE_STACK_PROFILE(context) \
	{ .replay = { .finder = (context)->finder, .merge_unmapped_callers = true }, \
	  .names = { .demangle = DEMANGLE_FULL, .inlines = true }, \
	  .stacks = true, .inlines_without_stacks = true }

/* struct reader_options */
#define INPUT_OPTIONS(input) \
	CLI_STRING('i', "input", &(input)->path, "file", "read <file>, or standard input for - (default: perf.data)"), \
	FORCE_OPTION(input)
#define FORCE_OPTION(input) CLI_FLAG('f', "force", &(input)->force, "read a file that belongs to another user")

/* struct finder_options */
#define DEBUGINFOD_OPTION(finder) \
	CLI_CALLBACK(0, "debuginfod", finder, CLI_ATTACHED, "urls", "download from these debuginfod servers", \
		     parse_debuginfod_option)

/* struct finder_options */
#define SYMFS_OPTION(finder) \
	CLI_CALLBACK(0, "symfs", finder, CLI_REQUIRED, "directory", "look for binaries under <directory>", \
		     parse_symfs_option)

/* struct finder_options */
#define LOCAL_FINDER_OPTIONS(finder) \
	CLI_STRING('k', "vmlinux", &(finder)->vmlinux, "file", "use this kernel image if its build id matches"), \
	CLI_FLAG(0, "ignore-vmlinux", &(finder)->ignore_vmlinux, "use no kernel image, only kallsyms"), \
	CLI_STRING(0, "kallsyms", &(finder)->kallsyms, "file", "take kernel symbols from <file>"), \
	SYMFS_OPTION(finder)
#define FINDER_OPTIONS(finder) LOCAL_FINDER_OPTIONS(finder), DEBUGINFOD_OPTION(finder)

/* struct names_options */
#define DEMANGLE_OPTION(names) \
	CLI_CALLBACK(0, "demangle", &(names)->demangle, CLI_NO_ARGUMENT, nullptr, "demangle names (the default)", \
		     parse_demangle_option)

/* struct names_options and struct replay_options */
#define STACK_OPTIONS(names, replay) \
	CLI_FLAG(0, "inline", &(names)->inlines, "show inlined calls in stacks (the default)"), \
	CLI_U64(0, "max-stack", &(replay)->max_stack, "depth", "keep only the innermost <depth> frames")

/* struct filter_options. perf's script has no -d for --dsos, so the letter is the caller's choice. */
#define FILTER_OPTIONS(filter, dsos_letter) LETTERED_FILTER_OPTIONS(filter, 'c', dsos_letter, 'C')
/* perf's diff differs in two more. */
#define LETTERED_FILTER_OPTIONS(filter, comms_letter, dsos_letter, cpu_letter) \
	CLI_LIST(comms_letter, "comms", &(filter)->comms, "comm,...", "only these commands"), \
	CLI_LIST(dsos_letter, "dsos", &(filter)->dsos, "dso,...", "only these binaries"), \
	CLI_LIST('S', "symbols", &(filter)->symbols, "symbol,...", "only these symbols"), \
	CLI_LIST(0, "pid", &(filter)->pids, "pid,...", "only these processes"), \
	CLI_LIST(0, "tid", &(filter)->tids, "tid,...", "only these threads"), \
	CLI_STRING(cpu_letter, "cpu", &(filter)->cpus, "list", "only these CPUs, such as 0,2-3"), \
	CLI_STRING(0, "time", &(filter)->time, "span", "only this time: START,STOP in seconds, 10%/2 or 0%-10%")

/* struct report_options */
#define TABLE_OPTIONS(report) \
	CLI_CALLBACK(0, "percentage", report, CLI_REQUIRED, "kind", "absolute, or relative to what the filters pass", \
		     report_parse_percentage), \
	CLI_STRING('t', "field-separator", &(report)->separator, "text", "put <text> between the columns"), \
	CLI_QUIET(&(report)->quiet, "print the rows only"), \
	CLI_VERBOSE("show more, such as where binaries were looked for")

// clang-format on
