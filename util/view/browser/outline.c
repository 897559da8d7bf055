#include "outline.h"

#include <limits.h>

enum {
	MARK_WIDTH = 2,
	COLUMN_GAP = 2,
	LEVEL_INDENT = 3,
	KEY_SHARE = 4, /* a key before the last gets at most this part of the screen... */
	LEAST_KEY_WIDTH = 16, /* ...or this much */
};

void outline_init(struct outline *outline, struct report_table *table)
{
	*outline = (struct outline){ .table = table, .unlimited = table->report->options.graph };
	outline->unlimited.threshold = 0;
	outline->trees = xcalloc(table->histogram->rows.count + 1, sizeof(*outline->trees));
}

void outline_release(struct outline *outline)
{
	for (size_t row = 0; outline->table && row < outline->table->histogram->rows.count; row++)
		call_tree_free(outline->trees[row]);
	free(outline->trees);
	report_table_free(outline->table);
	VEC_RELEASE(&outline->lines);
	outbuf_release(&outline->text);
}

static const struct graph_options *graph_options(const struct outline *outline)
{
	return &outline->table->report->options.graph;
}

static bool has_graph(const struct outline *outline, uint32_t row)
{
	const struct call_tree *tree = outline->trees[row];
	return tree ? tree->root.child_count > 0 :
		      call_tree_is_worthwhile(outline->table->histogram, &outline->unlimited, row);
}

bool outline_is_unfolded(const struct outline *outline, uint32_t row)
{
	return outline->trees[row] && outline->trees[row]->root.unfolded;
}

static bool is_trunk(const struct call_tree *tree, const struct call_node *node)
{
	return node == tree->root.children && node->total.period == tree->root.total.period;
}

static void list_children(struct outline *outline, uint32_t row, struct call_node *parent, uint32_t level)
{
	struct call_tree *tree = outline->trees[row];
	bool fractal = graph_options(outline)->style == GRAPH_FRACTAL;
	uint64_t whole = fractal ? parent->total.period - parent->own.period : tree->histogram->totals[0].period;
	for (uint32_t i = 0; i < parent->child_count; i++) {
		struct call_node *node = &parent->children[i];
		call_tree_expand(tree, node); /* to know whether it can be unfolded */
		for (uint32_t position = 0; position < (node->unfolded ? node->length : 1); position++)
			VEC_PUSH(&outline->lines,
				 { row, node, position, level, position || is_trunk(tree, node) ? 0 : whole });
		if (node->unfolded)
			list_children(outline, row, node, level + 1);
	}
}

void outline_refresh(struct outline *outline)
{
	outline->lines.count = 0;
	VEC_FOR_EACH (row, &outline->table->order) {
		VEC_PUSH(&outline->lines, { .row = *row });
		if (outline_is_unfolded(outline, *row))
			list_children(outline, *row, &outline->trees[*row]->root, 1);
	}
}

const struct outline_line *outline_selected(const struct outline *outline)
{
	return outline->position.selected < outline->lines.count ? &outline->lines.items[outline->position.selected] :
								   nullptr;
}

const struct spot *outline_spot(const struct outline *outline, const struct outline_line *line)
{
	return line->node ? call_tree_spot(outline->trees[line->row], line->node->path[line->position]) :
			    histogram_spot(outline->table->histogram, line->row);
}

static void plant_trees(struct outline *outline, const uint32_t *rows, size_t count)
{
	struct histogram *histogram = outline->table->histogram;
	VEC(uint32_t) bare = {};
	for (size_t i = 0; i < count; i++)
		if (!outline->trees[rows[i]] && has_graph(outline, rows[i]))
			VEC_PUSH(&bare, rows[i]);
	CLEANUP(freep) struct chain_list *chains = xcalloc(bare.count + 1, sizeof(*chains));
	histogram_find_chains(histogram, bare.items, bare.count, chains);
	for (size_t i = 0; i < bare.count; i++) {
		bool light = !call_tree_is_worthwhile(histogram, graph_options(outline), bare.items[i]);
		struct call_tree *tree =
			call_tree_new(histogram, light ? &outline->unlimited : graph_options(outline), &chains[i]);
		VEC_RELEASE(&chains[i]);
		call_tree_expand(tree, &tree->root);
		if (tree->root.child_count && is_trunk(tree, tree->root.children))
			tree->root.children->unfolded = true;
		outline->trees[bare.items[i]] = tree;
	}
	VEC_RELEASE(&bare);
}

/* '+', '-' or ' ' */
static char fold_mark(const struct outline *outline, const struct outline_line *line)
{
	const struct call_node *node = line->node;
	if (node ? line->position || (node->length == 1 && !node->child_count) : !has_graph(outline, line->row))
		return ' ';
	return (node ? node->unfolded : outline_is_unfolded(outline, line->row)) ? '-' : '+';
}

