#include "builtin.h"
#include "options.h"

#include "base/log.h"
#include "view/caveats.h"
#include "view/flamegraph.h"

#include <strings.h>

struct request {
	struct profile_options profile;
	struct flamegraph graph;
	const char *output, *event, *baseline;
};

static bool has_suffix(const char *path, const char *suffix)
{
	return strcasecmp(strrchr(path, '.') ?: "", suffix) == 0;
}

static struct error *parse_options(int argc, char **argv, struct request *request)
{
	struct profile_options *profile = &request->profile;
	const struct cli_option options[] = {
		INPUT_OPTIONS(&profile->replay.input),
		CLI_STRING('o', "output", &request->output, "file",
			   "write <file>, as SVG if it ends in .svg (default: flamegraph.html)"),
		CLI_STRING(0, "diff", &request->baseline, "old", "colour by the change from the recording <old>"),
		CLI_STRING('e', "event", &request->event, "name", "show this event (default: the first)"),
		CLI_FLAG('G', "inverted", &request->graph.inverted, "start from the leaves, and show their callers"),
		CLI_STRING(0, "title", &request->graph.title, "text", "the heading (default: the recording's name)"),
		STACK_OPTIONS(&profile->names, &profile->replay),
		FILTER_OPTIONS(&profile->filter, 'd'),
		FINDER_OPTIONS(&profile->replay.finder),
		DEMANGLE_OPTION(&profile->names),
		CLI_QUIET(nullptr, "print nothing but errors"),
		CLI_VERBOSE("say which files were tried for names"),
		CLI_END,
	};
	TRY(cli_parse(&(struct cli_command){ "idperf flamegraph [<options>]", options, 0 }, argc, argv, nullptr));
	static const char *const other_pictures[] = { ".png", ".jpg", ".jpeg", ".gif", ".pdf" };
	for (size_t i = 0; i < ARRAY_SIZE(other_pictures); i++)
		if (has_suffix(request->output, other_pictures[i]))
			return error_new(ERROR_USAGE, "cannot write '%s': the formats are .html and .svg",
					 request->output);
	return nullptr;
}

static struct error *draw(const struct request *request, struct outbuf *out)
{
	bool svg = has_suffix(request->output, ".svg");
	struct profile_options options = request->profile;
	options.names.lines = !svg;
	options.merge_threads = svg;
	struct profile_options baseline_options = request->profile;
	baseline_options.replay.input.path = request->baseline;

	CLEANUP(profile_freep) struct profile *profile = nullptr;
	CLEANUP(profile_freep) struct profile *baseline = nullptr;
	CLEANUP(string_list_release) struct string_list caveats = {};
	struct flamegraph graph = request->graph;
	TRY(profile_load(&options, &profile));
	TRY(profile_choose_event(profile, request->event, &graph.event));
	caveats_of_profile(profile, &caveats);
	if (request->baseline) {
		TRY(profile_load(&baseline_options, &baseline));
		CLEANUP(string_list_release) struct string_list its_caveats = {};
		caveats_of_profile(baseline, &its_caveats);
		VEC_FOR_EACH (caveat, &its_caveats)
			VEC_PUSH(&caveats, xasprintf("in the old recording, %s", *caveat));
	}
	graph.profile = profile;
	graph.baseline = baseline;
	graph.caveats = &caveats;
	TRY(svg ? flamegraph_write_svg(&graph, out) : flamegraph_write_html(&graph, out));
	caveats_print(&caveats);
	if (!replay_has_stacks(profile->replay) && log_level() >= LOG_NORMAL)
		log_warning("'%s' has no stacks, so the graph is flat: record with -g or --call-graph dwarf",
			    replay_recording(profile->replay)->name);
	return nullptr;
}

int cmd_flamegraph(int argc, char **argv, const struct context *context)
{
	struct request request = { .profile = WHOLE_STACK_PROFILE(context), .output = "flamegraph.html" };
	struct output_file output;
	struct error *err = parse_options(argc, argv, &request);
	if (!err)
		err = open_output(&output, request.output);
	if (!err)
		err = output_file_close(&output, draw(&request, &output.out));
	if (!err && !text_equal(request.output, "-"))
		log_info("[ idperf flamegraph: Wrote %s ]", request.output);
	filter_options_release(&request.profile.filter);
	return cli_exit_status(err);
}
