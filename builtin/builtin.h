/* builtin: the subcommands, and what they share. Each returns the process's exit status. */
#pragma once

#include "base/cli.h"
#include "base/config.h"
#include "cache/finder.h"

/* What the options before the subcommand, the environment and the configuration files have settled. */
struct context {
	const struct config *config;
	struct finder_options finder;
	bool cache_given; /* by --buildid-dir */
	bool allow_pager;
	char **command_line; /* all of it, null-terminated, in its original order */
};

/* argv[0] is the subcommand's name. */
typedef int builtin_command(int argc, char **argv, const struct context *context);

builtin_command cmd_annotate, cmd_archive, cmd_buildid_cache, cmd_buildid_list, cmd_diff, cmd_evlist, cmd_export,
	cmd_flamegraph, cmd_inject, cmd_list, cmd_record, cmd_report, cmd_script;
