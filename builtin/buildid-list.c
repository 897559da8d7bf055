#include "builtin.h"
#include "options.h"

#include "collect/list.h"

static struct error *run_list(struct list_options *options, bool kernel, bool kernel_maps, char **files,
			      struct outbuf *out)
{
	const char **input = &options->replay.input.path;
	if ((kernel || kernel_maps) && (*files || options->explain))
		return error_new(ERROR_USAGE,
				 "-k and -m describe the running kernel: they take no file and no --explain");
	if (kernel || kernel_maps)
		return list_running_kernel(!kernel, options->json, out);
	if (*files && *input)
		return error_new(ERROR_USAGE, "unexpected argument '%s' beside -i", *files);
	if (*files && files[1])
		return options->explain ? error_new(ERROR_USAGE, "--explain takes one recording") :
					  list_elf_files((const char *const *)files, options->json, out);
	if (*files)
		*input = *files;
	return list_input(options, out);
}

int cmd_buildid_list(int argc, char **argv, const struct context *context)
{
	struct list_options options = { .replay.finder = context->finder };
	struct finder_options *finder = &options.replay.finder;
	bool kernel = false;
	bool kernel_maps = false;
	const struct cli_option table[] = {
		INPUT_OPTIONS(&options.replay.input),
		CLI_FLAG('H', "with-hits", &options.with_hits, "only binaries that samples or their stacks fell in"),
		CLI_FLAG('k', "kernel", &kernel, "show the running kernel's build id"),
		CLI_FLAG('m', "kernel-maps", &kernel_maps, "show the running kernel and its modules, with addresses"),
		CLI_FLAG(0, "json", &options.json, "write JSON"),
		CLI_FLAG(0, "explain", &options.explain, "say where each binary's names come from, or why it has none"),
		CLI_STRING(0, "vmlinux", &finder->vmlinux, "file", "with --explain: try this kernel image"),
		CLI_STRING(0, "kallsyms", &finder->kallsyms, "file", "with --explain: take kernel symbols from <file>"),
		CLI_CALLBACK(0, "symfs", finder, CLI_REQUIRED, "directory",
			     "with --explain: look for binaries under <directory>", parse_symfs_option),
		DEBUGINFOD_OPTION(finder),
		CLI_VERBOSE("show each file that is tried"),
		CLI_END,
	};
	const struct cli_command command = {
		"idperf buildid-list [<options>]\nidperf buildid-list [--json] <elf-file>...", table, argc
	};
	char **files;
	struct error *err = cli_parse(&command, argc, argv, &files);
	if (err)
		return cli_exit_status(err);

	CLEANUP(outbuf_release) struct outbuf text = {};
	err = run_list(&options, kernel, kernel_maps, files, &text);
	return cli_exit_status(print_collected(&text, context->allow_pager, err));
}
