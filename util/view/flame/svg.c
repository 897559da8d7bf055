/* Draws a flame graph as a plain SVG: no scripts, with a tooltip on each frame. */
#include "tree.h"

#include <inttypes.h>
#include <math.h>

enum { WIDTH = 1200, MARGIN = 10, ROW = 17, HEADING = 56, TEXT_INSET = 3, BASELINE = 12, SHADES = 3 };
constexpr double CHARACTER_WIDTH = 7.2;
constexpr double NARROWEST = 0.1;

static const char *const kind_classes[] = { "user", "kernel", "inlined", "jit", "unnamed", "command", "merged" };

static const char drawing_style[] = {
#embed "palette.css" suffix(, )
#embed "drawing.css" suffix(, 0)
};

struct box {
	uint64_t period[2], samples; /* by side; the samples are the profile's */
	uint64_t start, next_child_start; /* in periods */
	uint32_t depth;
};

struct drawing {
	const struct flamegraph *graph;
	struct outbuf *out;
	struct flame_tree tree;
	struct box *boxes; /* by node */
	VEC(uint32_t) shown;
	uint32_t rows;
	bool has_hidden;
};

/* Writes at most `limit` characters of text that is already safe for a terminal. */
static void put_escaped(struct outbuf *out, const char *text, size_t limit)
{
	for (; *text && ((*text & 0xc0) == 0x80 || limit--); text++) {
		if (strchr("<>&\"", *text))
			outbuf_printf(out, "&#%d;", *text);
		else
			outbuf_char(out, *text);
	}
}

static const struct label *label_of(const struct drawing *drawing, uint32_t node)
{
	static const struct label root = { .name = "all", .kind = LABEL_COMMAND };
	return node ? &drawing->tree.paths.labels.items[drawing->tree.nodes.items[node].label] : &root;
}

static double share(const struct drawing *drawing, uint64_t period, enum flame_side side)
{
	uint64_t total = drawing->boxes[0].period[side];
	return total ? (double)period / (double)total : 0;
}

static double pixels(const struct drawing *drawing, uint64_t period)
{
	return share(drawing, period, SIDE_PROFILE) * (WIDTH - 2 * MARGIN);
}

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct drawing *drawing = context;
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;
	if (drawing->boxes[a].depth != drawing->boxes[b].depth)
		return COMPARE(drawing->boxes[a].depth, drawing->boxes[b].depth);
	int order = strcmp(label_of(drawing, a)->name, label_of(drawing, b)->name);
	return order ? order : COMPARE(a, b);
}

static void lay_out(struct drawing *drawing)
{
	const struct flame_tree *tree = &drawing->tree;
	struct box *boxes = drawing->boxes = xcalloc(tree->nodes.count, sizeof(*boxes));
	VEC_FOR_EACH (weight, &tree->paths.weights) {
		struct box *box = &boxes[tree->node_of_path[weight->path]];
		box->period[weight->side] += weight->entry->period;
		box->samples += weight->side == SIDE_PROFILE ? weight->entry->samples : 0;
	}
	for (size_t node = tree->nodes.count - 1; node > 0; node--) {
		struct box *parent = &boxes[tree->nodes.items[node].parent];
		parent->period[SIDE_PROFILE] += boxes[node].period[SIDE_PROFILE];
		parent->period[SIDE_BASELINE] += boxes[node].period[SIDE_BASELINE];
		parent->samples += boxes[node].samples;
	}
	VEC_PUSH(&drawing->shown, 0);
	for (uint32_t node = 1; node < tree->nodes.count; node++) {
		boxes[node].depth = boxes[tree->nodes.items[node].parent].depth + 1;
		if (pixels(drawing, boxes[node].period[SIDE_PROFILE]) >= NARROWEST)
			VEC_PUSH(&drawing->shown, node);
		else
			drawing->has_hidden |= boxes[node].samples > 0;
	}
	qsort_r(drawing->shown.items, drawing->shown.count, sizeof(uint32_t), compare_nodes, drawing);
	VEC_FOR_EACH (node, &drawing->shown) {
		struct box *box = &boxes[*node];
		struct box *parent = &boxes[tree->nodes.items[*node].parent];
		box->start = box->next_child_start = parent->next_child_start;
		parent->next_child_start += *node ? box->period[SIDE_PROFILE] : 0;
		drawing->rows = box->depth + 1;
	}
}