bool outline_toggle(struct outline *outline)
{
	const struct outline_line *line = outline_selected(outline);
	if (!line || fold_mark(outline, line) == ' ')
		return false;
	plant_trees(outline, &line->row, 1);
	struct call_node *node = line->node ? line->node : &outline->trees[line->row]->root;
	node->unfolded = !node->unfolded;
	outline_refresh(outline);
	return true;
}

static void unfold_below(struct call_node *node, bool unfolded)
{
	node->unfolded = unfolded;
	for (uint32_t i = 0; i < node->child_count; i++)
		unfold_below(&node->children[i], unfolded);
}

/* Leaves the selection on its row. */
static void unfold_rows(struct outline *outline, const uint32_t *rows, size_t count, bool unfolded)
{
	uint32_t selected = outline_selected(outline)->row;
	if (unfolded)
		plant_trees(outline, rows, count);
	for (size_t i = 0; i < count; i++) {
		struct call_tree *tree = outline->trees[rows[i]];
		if (tree && unfolded)
			call_tree_expand_all(tree);
		if (tree)
			unfold_below(&tree->root, unfolded);
	}
	outline_refresh(outline);
	for (outline->position.selected = 0; outline_selected(outline)->row != selected;)
		outline->position.selected++;
}

void outline_unfold_row(struct outline *outline, bool unfolded)
{
	if (outline_selected(outline))
		unfold_rows(outline, &outline_selected(outline)->row, 1, unfolded);
}

void outline_unfold_all(struct outline *outline, bool unfolded)
{
	/* The light rows can be a hundred thousand. */
	VEC(uint32_t) rows = {};
	VEC_FOR_EACH (row, &outline->table->order)
		if (!unfolded || call_tree_is_worthwhile(outline->table->histogram, graph_options(outline), *row))
			VEC_PUSH(&rows, *row);
	if (outline_selected(outline))
		unfold_rows(outline, rows.items, rows.count, unfolded);
	VEC_RELEASE(&rows);
}

static int column_width(const struct report_table *table, unsigned column)
{
	enum field field = table->columns.items[column];
	int width = (int)MIN(table->widths[field], SHRT_MAX);
	if (!field_is_key(field) || table->report->options.widths)
		return width;
	return column + 1 == table->columns.count ? SHRT_MAX : MIN(width, MAX(COLS / KEY_SHARE, LEAST_KEY_WIDTH));
}

/* Draws the outline's text, and empties it. */
static int draw_text(struct outline *outline, int y, int x, int room, attr_t look)
{
	x = screen_draw(y, x, room, look, outbuf_text(&outline->text));
	outline->text.size = 0;
	return x;
}

/* With `row` NO_INDEX, the headings. */
static void draw_cells(struct outline *outline, int y, uint32_t row, attr_t look)
{
	const struct report_table *table = outline->table;
	int x = MARK_WIDTH - outline->position.shift;
	for (unsigned column = 0; column < table->columns.count; column++) {
		enum field field = table->columns.items[column];
		int width = column_width(table, column);
		attr_t cell_look = look;
		if (row == NO_INDEX) {
			outbuf_printf(&outline->text, "%*s", field_is_key(field) ? 0 : width,
				      report_table_heading(table, field));
		} else if (field_is_key(field)) {
			labels_write_key(table->labels, row, field, &outline->text);
		} else {
			report_table_write_measure(table, row, field, false, &outline->text);
			if (look == A_NORMAL && !field_is_count(field))
				cell_look = screen_heat(heat_of_percent(report_table_percent(table, row, field, 0)));
		}
		draw_text(outline, y, x, width, cell_look);
		x += width + COLUMN_GAP;
	}
}

static void draw_line(struct outline *outline, int y, const struct outline_line *line, attr_t look)
{
	int x = (int)line->level * LEVEL_INDENT - outline->position.shift;
	screen_draw_bar(y, look, "");
	outbuf_char(&outline->text, fold_mark(outline, line));
	draw_text(outline, y, x, 1, look);
	if (!line->node) {
		draw_cells(outline, y, line->row, look);
		return;
	}
	x += MARK_WIDTH;
	if (line->whole) {
		enum heat heat = heat_of_percent(percent_of(line->node->total.period, line->whole));
		write_graph_value(&outline->text, graph_options(outline), line->node->total, line->whole, false);
		x = draw_text(outline, y, x, INT_MAX, look == A_NORMAL ? screen_heat(heat) : look) + 1;
	}
	labels_write_node(outline->table->labels, outline_spot(outline, line), graph_options(outline)->key,
			  &outline->text);
	draw_text(outline, y, x, INT_MAX, look);
}

void outline_draw(struct outline *outline, int y)
{
	struct list_position *position = &outline->position;
	size_t height = list_height(y + 1);
	list_settle(position, outline->lines.count, height);
	draw_cells(outline, y, NO_INDEX, A_BOLD);
	for (size_t i = position->top; i < MIN(outline->lines.count, position->top + height); i++)
		draw_line(outline, ++y, &outline->lines.items[i], i == position->selected ? A_REVERSE : A_NORMAL);
}
