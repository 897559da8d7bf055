#include "view/browser.h"

#include "listing.h"
#include "outline.h"
#include "view/caveats.h"
#include "view/header.h"

#include <inttypes.h>

enum { HEADING_LINES = 2 };

static const char help[] = "Up Down PgUp PgDn Space Home End   move\n"
			   "Left Right                         scroll sideways\n"
			   "Enter +                            unfold or fold one level of the call graph\n"
			   "e c                                unfold or fold all of this row\n"
			   "E C                                unfold or fold every row\n"
			   "G                                  switch between callers and callees\n"
			   "a                                  annotate this function\n"
			   "/                                  filter symbols by name\n"
			   "t                                  zoom into this thread, or out again\n"
			   "d                                  zoom into this binary, or out again\n"
			   "k                                  zoom into the kernel, or out again\n"
			   "m                                  menu for this line\n"
			   "L                                  set the percent limit\n"
			   "Tab Shift-Tab                      next or previous event\n"
			   "i                                  show the recording's header\n"
			   "w                                  show the warnings\n"
			   "Esc                                drop the filter, or zoom out\n"
			   "q                                  quit\n";

struct browser {
	struct report *report;
	struct annotator *annotator;
	struct string_list caveats;
	size_t table; /* among the report's */
	struct outline outline;
	struct table_scope scope;
	uint32_t zoomed_task, zoomed_binary; /* the binary is NO_INDEX when not zoomed */
	struct outbuf filter;
	const char *message; /* until the next key */
};

static void browser_release(struct browser *browser)
{
	outline_release(&browser->outline);
	annotator_free(browser->annotator);
	string_list_release(&browser->caveats);
	outbuf_release(&browser->filter);
}

/* What a row is called, whichever table it is in. */
static void name_row(const struct report_table *table, uint32_t row, struct outbuf *name)
{
	const struct field_list *keys = &table->histogram->options.keys;
	name->size = 0;
	for (unsigned i = 0; i < keys->count; i++) {
		labels_write_key(table->labels, row, keys->items[i], name);
		outbuf_char(name, '\n');
	}
}

static void select_named_row(struct outline *outline, const char *wanted)
{
	CLEANUP(outbuf_release) struct outbuf name = {};
	outline->position.selected = outline->position.top = 0;
	for (size_t i = 0; *wanted && i < outline->lines.count; i++) {
		name_row(outline->table, outline->lines.items[i].row, &name);
		if (text_equal(outbuf_text(&name), wanted)) {
			list_centre(&outline->position, i, list_height(HEADING_LINES));
			return;
		}
	}
}

enum change { SAME_SUMS, NEW_SUMS };

/* Shows the rows that the zooms and the filter leave, keeping the selection if it is among them. */
static void update(struct browser *browser, enum change change)
{
	struct outline *outline = &browser->outline;
	CLEANUP(outbuf_release) struct outbuf selected = {};
	if (outline->table && outline_selected(outline))
		name_row(outline->table, outline_selected(outline)->row, &selected);
	if (change == NEW_SUMS) {
		outline_release(outline);
		outline_init(outline, report_table_new(browser->report, browser->report->tables.items[browser->table],
						       &browser->scope));
	}
	const char *part = browser->filter.size ? outbuf_text(&browser->filter) : nullptr;
	report_table_select(outline->table, &(struct row_filter){ browser->zoomed_binary, part });
	outline_refresh(outline);
	select_named_row(outline, outbuf_text(&selected));
}

static void write_task(const struct browser *browser, uint32_t index, struct outbuf *out)
{
	const struct task *task = replay_task(browser->report->profile->replay, index);
	outbuf_safe(out, task->comm);
	outbuf_printf(out, "(%d)", task->tid);
}

static void draw_title(struct browser *browser)
{
	const struct report_table *table = browser->outline.table;
	CLEANUP(outbuf_release) struct outbuf title = {};
	report_table_write_title(table, &title);
	if (browser->report->tables.count > 1)
		outbuf_printf(&title, " (%zu of %zu)", browser->table + 1, browser->report->tables.count);
	if (browser->scope.one_thread) {
		outbuf_string(&title, ", Thread: ");
		write_task(browser, browser->zoomed_task, &title);
	}
	if (browser->zoomed_binary != NO_INDEX)
		outbuf_printf(&title, ", DSO: %s",
			      names_binary_name(browser->report->profile->names, browser->zoomed_binary));
	if (browser->filter.size) {
		outbuf_string(&title, ", Filter: ");
		outbuf_safe(&title, outbuf_text(&browser->filter));
	}
	outbuf_printf(&title, ", Event count (approx.): %" PRIu64, report_table_total(table).period);
	screen_draw_bar(0, A_REVERSE, outbuf_text(&title));
}

