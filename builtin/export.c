#include "builtin.h"
#include "options.h"

#include "base/log.h"
#include "view/caveats.h"
#include "view/export.h"

#include <unistd.h>

enum format { FORMAT_FOLDED, FORMAT_PPROF };

struct request {
	struct profile_options profile;
	int format;
	const char *output, *event;
	bool count_samples;
};

static struct error *parse_format(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	return cli_choose(argument, (const char *const[]){ "folded", "pprof", nullptr }, target);
}

static struct error *parse_options(int argc, char **argv, struct request *request)
{
	struct profile_options *profile = &request->profile;
	const struct cli_option options[] = {
		INPUT_OPTIONS(&profile->replay.input),
		CLI_CALLBACK(0, "format", &request->format, CLI_REQUIRED, "folded|pprof", "what to write",
			     parse_format),
		CLI_STRING('o', "output", &request->output, "file", "write <file> (default: standard output)"),
		CLI_STRING('e', "event", &request->event, "name", "only this event (folded: the first by default)"),
		CLI_FLAG('n', "samples", &request->count_samples, "folded: count samples instead of summing periods"),
		STACK_OPTIONS(&profile->names, &profile->replay),
		FILTER_OPTIONS(&profile->filter, 'd'),
		FINDER_OPTIONS(&profile->replay.finder),
		DEMANGLE_OPTION(&profile->names),
		CLI_QUIET(nullptr, "do not warn of missing names"),
		CLI_VERBOSE("say which files were tried for names"),
		CLI_END,
	};
	TRY(cli_parse(&(struct cli_command){ "idperf export --format folded|pprof [<options>]", options, 0 }, argc,
		      argv, nullptr));
	if (request->format < 0)
		return error_new(ERROR_USAGE, "say what to write: --format folded or --format pprof");
	if (request->format == FORMAT_PPROF && text_equal(request->output, "-") && isatty(STDOUT_FILENO))
		return error_new(ERROR_USAGE, "pprof is binary: name a file with -o, such as -o profile.pb.gz");
	profile->names.lines = request->format == FORMAT_PPROF;
	profile->merge_threads = request->format == FORMAT_FOLDED;
	return nullptr;
}

static struct error *export_profile(const struct request *request, struct outbuf *out)
{
	CLEANUP(profile_freep) struct profile *profile = nullptr;
	TRY(profile_load(&request->profile, &profile));
	uint32_t event;
	TRY(profile_choose_event(profile, request->event, &event));
	CLEANUP(string_list_release) struct string_list caveats = {};
	caveats_of_profile(profile, &caveats);
	if (request->format == FORMAT_PPROF)
		export_pprof(profile, request->event ? event : NO_INDEX, &caveats, out);
	else
		export_folded(profile, event, request->count_samples, out);
	TRY(outbuf_flush(out));
	caveats_print(&caveats);
	return nullptr;
}

int cmd_export(int argc, char **argv, const struct context *context)
{
	struct request request = { .profile = WHOLE_STACK_PROFILE(context), .format = -1, .output = "-" };
	struct output_file output;
	struct error *err = parse_options(argc, argv, &request);
	if (!err)
		err = open_output(&output, request.output);
	if (!err)
		err = output_file_close(&output, export_profile(&request, &output.out));
	filter_options_release(&request.profile.filter);
	return cli_exit_status(err);
}
