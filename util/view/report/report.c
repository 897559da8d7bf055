#include "view/report.h"

#include "base/log.h"
#include "view/caveats.h"

/* perf's: system calls and page faults. */
static const char default_parent[] = "^sys_|^do_page_fault";

enum { MAX_COLUMN_WIDTH = 4096, REGEX_MESSAGE_SIZE = 128 };

static struct error *compile(regex_t *expression, const char *pattern, const regex_t **ret)
{
	int failure = regcomp(expression, pattern, REG_EXTENDED | REG_NOSUB);
	if (failure) {
		char message[REGEX_MESSAGE_SIZE];
		regerror(failure, expression, message, sizeof(message));
		return error_new(ERROR_USAGE, "'%s' is not a regular expression: %s", pattern, message);
	}
	*ret = expression;
	return nullptr;
}

static struct error *parse_widths(struct report *report)
{
	CLEANUP(string_list_release) struct string_list words = {};
	string_list_split(&words, report->options.widths ? report->options.widths : "");
	VEC_FOR_EACH (word, &words) {
		uint64_t *width = VEC_ADD(&report->fixed_widths);
		if (!parse_u64(*word, width) || *width > MAX_COLUMN_WIDTH)
			return error_new(ERROR_USAGE, "option -w: '%s' is not a width of up to %d", *word,
					 MAX_COLUMN_WIDTH);
	}
	return nullptr;
}

/* Checks the options, and asks for no more of the recording than they need. */
static struct error *plan_loading(struct report *report)
{
	struct report_options *options = &report->options;
	if (options->separator && text_equal(options->separator, "."))
		return error_new(ERROR_USAGE, "option -t: '.' cannot be the separator, since it stands in for it");
	TRY(parse_widths(report));
	options->layout.by_parent = options->parent || options->exclude_other;
	TRY(report_layout_init(&report->layout, &options->layout, options->children));
	const struct field_list *keys = &report->layout.keys;
	if (field_list_has(keys, FIELD_PARENT))
		TRY(compile(&report->parent, options->parent ?: default_parent, &report->histogram.parent));
	if (options->ignore_callees)
		TRY(compile(&report->ignore_callees, options->ignore_callees, &report->histogram.ignore_callees));

	struct profile_options *profile = &options->profile;
	bool graphs = options->graph.style != GRAPH_NONE;
	profile->stacks = options->children || graphs || report->histogram.parent || options->ignore_callees;
	profile->names.inlines &= options->children || graphs;
	profile->names.lines = field_list_has(keys, FIELD_SRCLINE) || field_list_has(keys, FIELD_SRCFILE) ||
			       (graphs && options->graph.key != GRAPH_BY_FUNCTION);
	profile->merge_threads &= !field_list_has(keys, FIELD_PID) && !field_list_has(keys, FIELD_TID) &&
				  !field_list_has(keys, FIELD_TGID);
	profile->by_cpu = field_list_has(keys, FIELD_CPU);
	profile->by_cgroup = field_list_has(keys, FIELD_CGROUP);
	return nullptr;
}

static struct error *settle_defaults(struct report *report)
{
	static const unsigned node_details[] = {
		[GRAPH_BY_FUNCTION] = DETAIL_FUNCTION,
		[GRAPH_BY_ADDRESS] = DETAIL_FUNCTION | DETAIL_LINE | DETAIL_OFFSET,
		[GRAPH_BY_LINE] = DETAIL_FUNCTION | DETAIL_LINE,
	};
	struct report_options *options = &report->options;
	options->children &= replay_has_stacks(report->profile->replay);
	if (options->graph.order == ORDER_DEFAULT)
		options->graph.order = options->children ? ORDER_CALLER : ORDER_CALLEE;
	TRY(report_layout_init(&report->layout, &options->layout, options->children));

	struct histogram_options *histogram = &report->histogram;
	histogram->keys = report->layout.keys;
	histogram->children = options->children;
	histogram->node_detail = options->graph.style == GRAPH_NONE ? 0 : node_details[options->graph.key];
	histogram->callers_first = options->graph.order == ORDER_CALLER;
	histogram->hide_unresolved = options->hide_unresolved;
	histogram->relative = options->relative;
	histogram->only_with_parent = options->exclude_other;
	return nullptr;
}

static void choose_tables(struct report *report)
{
	struct report_options *options = &report->options;
	const struct profile *profile = report->profile;
	uint32_t count = (uint32_t)profile->totals.count;
	for (uint32_t event = 0; event < count; event++)
		if (report_event(report, event)->member_count > 1)
			options->force_group = false;
	if (!profile->entries.count)
		return;

	VEC_RESERVE(&report->events, count); /* so that the sets can point into it */
	uint32_t open_leader = NO_INDEX;
	for (uint32_t event = 0; event < count; event++) {
		if (options->skip_empty && !profile->totals.items[event].samples)
			continue;
		uint32_t leader = options->force_group ? 0 :
				  options->group       ? report_event(report, event)->leader :
							 event;
		if (leader != open_leader)
			VEC_PUSH(&report->tables, { report->events.items + report->events.count, 0 });
		open_leader = leader;
		VEC_PUSH(&report->events, event);
		report->tables.items[report->tables.count - 1].count++;
	}
}

struct error *report_load(const struct report_options *options, struct report **ret)
{
	CLEANUP(report_freep) struct report *report = xcalloc(1, sizeof(*report));
	report->options = *options;
	TRY(plan_loading(report));
	TRY(profile_load(&report->options.profile, &report->profile));
	TRY(settle_defaults(report));
	choose_tables(report);
	*ret = TAKE(report);
	return nullptr;
}

void report_free(struct report *report)
{
	if (!report)
		return;
	if (report->histogram.parent)
		regfree(&report->parent);
	if (report->histogram.ignore_callees)
		regfree(&report->ignore_callees);
	profile_free(report->profile);
	VEC_RELEASE(&report->tables);
	VEC_RELEASE(&report->events);
	VEC_RELEASE(&report->fixed_widths);
	free(report);
}

void report_print_caveats(const struct report *report)
{
	bool any_passes = false;
	VEC_FOR_EACH (entry, &report->profile->entries)
		if ((any_passes = !entry->filtered))
			break;
	if (!any_passes && replay_totals(report->profile->replay)->samples)
		log_warning("no sample of '%s' passes the filters", replay_recording(report->profile->replay)->name);
	else if (!report->tables.count)
		log_error("The %s data has no samples!", replay_recording(report->profile->replay)->name);
	CLEANUP(string_list_release) struct string_list caveats = {};
	caveats_of_profile(report->profile, &caveats);
	caveats_print(&caveats);
}
