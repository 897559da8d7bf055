#include "widgets.h"

#include <wchar.h>
#include <wctype.h>

enum { SHIFT_STEP = 8, MAX_SHIFT = 1 << 16, PRESS_DELETE = 127, PRESS_KILL_LINE = 'U' - '@' };

size_t list_height(int above)
{
	return (size_t)MAX(LINES - above - 1, 1);
}

bool list_move(struct list_position *position, int key, size_t count, size_t height)
{
	size_t step = key == -KEY_UP || key == -KEY_DOWN ? 1 : key == -KEY_HOME || key == -KEY_END ? count : height;
	if (key == -KEY_UP || key == -KEY_PPAGE || key == -KEY_HOME) {
		position->selected -= MIN(step, position->selected);
		position->top -= step > 1 ? MIN(step, position->top) : 0;
	} else if (key == -KEY_DOWN || key == -KEY_NPAGE || key == ' ' || key == -KEY_END) {
		position->selected += step;
		position->top += step > 1 ? step : 0;
	} else if (key == -KEY_RIGHT) {
		position->shift = MIN(position->shift + SHIFT_STEP, MAX_SHIFT);
	} else if (key == -KEY_LEFT && position->shift) {
		position->shift -= SHIFT_STEP;
	} else {
		return key == -KEY_RESIZE;
	}
	return true;
}

void list_settle(struct list_position *position, size_t count, size_t height)
{
	position->selected = MIN(position->selected, MAX(count, 1) - 1);
	position->top = MIN(MIN(position->top, position->selected), MAX(count, height) - height);
	position->top = MAX(position->top + height, position->selected + 1) - height;
}

void list_centre(struct list_position *position, size_t line, size_t height)
{
	position->selected = line;
	position->top = line - MIN(line, height / 2);
}

/* Breaks at a space where there is one. */
static void wrap(const char *text, struct string_list *lines)
{
	while (*text) {
		size_t length = strcspn(text, "\n");
		size_t fitting = screen_fit(text, COLS);
		if (fitting < length) {
			const char *space = memrchr(text, ' ', fitting + 1);
			length = space && space > text ? (size_t)(space - text) : fitting;
		}
		VEC_PUSH(lines, xstrndup(text, length));
		text += length + (text[length] == '\n' || text[length] == ' ');
	}
}

static void draw_page(const char *title, const struct string_list *lines, size_t top, size_t selected, const char *hint)
{
	erase();
	screen_draw_bar(0, A_REVERSE, title);
	for (size_t line = top; line < MIN(lines->count, top + list_height(1)); line++)
		screen_draw_bar((int)(line - top) + 1, line == selected ? A_REVERSE : A_NORMAL, lines->items[line]);
	if (LINES > 2)
		screen_draw_bar(LINES - 1, A_BOLD, hint);
}

void show_text(const char *title, const char *text)
{
	/* The selection is the top line, so that every movement scrolls. */
	struct list_position position = {};
	for (;;) {
		CLEANUP(string_list_release) struct string_list lines = {};
		wrap(text, &lines);
		size_t height = list_height(1);
		size_t tops = MAX(lines.count, height) - height + 1;
		list_settle(&position, tops, 1);
		draw_page(title, &lines, position.selected, SIZE_MAX,
			  tops > 1 ? "Arrows scroll; any other key goes back" : "Press a key to go back");
		int key = screen_read_key();
		if (!list_move(&position, key, tops, height) || (tops == 1 && key != -KEY_RESIZE))
			return;
	}
}

void show_sentences(const char *title, const struct string_list *sentences)
{
	CLEANUP(outbuf_release) struct outbuf text = {};
	VEC_FOR_EACH (sentence, sentences)
		outbuf_printf(&text, "%s\n\n", *sentence);
	show_text(title, sentences->count ? outbuf_text(&text) : "There are none.");
}

int choose_item(const char *title, const struct string_list *items)
{
	struct list_position position = {};
	for (;;) {
		list_settle(&position, items->count, list_height(1));
		draw_page(title, items, position.top, position.selected, "Enter chooses; Esc goes back");
		int key = screen_read_key();
		if (key == PRESS_ENTER || key == -KEY_RIGHT)
			return (int)position.selected;
		if (key_leaves(key) || key == -KEY_LEFT)
			return -1;
		list_move(&position, key, items->count, list_height(1));
	}
}

static void drop_last_character(struct outbuf *text)
{
	const char *start = outbuf_text(text);
	size_t last = 0;
	for (size_t at = 0; start[at]; at += screen_fit(start + at, 0))
		last = at;
	text->size = last;
}

bool ask(const char *question, struct outbuf *answer)
{
	for (;;) {
		CLEANUP(freep) char *line = xasprintf("%s%s_", question, outbuf_text(answer));
		const char *tail = line;
		while (tail[screen_fit(tail, COLS)])
			tail += screen_fit(tail, 0);
		screen_draw_bar(LINES - 1, A_BOLD, tail);

		int key = screen_read_key();
		if (key == PRESS_ENTER || key == PRESS_ESCAPE || key == PRESS_NOTHING_MORE)
			return key == PRESS_ENTER;
		if (key == -KEY_BACKSPACE || key == PRESS_DELETE || key == '\b') {
			drop_last_character(answer);
		} else if (key == PRESS_KILL_LINE) {
			answer->size = 0;
		} else if (key > 0 && iswprint((wint_t)key)) {
			outbuf_printf(answer, "%lc", (wint_t)key);
		}
	}
}