static void put_tooltip(const struct drawing *drawing, const struct label *label, const struct box *box)
{
	struct outbuf *out = drawing->out;
	outbuf_string(out, "<title>");
	put_escaped(out, label->name, SIZE_MAX);
	outbuf_printf(out, " (%" PRIu64 " samples, %.2f%%", box->samples,
		      100 * share(drawing, box->period[SIDE_PROFILE], SIDE_PROFILE));
	if (drawing->graph->baseline)
		outbuf_printf(out, ", was %.2f%%", 100 * share(drawing, box->period[SIDE_BASELINE], SIDE_BASELINE));
	outbuf_char(out, ')');
	if (label->profile && label->binary != NO_INDEX) {
		outbuf_char(out, '\n');
		put_escaped(out, names_binary_path(label->profile->names, label->binary), SIZE_MAX);
	}
	outbuf_string(out, "</title>");
}

static void put_box(const struct drawing *drawing, uint32_t node)
{
	struct outbuf *out = drawing->out;
	const struct box *box = &drawing->boxes[node];
	const struct label *label = label_of(drawing, node);
	double x = MARGIN + pixels(drawing, box->start);
	double width = pixels(drawing, box->period[SIDE_PROFILE]);
	uint32_t y = HEADING + ROW * (drawing->graph->inverted ? box->depth : drawing->rows - 1 - box->depth);

	outbuf_string(out, "<g>");
	put_tooltip(drawing, label, box);
	outbuf_printf(out, "<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" ", x, y, width, ROW - 1);
	if (drawing->graph->baseline) {
		double now = share(drawing, box->period[SIDE_PROFILE], SIDE_PROFILE);
		double before = share(drawing, box->period[SIDE_BASELINE], SIDE_BASELINE);
		double change = now > 0 ? fabs(now - before) / MAX(now, before) : 0;
		outbuf_printf(out, "class=\"%s\" fill-opacity=\"%.2f\"/>", now > before ? "grew" : "shrank", change);
	} else {
		outbuf_printf(out, "class=\"%s shade%u\"/>", kind_classes[label->kind],
			      (unsigned)(hash_bytes(label->name, strlen(label->name)) % SHADES));
	}
	double room = (width - TEXT_INSET) / CHARACTER_WIDTH;
	if (room >= 3) {
		bool fits = strlen(label->name) <= (size_t)room;
		outbuf_printf(out, "<text x=\"%.1f\" y=\"%u\">", x + TEXT_INSET, y + BASELINE);
		put_escaped(out, label->name, (size_t)room - !fits);
		outbuf_printf(out, "%s</text>", fits ? "" : "…");
	}
	outbuf_string(out, "</g>\n");
}

static void put_line(struct outbuf *out, const char *class, size_t y, const char *text)
{
	CLEANUP(outbuf_release) struct outbuf safe = {};
	outbuf_safe(&safe, text);
	outbuf_printf(out, "<text class=\"%s\" x=\"%d\" y=\"%zu\">", class, MARGIN, y);
	put_escaped(out, outbuf_text(&safe), SIZE_MAX);
	outbuf_string(out, "</text>\n");
}

static void put_drawing(const struct drawing *drawing)
{
	const struct flamegraph *graph = drawing->graph;
	struct outbuf *out = drawing->out;
	size_t bottom = HEADING + (size_t)ROW * drawing->rows;
	size_t height = bottom + ROW * (graph->caveats->count + 1);
	outbuf_printf(out,
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d "
		      "%zu\">\n<style>\n%s</style>\n"
		      "<rect class=\"page\" width=\"100%%\" height=\"100%%\"/>\n",
		      WIDTH, height, WIDTH, height, drawing_style);
	put_line(out, "title", MARGIN + BASELINE, flamegraph_title(graph));
	CLEANUP(freep)
	char *summary = xasprintf("%" PRIu64 " samples of %s%s%s", drawing->boxes[0].samples,
				  replay_recording(graph->profile->replay)->events.items[graph->event].name,
				  graph->baseline ? "; red frames grew and blue ones shrank" : "",
				  drawing->has_hidden ? "; frames too narrow to see are left out" : "");
	put_line(out, "note", MARGIN + BASELINE + ROW, summary);
	VEC_FOR_EACH (node, &drawing->shown)
		put_box(drawing, *node);
	VEC_FOR_EACH (caveat, graph->caveats)
		put_line(out, "note", bottom += ROW, *caveat);
	outbuf_string(out, "</svg>\n");
}

struct error *flamegraph_write_svg(const struct flamegraph *graph, struct outbuf *out)
{
	struct drawing drawing = { .graph = graph, .out = out };
	struct error *err = flame_tree_init(&drawing.tree, graph, false);
	if (!err) {
		lay_out(&drawing);
		put_drawing(&drawing);
	}
	flame_tree_release(&drawing.tree);
	free(drawing.boxes);
	VEC_RELEASE(&drawing.shown);
	return err;
}
