#include "view/report.h"

#include "base/cli.h"

#include <math.h>
#include <strings.h>

static const double default_threshold = 0.5;

static const char *const styles[] = { "graph", "flat", "fractal", "folded", "none", nullptr };
static const char *const orders[] = { "caller", "callee", nullptr };
static const char *const keys[] = { "function", "address", "srcline", nullptr };
static const char *const values[] = { "percent", "period", "count", nullptr };
static const char *const percentages[] = { "absolute", "relative", nullptr };

void report_options_init(struct report_options *options)
{
	*options = (struct report_options){
		.profile.names = { .demangle = DEMANGLE_FULL, .inlines = true },
		.layout.default_sort = "comm,dso,symbol",
		.graph = { .order = ORDER_DEFAULT, .threshold = default_threshold },
		.children = true,
		.group = true,
		.skip_empty = true,
	};
}

static struct error *parse_percent(const char *text, double *ret)
{
	char *end;
	double value = strtod(text, &end);
	if (end == text || (*end && !text_equal(end, "%")) || !isfinite(value) || value < 0)
		return error_new(ERROR_USAGE, "'%s' is not a percentage", text);
	*ret = value;
	return nullptr;
}

static struct error *parse_print_limit(const char *text, uint64_t *ret)
{
	return parse_u64(text, ret) ? nullptr : error_new(ERROR_USAGE, "'%s' is not a number of entries", text);
}

/* As in perf, a word stands for the first choice that it begins. Returns -1 for none. */
static int find_choice(const char *word, const char *const *choices)
{
	for (int i = 0; choices[i]; i++)
		if (strncasecmp(word, choices[i], strlen(word)) == 0)
			return i;
	return -1;
}

static bool apply_word(struct graph_options *graph, const char *word)
{
	if (find_choice(word, styles) >= 0)
		graph->style = find_choice(word, styles);
	else if (find_choice(word, orders) >= 0)
		graph->order = find_choice(word, orders);
	else if (find_choice(word, keys) >= 0)
		graph->key = find_choice(word, keys);
	else if (find_choice(word, values) >= 0)
		graph->value = find_choice(word, values);
	else
		return false;
	return true;
}

struct error *report_parse_call_graph(void *target, const char *argument, bool negated)
{
	struct graph_options *graph = &((struct report_options *)target)->graph;
	if (negated || graph->style == GRAPH_NONE)
		graph->style = negated ? GRAPH_NONE : GRAPH_ABSOLUTE;
	CLEANUP(string_list_release) struct string_list words = {};
	string_list_split(&words, argument ? argument : "");
	bool has_threshold = false;
	VEC_FOR_EACH (word, &words) {
		if (apply_word(graph, *word))
			continue;
		if (text_equal(*word, "branch"))
			return error_new(ERROR_USAGE, "branch history is not supported: use 'perf report'");
		if (!strchr("0123456789.", **word))
			return error_new(
				ERROR_USAGE,
				"'%s' is not a style (graph, flat, fractal, folded, none), an order (caller, callee), "
				"a key (function, address, srcline), a value (percent, period, count) or a number",
				*word);
		TRY(has_threshold ? parse_print_limit(*word, &graph->print_limit) :
				    parse_percent(*word, &graph->threshold));
		has_threshold = true;
	}
	return nullptr;
}

struct error *report_parse_percent_limit(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	struct report_options *options = target;
	TRY(parse_percent(argument, &options->percent_limit));
	options->graph.threshold = options->percent_limit;
	return nullptr;
}

struct error *report_parse_percentage(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	int choice;
	TRY(cli_choose(argument, percentages, &choice));
	((struct report_options *)target)->relative = choice;
	return nullptr;
}

static struct error *configure_graph(struct graph_options *graph, const struct config *config)
{
	int style = (int)graph->style;
	int order = (int)graph->order;
	int key = (int)graph->key;
	TRY(config_get_choice(config, "call-graph.print-type", styles, &style));
	TRY(config_get_choice(config, "call-graph.order", orders, &order));
	TRY(config_get_choice(config, "call-graph.sort-key", keys, &key));
	graph->style = style;
	graph->order = order;
	graph->key = key;

	const char *threshold = nullptr;
	const char *limit = nullptr;
	config_get_string(config, "call-graph.threshold", &threshold);
	config_get_string(config, "call-graph.print-limit", &limit);
	if (threshold)
		TRY(config_blame(config, "call-graph.threshold", parse_percent(threshold, &graph->threshold)));
	if (limit)
		TRY(config_blame(config, "call-graph.print-limit", parse_print_limit(limit, &graph->print_limit)));
	return nullptr;
}

struct error *report_options_configure(struct report_options *options, const struct config *config)
{
	TRY(config_get_bool(config, "report.children", &options->children));
	TRY(config_get_bool(config, "report.group", &options->group));
	TRY(config_get_bool(config, "report.skip-empty", &options->skip_empty));
	int relative = options->relative;
	TRY(config_get_choice(config, "hist.percentage", percentages, &relative));
	options->relative = relative;

	const char *limit = nullptr;
	config_get_string(config, "report.percent-limit", &limit);
	if (limit)
		TRY(config_blame(config, "report.percent-limit", report_parse_percent_limit(options, limit, false)));
	config_get_string(config, "report.sort_order", &options->layout.default_sort);
	TRY(config_blame(config, "report.sort_order",
			 report_layout_init(&(struct report_layout){}, &options->layout, false)));
	return configure_graph(&options->graph, config);
}
