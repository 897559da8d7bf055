#include "graph_text.h"

#include "base/pool.h"

enum {
	BATCH_ROWS = 512,
	MAX_GROWERS = 4, /* each holds all the chains of a row */
	GRAPH_MARGIN = 12,
	BRANCH_INDENT = 10, /* after its bar */
	FLAT_VALUE_MARGIN = 11,
	FLAT_NAME_MARGIN = 16,
};

struct graph_printer {
	struct report_table *table;
	const struct graph_options *options;
	struct outbuf *out;
	bool colour;
	VEC(uint32_t) rows; /* those that can have a graph */
	struct chain_list *chains; /* for each of them */
	size_t next;
	struct call_tree *batch[BATCH_ROWS];
	struct call_tree *tree; /* being printed */
	struct outbuf margin;
};

struct graph_printer *graph_printer_new(struct report_table *table, const uint32_t *rows, size_t count,
					struct console *console)
{
	struct graph_printer *printer = xcalloc(1, sizeof(*printer));
	printer->table = table;
	printer->options = &table->report->options.graph;
	printer->out = &console->out;
	printer->colour = console->colour;
	for (size_t i = 0; i < count; i++)
		if (call_tree_is_worthwhile(table->histogram, printer->options, rows[i]))
			VEC_PUSH(&printer->rows, rows[i]);
	printer->chains = xcalloc(printer->rows.count + 1, sizeof(*printer->chains));
	histogram_find_chains(table->histogram, printer->rows.items, printer->rows.count, printer->chains);
	return printer;
}

void graph_printer_free(struct graph_printer *printer)
{
	if (!printer)
		return;
	for (size_t i = 0; i < printer->rows.count; i++)
		VEC_RELEASE(&printer->chains[i]);
	for (size_t i = 0; i < BATCH_ROWS; i++)
		call_tree_free(printer->batch[i]);
	free(printer->chains);
	VEC_RELEASE(&printer->rows);
	outbuf_release(&printer->margin);
	free(printer);
}

static void grow_tree(void *context, size_t index)
{
	struct graph_printer *printer = context;
	struct chain_list *chains = &printer->chains[printer->next + index];
	struct call_tree *tree = call_tree_new(printer->table->histogram, printer->options, chains);
	VEC_RELEASE(chains);
	call_tree_expand_all(tree);
	printer->batch[index] = tree;
}

static void write_margin(struct graph_printer *printer)
{
	outbuf_write(printer->out, printer->margin.data, printer->margin.size);
}

static void write_name(struct graph_printer *printer, uint32_t element)
{
	labels_write_node(printer->table->labels, call_tree_spot(printer->tree, element), printer->options->key,
			  printer->out);
}

static void write_line(struct graph_printer *printer, uint32_t element)
{
	write_name(printer, element);
	outbuf_char(printer->out, '\n');
}

static void write_fork(struct graph_printer *printer, char bar, struct profile_total weight, uint64_t whole)
{
	write_margin(printer);
	outbuf_char(printer->out, bar);
	outbuf_string(printer->out, "--");
	write_graph_value(printer->out, printer->options, weight, whole, printer->colour);
	outbuf_string(printer->out, "--");
}

static size_t limited(const struct graph_printer *printer, size_t count)
{
	return printer->options->print_limit ? MIN(count, printer->options->print_limit) : count;
}

/* `whole` is what the percentages are of. A fractal also shows what is left of it. */
static void write_branches(struct graph_printer *printer, const struct call_node *parent, uint64_t whole)
{
	struct outbuf *out = printer->out;
	bool fractal = printer->options->style == GRAPH_FRACTAL;
	struct profile_total rest = { parent->total.samples - parent->own.samples, whole };
	size_t margin = printer->margin.size;
	for (size_t i = 0; i < limited(printer, parent->child_count); i++) {
		const struct call_node *node = &parent->children[i];
		rest.samples -= node->total.samples;
		rest.period -= node->total.period;
		char bar = i + 1 < parent->child_count || (fractal && rest.period) ? '|' : ' ';
		write_margin(printer);
		outbuf_char(out, '|');
		outbuf_fill(out, ' ', BRANCH_INDENT);
		outbuf_char(out, '\n');
		write_fork(printer, bar, node->total, whole);
		write_line(printer, node->path[0]);

		outbuf_char(&printer->margin, bar);
		outbuf_fill(&printer->margin, ' ', BRANCH_INDENT);
		for (uint32_t position = 1; position < node->length; position++) {
			write_margin(printer);
			write_line(printer, node->path[position]);
		}
		write_branches(printer, node, fractal ? node->total.period - node->own.period : whole);
		printer->margin.size = margin;
	}
	if (fractal && rest.period && rest.period != whole &&
	    (rest.samples || printer->options->value != VALUE_COUNT)) {
		write_fork(printer, ' ', rest, whole);
		outbuf_string(out, "[...]\n");
	}
}