static void draw_status(const struct browser *browser)
{
	const struct histogram_options *options = &browser->outline.table->histogram->options;
	CLEANUP(outbuf_release) struct outbuf status = {};
	outbuf_string(&status, browser->outline.lines.count ? "Press ? for help" : "No row matches: Esc goes back");
	if (options->node_detail)
		outbuf_printf(&status, "; graphs lead to %s (G)", options->callers_first ? "callees" : "callers");
	if (browser->caveats.count)
		outbuf_printf(&status, "; %zu warning%s (w)", browser->caveats.count,
			      browser->caveats.count > 1 ? "s" : "");
	screen_draw_bar(LINES - 1, A_BOLD, browser->message ? browser->message : outbuf_text(&status));
}

static void draw(struct browser *browser)
{
	erase();
	draw_title(browser);
	outline_draw(&browser->outline, HEADING_LINES - 1);
	if (LINES > HEADING_LINES + 1)
		draw_status(browser);
}

/* Null when there are no lines. */
static const struct spot *selected_spot(const struct browser *browser)
{
	const struct outline_line *line = outline_selected(&browser->outline);
	return line ? outline_spot(&browser->outline, line) : nullptr;
}

static uint32_t selected_task(const struct browser *browser)
{
	return browser->outline.table->histogram->rows.items[outline_selected(&browser->outline)->row].task;
}

static void annotate(struct browser *browser)
{
	const struct spot *spot = selected_spot(browser);
	if (!spot || spot->function == NO_INDEX) {
		browser->message = "Only a line that names a function can be annotated";
		return;
	}
	screen_draw_bar(LINES - 1, A_BOLD, "Disassembling...");
	refresh();
	CLEANUP(annotation_freep) struct annotation *annotation = nullptr;
	uint32_t function = names_symbol(browser->report->profile->names, spot->frame);
	CLEANUP(error_freep) struct error *err = annotator_annotate(browser->annotator, function, &annotation);
	if (!err) {
		listing_browse(annotation, browser->report->tables.items[browser->table].items[0]);
		return;
	}
	CLEANUP(outbuf_release) struct outbuf reason = {};
	outbuf_safe(&reason, err->message);
	show_text("Cannot annotate", outbuf_text(&reason));
}

static void zoom_thread(struct browser *browser)
{
	if (!browser->scope.one_thread && !selected_spot(browser))
		return;
	browser->scope.one_thread = !browser->scope.one_thread;
	if (browser->scope.one_thread) {
		browser->zoomed_task = selected_task(browser);
		browser->scope.tid = replay_task(browser->report->profile->replay, browser->zoomed_task)->tid;
	}
	update(browser, NEW_SUMS);
}

static void zoom_to(struct browser *browser, uint32_t binary)
{
	if (browser->zoomed_binary == NO_INDEX && binary == NO_INDEX) {
		browser->message = "There is no such binary to zoom into";
		return;
	}
	browser->zoomed_binary = browser->zoomed_binary == NO_INDEX ? binary : NO_INDEX;
	update(browser, SAME_SUMS);
}

static void zoom_binary(struct browser *browser)
{
	zoom_to(browser, selected_spot(browser) ? selected_spot(browser)->binary : NO_INDEX);
}

static void zoom_kernel(struct browser *browser)
{
	const struct histogram *histogram = browser->outline.table->histogram;
	const struct catalog *catalog = replay_catalog(histogram->profile->replay);
	uint32_t kernel = NO_INDEX;
	for (uint32_t row = 0; row < histogram->rows.count && kernel == NO_INDEX; row++) {
		uint32_t binary = histogram_spot(histogram, row)->binary;
		if (binary != NO_INDEX && catalog_identity(catalog, binary)->kind == BINARY_KERNEL)
			kernel = binary;
	}
	if (kernel != NO_INDEX && browser->zoomed_binary != kernel)
		browser->zoomed_binary = NO_INDEX;
	zoom_to(browser, kernel);
}

static void back_out(struct browser *browser)
{
	if (browser->filter.size) {
		browser->filter.size = 0;
		update(browser, SAME_SUMS);
	} else if (browser->zoomed_binary != NO_INDEX) {
		zoom_binary(browser);
	} else if (browser->scope.one_thread) {
		zoom_thread(browser);
	} else {
		browser->message = "Press q to quit";
	}
}

