#include "listing.h"

#include "widgets.h"

#include <limits.h>

enum { PERCENT_WIDTH = 7, OFFSET_WIDTH = 6, HEADING_LINES = 1 };

static const char help[] = "Up Down PgUp PgDn Space Home End   move\n"
			   "Left Right                         scroll sideways\n"
			   "H                                  go to the hottest instruction\n"
			   "Tab Shift-Tab                      go to the next cooler or hotter one\n"
			   "Enter                              follow a jump\n"
			   "s                                  show or hide the source\n"
			   "o                                  show instructions as objdump does, or briefly\n"
			   "w                                  show the notes on this function\n"
			   "q Esc                              go back\n";

struct listing {
	const struct annotation *annotation;
	uint32_t event;
	VEC(uint32_t) shown, hot; /* lines; `hot` has the hottest first */
	size_t hot_position;
	struct list_position position;
	bool hide_source, raw;
	struct outbuf text;
};

static void listing_release(struct listing *listing)
{
	VEC_RELEASE(&listing->shown);
	VEC_RELEASE(&listing->hot);
	outbuf_release(&listing->text);
}

static uint64_t period_of(const struct listing *listing, uint32_t line)
{
	const struct profile_total *counts = listing->annotation->lines.items[line].counts;
	return counts ? counts[listing->event].period : 0;
}

static int compare_heat(const void *first, const void *second, void *listing)
{
	uint32_t a = *(const uint32_t *)first;
	uint32_t b = *(const uint32_t *)second;
	return COMPARE(period_of(listing, b), period_of(listing, a)) ?: COMPARE(a, b);
}

/* Lists the lines anew, and selects the first of them at or after `wanted`. */
static void go_to(struct listing *listing, uint32_t wanted)
{
	size_t selected = 0;
	listing->shown.count = 0;
	for (uint32_t index = 0; index < listing->annotation->lines.count; index++) {
		const struct annotation_line *line = &listing->annotation->lines.items[index];
		if (line->kind == LINE_SOURCE && (listing->hide_source || (!line->text && !line->file)))
			continue;
		VEC_PUSH(&listing->shown, index);
		selected += index < wanted;
	}
	list_centre(&listing->position, selected, list_height(HEADING_LINES));
}

static void go_to_hot(struct listing *listing, size_t position)
{
	if (!listing->hot.count)
		return;
	listing->hot_position = position % listing->hot.count;
	go_to(listing, listing->hot.items[listing->hot_position]);
}

static void draw_line(struct listing *listing, int y, uint32_t index, bool selected)
{
	const struct annotation *annotation = listing->annotation;
	const struct annotation_line *line = &annotation->lines.items[index];
	struct outbuf *text = &listing->text;
	double percent = percent_of(period_of(listing, index), annotation->totals[listing->event].period);
	text->size = 0;
	if (percent > 0)
		write_percent(text, percent, PERCENT_WIDTH, false);
	else
		outbuf_fill(text, ' ', PERCENT_WIDTH);

	attr_t look = screen_heat(heat_of_percent(percent));
	if (line->kind != LINE_SOURCE) {
		outbuf_hex(text, line->address - (listing->raw ? 0 : annotation->address), OFFSET_WIDTH + 2, ' ');
		outbuf_printf(text, "%c   %s", line->is_target ? ':' : ' ',
			      listing->raw ? line->text : line->brief_text);
	} else if (line->text) {
		look = A_BOLD;
		outbuf_printf(text, "  %*u  %s", OFFSET_WIDTH, line->line_number, line->text);
	} else {
		look = A_BOLD;
		outbuf_printf(text, "  %*s  %s:%u", OFFSET_WIDTH, "", path_base(line->file), line->line_number);
	}
	look = selected ? A_REVERSE : look;
	screen_draw_bar(y, look, "");
	screen_draw(y, -listing->position.shift, INT_MAX, look, outbuf_text(text));
}

static void draw(struct listing *listing)
{
	const struct annotation *annotation = listing->annotation;
	struct list_position *position = &listing->position;
	size_t height = list_height(HEADING_LINES);
	list_settle(position, listing->shown.count, height);
	erase();
	CLEANUP(freep) char *title = xasprintf("%s  %s", annotation->name, annotation->binary_path);
	screen_draw_bar(0, A_REVERSE, title);
	for (size_t i = position->top; i < MIN(listing->shown.count, position->top + height); i++)
		draw_line(listing, (int)(i - position->top) + HEADING_LINES, listing->shown.items[i],
			  i == position->selected);
	if (LINES > HEADING_LINES + 1)
		screen_draw_bar(LINES - 1, A_BOLD,
				annotation->notes.count ? annotation->notes.items[0] : "Press ? for help");
}

static void apply_key(struct listing *listing, int key)
{
	uint32_t selected = listing->shown.items[listing->position.selected];
	const struct annotation_line *line = &listing->annotation->lines.items[selected];
	if (key == 'H') {
		go_to_hot(listing, 0);
	} else if (key == PRESS_TAB || key == -KEY_BTAB) {
		go_to_hot(listing, listing->hot_position + (key == PRESS_TAB ? 1 : listing->hot.count - 1));
	} else if (key == PRESS_ENTER && line->kind == LINE_JUMP && line->target != NO_INDEX) {
		go_to(listing, line->target);
	} else if (key == 's') {
		listing->hide_source = !listing->hide_source;
		go_to(listing, selected);
	} else if (key == 'o') {
		listing->raw = !listing->raw;
	} else if (key == 'w') {
		show_sentences("Notes", &listing->annotation->notes);
	} else if (key_asks_for_help(key)) {
		show_text("Keys", help);
	}
}

void listing_browse(const struct annotation *annotation, uint32_t event)
{
	CLEANUP(listing_release) struct listing listing = { .annotation = annotation, .event = event };
	for (uint32_t line = 0; line < annotation->lines.count; line++)
		if (period_of(&listing, line))
			VEC_PUSH(&listing.hot, line);
	if (listing.hot.count)
		qsort_r(listing.hot.items, listing.hot.count, sizeof(*listing.hot.items), compare_heat, &listing);
	go_to(&listing, listing.hot.count ? listing.hot.items[0] : 0);
	while (listing.shown.count) {
		draw(&listing);
		int key = screen_read_key();
		if (list_move(&listing.position, key, listing.shown.count, list_height(HEADING_LINES)))
			continue;
		if (key_leaves(key) || key == -KEY_LEFT)
			return;
		apply_key(&listing, key);
	}
}