/* A table that leads with the symbol does not repeat it at the top of the graph. */
static bool repeats_row(const struct graph_printer *printer, uint32_t row, uint32_t element)
{
	const struct report *report = printer->table->report;
	const struct spot *own = histogram_spot(printer->table->histogram, row);
	const struct spot *top = call_tree_spot(printer->tree, element);
	return !report->options.layout.fields && report->layout.keys.count &&
	       report->layout.keys.items[0] == FIELD_SYMBOL && top->function == own->function &&
	       (own->function != NO_INDEX || (top->binary == own->binary && top->offset == own->offset));
}

/* What every chain of the row begins with needs no figure. Returns whether it wrote anything. */
static bool write_trunk(struct graph_printer *printer, uint32_t row, const struct call_node *trunk)
{
	uint32_t first = repeats_row(printer, row, trunk->path[0]);
	size_t count = limited(printer, trunk->length - first);
	for (size_t i = 0; i < count; i++) {
		write_margin(printer);
		if (i == 0) {
			outbuf_string(printer->out, "|\n");
			write_margin(printer);
			outbuf_string(printer->out, "---");
			outbuf_string(&printer->margin, "   ");
		}
		write_line(printer, trunk->path[first + i]);
	}
	return count;
}

static void write_graph(struct graph_printer *printer, uint32_t row)
{
	const struct histogram *histogram = printer->table->histogram;
	const struct call_node *node = &printer->tree->root;
	uint64_t period = histogram_graph_period(histogram, row);
	bool written = false;
	printer->margin.size = 0;
	outbuf_fill(&printer->margin, ' ', GRAPH_MARGIN);
	if (node->child_count == 1 && node->children[0].total.period == period) {
		node = node->children;
		written = write_trunk(printer, row, node);
	}
	write_branches(printer, node, printer->options->style == GRAPH_FRACTAL ? period : histogram->totals[0].period);
	if (written || node->child_count)
		outbuf_char(printer->out, '\n');
}

static void write_flat_chain(struct graph_printer *printer, const struct call_node *end, uint64_t whole)
{
	outbuf_fill(printer->out, ' ', FLAT_VALUE_MARGIN);
	write_graph_value(printer->out, printer->options, end->total, whole, printer->colour);
	outbuf_char(printer->out, '\n');
	for (const uint32_t *element = end->path - end->depth; element < end->path + end->length; element++) {
		outbuf_fill(printer->out, ' ', FLAT_NAME_MARGIN);
		write_line(printer, *element);
	}
	outbuf_char(printer->out, '\n');
}

static void write_folded_chain(struct graph_printer *printer, const struct call_node *end, uint64_t whole)
{
	const char *separator = " ";
	write_graph_value(printer->out, printer->options, end->own, whole, printer->colour);
	for (const uint32_t *element = end->path - end->depth; element < end->path + end->length; element++) {
		outbuf_string(printer->out, separator);
		write_name(printer, *element);
		separator = printer->table->report->options.separator ?: ";";
	}
	outbuf_char(printer->out, '\n');
}

static void write_chains(struct graph_printer *printer)
{
	uint64_t whole = printer->table->histogram->totals[0].period;
	struct call_node_list ends = {};
	call_tree_list_ends(printer->tree, &ends);
	for (size_t i = 0; i < limited(printer, ends.count); i++)
		(printer->options->style == GRAPH_FLAT ? write_flat_chain : write_folded_chain)(printer, ends.items[i],
												whole);
	VEC_RELEASE(&ends);
}

void graph_printer_print(struct graph_printer *printer, uint32_t row)
{
	if (printer->next == printer->rows.count || printer->rows.items[printer->next] != row)
		return;
	if (printer->next % BATCH_ROWS == 0)
		pool_run_on(MIN(pool_thread_count(), MAX_GROWERS), MIN(BATCH_ROWS, printer->rows.count - printer->next),
			    grow_tree, printer);
	printer->tree = TAKE(printer->batch[printer->next % BATCH_ROWS]);
	printer->next++;
	if (printer->options->style == GRAPH_FLAT || printer->options->style == GRAPH_FOLDED)
		write_chains(printer);
	else
		write_graph(printer, row);
	call_tree_free(TAKE(printer->tree));
}