static void show_menu(struct browser *browser)
{
	const struct spot *spot = selected_spot(browser);
	if (!spot)
		return;
	struct names *names = browser->report->profile->names;
	void (*actions[3])(struct browser *);
	CLEANUP(string_list_release) struct string_list items = {};
	if (spot->function != NO_INDEX) {
		actions[items.count] = annotate;
		VEC_PUSH(&items,
			 xasprintf("Annotate %s", names_function_name(names, names_symbol(names, spot->frame))));
	}
	CLEANUP(outbuf_release) struct outbuf thread = {};
	write_task(browser, selected_task(browser), &thread);
	actions[items.count] = zoom_thread;
	VEC_PUSH(&items, xasprintf("Zoom %s the thread %s", browser->scope.one_thread ? "out of" : "into",
				   outbuf_text(&thread)));
	bool zoomed = browser->zoomed_binary != NO_INDEX;
	if (zoomed || spot->binary != NO_INDEX) {
		actions[items.count] = zoom_binary;
		VEC_PUSH(&items, xasprintf("Zoom %s the binary %s", zoomed ? "out of" : "into",
					   names_binary_name(names, zoomed ? browser->zoomed_binary : spot->binary)));
	}
	int choice = choose_item("Menu", &items);
	if (choice >= 0)
		actions[choice](browser);
}

static void ask_filter(struct browser *browser)
{
	CLEANUP(outbuf_release) struct outbuf answer = {};
	if (!ask("Symbols that contain: ", &answer))
		return;
	browser->filter.size = 0;
	outbuf_write(&browser->filter, answer.data, answer.size);
	update(browser, SAME_SUMS);
}

static void ask_limit(struct browser *browser)
{
	CLEANUP(outbuf_release) struct outbuf answer = {};
	if (!ask("Hide rows and calls under this percentage: ", &answer))
		return;
	CLEANUP(error_freep)
	struct error *err = report_parse_percent_limit(&browser->report->options, outbuf_text(&answer), false);
	if (err)
		browser->message = "That is not a percentage";
	else
		update(browser, NEW_SUMS);
}

static void invert(struct browser *browser)
{
	const struct outline_line *line = outline_selected(&browser->outline);
	bool was_unfolded = line && outline_is_unfolded(&browser->outline, line->row);
	browser->scope.inverted = !browser->scope.inverted;
	update(browser, NEW_SUMS);
	if (was_unfolded)
		outline_toggle(&browser->outline);
}

static void switch_event(struct browser *browser, bool forwards)
{
	size_t count = browser->report->tables.count;
	if (count == 1) {
		browser->message = "There is no other event";
		return;
	}
	browser->table = (browser->table + (forwards ? 1 : count - 1)) % count;
	browser->outline.lines.count = 0; /* start at the top */
	update(browser, NEW_SUMS);
}

static void show_header(const struct browser *browser)
{
	const struct replay *replay = browser->report->profile->replay;
	CLEANUP(outbuf_release) struct outbuf header = {};
	header_print_known(replay_recording(replay), replay_catalog(replay), true, &header);
	show_text("Header", outbuf_text(&header));
}

static void apply_fold_key(struct outline *outline, int key)
{
	const struct outline_line *line = outline_selected(outline);
	if (key == '+')
		outline_toggle(outline);
	else if (line && (key == 'e' || key == 'c'))
		outline_unfold_row(outline, key == 'e' && !outline_is_unfolded(outline, line->row));
	else if (key == 'E' || key == 'C')
		outline_unfold_all(outline, key == 'E');
}

static void apply_key(struct browser *browser, int key)
{
	static const struct {
		int key;
		void (*act)(struct browser *browser);
	} bindings[] = {
		{ 'a', annotate },	    { 't', zoom_thread },    { 'd', zoom_binary }, { 'k', zoom_kernel },
		{ '/', ask_filter },	    { 'L', ask_limit },	     { 'G', invert },	   { 'm', show_menu },
		{ PRESS_ESCAPE, back_out }, { -KEY_LEFT, back_out },
	};
	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		if (bindings[i].key == key)
			bindings[i].act(browser);
	if (key == PRESS_ENTER && !outline_toggle(&browser->outline))
		show_menu(browser);
	else if (key == PRESS_TAB || key == -KEY_BTAB)
		switch_event(browser, key == PRESS_TAB);
	else if (key == 'i')
		show_header(browser);
	else if (key == 'w')
		show_sentences("Warnings", &browser->caveats);
	else if (key_asks_for_help(key))
		show_text("Keys", help);
	else
		apply_fold_key(&browser->outline, key);
}

struct error *browser_run(struct report *report, const struct annotator_options *annotation)
{
	TRY(screen_open());
	report->options.separator = nullptr;
	CLEANUP(browser_release)
	struct browser browser = {
		.report = report,
		.annotator = annotator_new(report->profile, annotation),
		.scope.unordered = true,
		.zoomed_binary = NO_INDEX,
	};
	outbuf_string(&browser.filter, report->options.symbol_filter ?: "");
	update(&browser, NEW_SUMS);
	caveats_of_profile(report->profile, &browser.caveats);
	for (;;) {
		draw(&browser);
		int key = screen_read_key();
		browser.message = nullptr;
		if (key == 'q' || key == PRESS_NOTHING_MORE)
			break;
		if (!list_move(&browser.outline.position, key, browser.outline.lines.count, list_height(HEADING_LINES)))
			apply_key(&browser, key);
	}
	screen_close();
	return nullptr;
}
