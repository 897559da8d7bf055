#include "builtin.h"
#include "options.h"

#include "collect/pack.h"
#include "collect/unpack.h"

static struct error *run_archive(int argc, char **argv, const struct context *context)
{
	struct pack_options options = { .replay.finder = context->finder };
	const char **input = &options.replay.input.path;
	struct finder_options *finder = &options.replay.finder;
	bool unpack = false;
	const struct cli_option table[] = {
		INPUT_OPTIONS(&options.replay.input),
		CLI_STRING('o', "output", &options.output, "archive",
			   "write <archive>: .tar.zst (fast), .tar.bz2, .tar.gz, .tar.xz or .tar"),
		CLI_FLAG(0, "all", &options.with_recording, "add the recording, so that -i takes the archive"),
		CLI_STRING(0, "exclude-buildids", &options.exclusions, "file", "leave out the ids listed in <file>"),
		CLI_FLAG(0, "unpack", &unpack, "verify an archive's binaries and add them to the cache"),
		CLI_STRING('k', "vmlinux", &finder->vmlinux, "file", "pack this kernel image if its build id matches"),
		CLI_FLAG(0, "ignore-vmlinux", &finder->ignore_vmlinux, "pack no kernel image, only kallsyms"),
		SYMFS_OPTION(finder),
		DEBUGINFOD_OPTION(finder),
		CLI_QUIET(nullptr, "print only warnings and errors"),
		CLI_VERBOSE("show each file that is tried and packed"),
		CLI_END,
	};
	const struct cli_command command = { "idperf archive [<options>] [<recording>]\n"
					     "idperf archive --unpack [<archive>]",
					     table, 1 };
	char **operands;
	TRY(cli_parse(&command, argc, argv, &operands));
	if (*operands && *input)
		return error_new(ERROR_USAGE, "unexpected argument '%s' beside -i", *operands);
	if (*operands)
		*input = *operands;
	if (!unpack)
		return archive_pack(&options);
	if (options.output || options.exclusions)
		return error_new(ERROR_USAGE, "--unpack takes neither -o nor --exclude-buildids");
	TRY(require_cache(finder));
	return archive_unpack(*input, finder->cache_directory);
}

int cmd_archive(int argc, char **argv, const struct context *context)
{
	return cli_exit_status(run_archive(argc, argv, context));
}
