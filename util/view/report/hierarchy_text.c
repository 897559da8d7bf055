#include "hierarchy_text.h"

#include "graph_text.h"
#include "sheet.h"

enum { LEVEL_INDENT = 3, COLUMN_GAP = 2 };

/* A table by the keys up to this level's own. */
struct level {
	struct report_table *table;
	enum field key;
	uint32_t *first_child; /* by row: a row of the next level, or NO_INDEX */
	uint32_t *next_sibling; /* by row */
	struct sheet sheet; /* of the key alone */
};

struct line {
	uint32_t level, row;
};

struct outline {
	struct console *console;
	const char *gap;
	struct field_list measures;
	struct level levels[FIELD_COUNT];
	unsigned depth;
	VEC(struct line) lines;
	VEC(uint32_t) leaves;
};

static uint32_t *new_links(const struct report_table *table)
{
	size_t count = table->histogram->rows.count + 1;
	return memset(xreallocarray(nullptr, count, sizeof(uint32_t)), UINT8_MAX, count * sizeof(uint32_t));
}

static void link_levels(struct level *upper, struct level *lower)
{
	upper->first_child = new_links(upper->table);
	lower->next_sibling = new_links(lower->table);
	for (size_t i = lower->table->order.count; i-- > 0;) {
		uint32_t row = lower->table->order.items[i];
		uint32_t parent = histogram_enclosing_row(upper->table->histogram, lower->table->histogram, row);
		lower->next_sibling[row] = upper->first_child[parent];
		upper->first_child[parent] = row;
	}
}

static void outline_init(struct outline *outline, struct report_table *table)
{
	const struct report *report = table->report;
	for (unsigned i = 0; i < table->columns.count; i++) {
		if (field_is_key(table->columns.items[i]))
			outline->levels[outline->depth++].key = table->columns.items[i];
		else
			field_list_add(&outline->measures, table->columns.items[i]);
	}
	struct field_list keys = {};
	for (struct level *level = outline->levels; level < outline->levels + outline->depth; level++) {
		field_list_add(&keys, level->key);
		struct table_scope scope = { .keys = &keys, .without_graphs = true };
		level->table = keys.count == outline->depth ?
				       table :
				       report_table_new(report, table->histogram->events, &scope);
		level->sheet = (struct sheet){ .out = &outline->console->out, .separator = report->options.separator };
		sheet_add_field(&level->sheet, table, level->key);
		if (level > outline->levels)
			link_levels(level - 1, level);
	}
}

static void outline_release(struct outline *outline)
{
	for (unsigned i = 0; i < outline->depth; i++) {
		if (i + 1 < outline->depth)
			report_table_free(outline->levels[i].table);
		free(outline->levels[i].first_child);
		free(outline->levels[i].next_sibling);
		sheet_release(&outline->levels[i].sheet);
	}
	VEC_RELEASE(&outline->lines);
	VEC_RELEASE(&outline->leaves);
}

static void list_lines(struct outline *outline, uint32_t level, uint32_t row)
{
	VEC_PUSH(&outline->lines, { level, row });
	if (level + 1 == outline->depth) {
		VEC_PUSH(&outline->leaves, row);
		return;
	}
	for (uint32_t child = outline->levels[level].first_child[row]; child != NO_INDEX;
	     child = outline->levels[level + 1].next_sibling[child])
		list_lines(outline, level + 1, child);
}

static size_t full_indent(const struct outline *outline)
{
	return outline->levels[0].sheet.separator ? 0 : (outline->depth - 1) * LEVEL_INDENT;
}

