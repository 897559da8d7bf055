#include "rewrite/inject.h"

#include "base/log.h"
#include "builtin.h"
#include "collect/unpack.h"
#include "options.h"

#include <inttypes.h>

struct modes {
	bool hit_ids, all_ids, hit_mappings, all_mappings;
};

static struct error *settle_modes(const struct modes *modes, struct inject_options *options)
{
	options->id_records = modes->all_ids ? INJECT_ALL_IDS : modes->hit_ids ? INJECT_HIT_IDS : INJECT_NO_IDS;
	options->upgrade_mmaps = modes->hit_mappings || modes->all_mappings;
	options->drop_unhit_mappings = modes->hit_mappings && !modes->all_mappings;
	options->repair |= options->upgrade_mmaps;
	if (options->known_ids.count && options->id_records == INJECT_NO_IDS)
		return error_new(ERROR_USAGE, "--known-build-ids needs -b or --buildid-all");
	return nullptr;
}

static void tell_result(const struct inject_result *result)
{
	if (!result->fixed && !result->remaining)
		log_info("[ idperf inject: Nothing to fix ]");
	else
		log_info("[ idperf inject: Fixed %" PRIu64 " build id%s, %" PRIu64 " remain%s ]", result->fixed,
			 result->fixed == 1 ? "" : "s", result->remaining, result->remaining == 1 ? "s" : "");
}

static struct error *run(int argc, char **argv, struct inject_options *options)
{
	struct modes modes = {};
	const struct cli_option table[] = {
		CLI_STRING('i', "input", &options->input.path, "file", "read <file> (default: standard input)"),
		CLI_STRING('o', "output", &options->output, "file", "write <file> (default: standard output)"),
		CLI_FLAG('f', "force", &options->input.force, "read a file that belongs to another user"),
		CLI_FLAG(0, "buildid-mmap2", &options->repair, "give each MMAP2 record that lacks one its build id"),
		CLI_FLAG(0, "mmap2-buildid-all", &modes.all_mappings, "the same, and for MMAP records too"),
		CLI_FLAG('B', "mmap2-buildids", &modes.hit_mappings,
			 "the same, and drop mappings of files without hits"),
		CLI_FLAG('b', "build-ids", &modes.hit_ids, "add a BUILD_ID record for each file with hits"),
		CLI_FLAG(0, "buildid-all", &modes.all_ids, "add a BUILD_ID record for each mapped file"),
		CLI_LIST(0, "known-build-ids", &options->known_ids, "id path,...", "ids to use in BUILD_ID records"),
		CLI_FLAG(0, "decompress", &options->decompress, "write a compressed recording uncompressed"),
		LOCAL_FINDER_OPTIONS(&options->finder),
		CLI_IGNORED('j', "jit", CLI_NO_ARGUMENT, nullptr),
		CLI_IGNORED(0, "unwind-style", CLI_REQUIRED, "style"),
		CLI_VERBOSE("say which ids are added, and which files were tried"),
		CLI_QUIET(nullptr, "print only warnings and errors"),
		CLI_UNSUPPORTED('s', "sched-stat", "use perf for tracepoints"),
		CLI_UNSUPPORTED(0, "itrace", "use perf to decode hardware traces"),
		CLI_UNSUPPORTED(0, "strip", "use perf to decode hardware traces"),
		CLI_UNSUPPORTED(0, "aslr", "use perf to remap addresses"),
		CLI_UNSUPPORTED(0, "convert-callchain", "report and script unwind as they read"),
		CLI_UNSUPPORTED(0, "guest-data", "use perf for virtual machines"),
		CLI_UNSUPPORTED(0, "guestmount", "use perf for virtual machines"),
		CLI_UNSUPPORTED(0, "vm-time-correlation", "use perf for virtual machines"),
		CLI_END,
	};
	TRY(cli_parse(&(struct cli_command){ "idperf inject [options] -i <file> -o <file>", table, 0 }, argc, argv,
		      nullptr));
	TRY(settle_modes(&modes, options));
	TRY(archive_open_input(&options->input, &options->finder));
	struct inject_result result;
	TRY(inject_run(options, &result));
	if (options->repair)
		tell_result(&result);
	return nullptr;
}

int cmd_inject(int argc, char **argv, const struct context *context)
{
	struct inject_options options = {
		.input.path = "-", .finder = context->finder, .output = "-", .keep_old = true
	};
	struct error *err = run(argc, argv, &options);
	string_list_release(&options.known_ids);
	return cli_exit_status(err);
}
