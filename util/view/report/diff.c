#include "diff_table.h"

#include "base/cli.h"
#include "base/log.h"
#include "base/pool.h"
#include "collect/unpack.h"
#include "view/caveats.h"

void diff_options_init(struct diff_options *options)
{
	*options = (struct diff_options){ .method = DIFF_DELTA_ABS, .order = 1 };
	struct report_options *report = &options->report;
	report_options_init(report);
	report->layout.default_sort = "dso,symbol";
	report->graph.style = GRAPH_NONE;
	report->labels.plain = true;
	report->children = report->group = false;
}

struct error *diff_parse_method(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	static const char *const methods[] = { "delta", "delta-abs", "ratio", "wdiff:W1,W2", nullptr };
	static const char weighted[] = "wdiff:";
	struct diff_options *options = target;
	int method = DIFF_WEIGHTED;
	if (!starts_with(argument, weighted))
		TRY(cli_choose(argument, methods, &method));
	options->method = method;
	if (method != DIFF_WEIGHTED)
		return nullptr;
	CLEANUP(string_list_release) struct string_list weights = {};
	string_list_split(&weights, argument + strlen(weighted));
	if (weights.count != 2 || !parse_u64(weights.items[0], &options->weights[0]) ||
	    !parse_u64(weights.items[1], &options->weights[1]))
		return error_new(ERROR_USAGE, "'%s' needs two whole weights, as in wdiff:1,2", argument);
	return nullptr;
}

struct error *diff_options_configure(struct diff_options *options, const struct config *config)
{
	const char *method = nullptr;
	const char *order = nullptr;
	config_get_string(config, "diff.compute", &method);
	config_get_string(config, "diff.order", &order);
	if (method)
		TRY(config_blame(config, "diff.compute", diff_parse_method(options, method, false)));
	if (order && !parse_u64(order, &options->order))
		return config_blame(config, "diff.order", error_new(ERROR_USAGE, "'%s' is not a whole number", order));
	return nullptr;
}

struct side {
	const char *path;
	struct replay_options replay;
	struct report *report;
	struct error *failure;
};

struct diff {
	const struct diff_options *options;
	VEC(struct side) sides;
};

static void diff_release(struct diff *diff)
{
	VEC_FOR_EACH (side, &diff->sides)
		report_free(side->report);
	VEC_RELEASE(&diff->sides);
}

static void load_side(void *context, size_t index)
{
	struct diff *diff = context;
	struct side *side = &diff->sides.items[index];
	struct report_options options = diff->options->report;
	options.profile.replay = side->replay;
	options.profile.merge_threads = true;
	side->failure = report_load(&options, &side->report);
}

/* The same event, under the same name if there is a choice. Null if it has no samples there. */
static const struct event_set *find_event(const struct report *report, const struct event *wanted)
{
	const struct event_set *found = nullptr;
	VEC_FOR_EACH (events, &report->tables) {
		const struct event *event = report_event(report, events->items[0]);
		if (text_equal(event->name, wanted->name))
			return events;
		if (!found && events_measure_alike(event, wanted))
			found = events;
	}
	return found;
}

static void write_title(const struct diff *diff, const struct event *event, bool is_first, struct outbuf *out)
{
	outbuf_string(out, is_first ? "# Event '" : "\n# Event '");
	outbuf_safe(out, event->name);
	outbuf_string(out, "'\n#\n");
	if (diff->sides.count == 2 && log_level() < LOG_VERBOSE)
		return;
	outbuf_string(out, "# Data files:\n");
	for (size_t i = 0; i < diff->sides.count; i++) {
		outbuf_printf(out, "#  [%zu] ", i);
		outbuf_safe(out, diff->sides.items[i].path);
		outbuf_string(out, i ? " \n" : " (Baseline)\n");
	}
	outbuf_string(out, "#\n");
}

struct tabling {
	const struct diff *diff;
	const struct event_set *baseline;
	const struct event *event;
	struct report_table **tables;
};

static void make_table(void *context, size_t side)
{
	const struct tabling *tabling = context;
	const struct report *report = tabling->diff->sides.items[side].report;
	const struct event_set *events = side ? find_event(report, tabling->event) : tabling->baseline;
	if (events)
		tabling->tables[side] = report_table_new(report, *events, &(struct table_scope){ .unordered = true });
}

static void print_event(const struct diff *diff, const struct event_set *baseline, struct console *console)
{
	const struct report *first = diff->sides.items[0].report;
	const struct event *event = report_event(first, baseline->items[0]);
	CLEANUP(freep) struct report_table **tables = xcalloc(diff->sides.count, sizeof(*tables));
	pool_run(diff->sides.count, make_table, &(struct tabling){ diff, baseline, event, tables });
	for (size_t i = 0; i < diff->sides.count; i++)
		if (!tables[i])
			log_warning("'%s' has no samples of the event '%s'", diff->sides.items[i].path, event->name);
	if (!diff->options->report.quiet)
		write_title(diff, event, baseline == first->tables.items, &console->out);
	diff_table_print(diff->options, tables, diff->sides.count, console);
	for (size_t i = 0; i < diff->sides.count; i++)
		report_table_free(tables[i]);
}

static void print_caveats(const struct side *side)
{
	CLEANUP(string_list_release) struct string_list caveats = {};
	caveats_of_profile(side->report->profile, &caveats);
	VEC_FOR_EACH (caveat, &caveats) {
		char *placed = xasprintf("in '%s': %s", side->path, *caveat);
		free(*caveat);
		*caveat = placed;
	}
	caveats_print(&caveats);
}

struct error *diff_run(const struct diff_options *options, const char *const *paths, size_t count, bool allow_pager)
{
	if (options->order >= count)
		return error_new(ERROR_USAGE, "option --order: there are only the recordings 0 to %zu", count - 1);
	CLEANUP(diff_release) struct diff diff = { .options = options };
	for (size_t i = 0; i < count; i++) {
		struct side side = { .path = paths[i], .replay = options->report.profile.replay };
		side.replay.input.path = side.path;
		TRY(archive_open_input(&side.replay.input, &side.replay.finder));
		VEC_PUSH(&diff.sides, side);
	}
	pool_run(count, load_side, &diff);
	struct error *err = nullptr;
	VEC_FOR_EACH (side, &diff.sides)
		err = error_first(err, side->failure);
	TRY(err);
	const struct report *baseline = diff.sides.items[0].report;
	if (!baseline->tables.count)
		return error_new(ERROR_NOT_FOUND, "the baseline '%s' has no samples", paths[0]);

	struct console console;
	console_open(&console, allow_pager);
	VEC_FOR_EACH (events, &baseline->tables)
		print_event(&diff, events, &console);
	err = console_close(&console, nullptr);
	VEC_FOR_EACH (side, &diff.sides)
		print_caveats(side);
	return err;
}