static void write_heading(struct outline *outline, const struct report_table *table)
{
	struct outbuf *out = &outline->console->out;
	const struct field_list *measures = &outline->measures;
	outbuf_printf(out, "# %*s", (int)full_indent(outline), "");
	for (unsigned i = 0; i < measures->count; i++)
		outbuf_printf(out, "%*s%s", (int)table->widths[measures->items[i]],
			      report_table_heading(table, measures->items[i]), outline->gap);
	size_t length = 0;
	size_t widest = 0;
	for (size_t i = 0; i < outline->depth; i++) {
		const char *heading = field_heading(outline->levels[i].key);
		heading += strspn(heading, " ");
		const char *joint = i ? " / " : "";
		outbuf_printf(out, "%s%s", joint, heading);
		length += strlen(joint) + strlen(heading);
		widest = MAX(widest, i * LEVEL_INDENT + table->widths[outline->levels[i].key]);
	}

	outbuf_string(out, "\n# ");
	outbuf_fill(out, '.', full_indent(outline));
	for (unsigned i = 0; i < measures->count; i++) {
		outbuf_string(out, i ? table->report->options.separator ?: ".." : "");
		outbuf_fill(out, '.', table->widths[measures->items[i]]);
	}
	outbuf_string(out, outline->gap);
	outbuf_fill(out, '.', MAX(length, widest));
	outbuf_string(out, "\n#\n");
}

static void write_line(struct outline *outline, struct line line)
{
	struct outbuf *out = &outline->console->out;
	struct level *level = &outline->levels[line.level];
	struct sheet *sheet = &level->sheet;
	outbuf_fill(out, ' ', line.level * LEVEL_INDENT);
	for (unsigned i = 0; i < outline->measures.count; i++) {
		enum field measure = outline->measures.items[i];
		sheet_begin_cell(sheet, i);
		size_t taken =
			report_table_write_measure(level->table, line.row, measure, outline->console->colour, out);
		outbuf_fill(out, ' ', MAX(level->table->widths[measure], taken) - taken);
	}
	outbuf_fill(out, ' ', full_indent(outline));
	outbuf_string(out, sheet->separator ?: "");

	labels_write_key(level->table->labels, line.row, level->key, &sheet->cell);
	size_t blanks = strspn(outbuf_text(&sheet->cell), " ");
	sheet->cell.size -= blanks;
	memmove(sheet->cell.data, sheet->cell.data + blanks, sheet->cell.size);
	sheet->columns.items[0].width = outline->levels[outline->depth - 1].table->widths[level->key];
	sheet->columns.items[0].width -= MIN(blanks, sheet->columns.items[0].width);
	sheet_write_cell(sheet, 0);
}

static void write_nothing_below(struct outline *outline, const struct report_table *table, uint32_t level)
{
	size_t indent = table->report->options.separator ? 0 : (outline->depth + level) * LEVEL_INDENT;
	for (unsigned i = 0; i < outline->measures.count; i++)
		indent += table->widths[outline->measures.items[i]] + COLUMN_GAP;
	outbuf_printf(&outline->console->out, "%*sno entry >= %.2f%%\n", (int)indent + COLUMN_GAP, "",
		      table->report->options.percent_limit);
}

void hierarchy_print(struct report_table *table, struct console *console)
{
	const struct report_options *options = &table->report->options;
	CLEANUP(outline_release) struct outline outline = { .console = console, .gap = options->separator ?: "  " };
	outline_init(&outline, table);
	if (!outline.depth)
		return;
	VEC_FOR_EACH (row, &outline.levels[0].table->order)
		list_lines(&outline, 0, *row);
	if (!options->quiet)
		write_heading(&outline, table);

	CLEANUP(graph_printer_freep)
	struct graph_printer *graphs = graph_printer_new(table, outline.leaves.items, outline.leaves.count, console);
	VEC_FOR_EACH (line, &outline.lines) {
		if (console->out.failure)
			break;
		write_line(&outline, *line);
		if (line->level + 1 == outline.depth)
			graph_printer_print(graphs, line->row);
		else if (outline.levels[line->level].first_child[line->row] == NO_INDEX)
			write_nothing_below(&outline, table, line->level);
	}
}
