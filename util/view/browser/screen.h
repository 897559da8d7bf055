/* screen: the terminal, through ncurses. There is one, so its state is process-wide. */
#pragma once

#include "view/report_table.h"

#include <curses.h>

/* Keys are characters, ncurses' KEY_ values negated, or these. */
enum {
	PRESS_ENTER = '\n',
	PRESS_TAB = '\t',
	PRESS_ESCAPE = 27,
	PRESS_NOTHING_MORE = -1, /* the terminal has gone away */
};

[[nodiscard]] struct error *screen_open(void);
void screen_close(void);

/* Shows what has been drawn and waits. A resize is the key -KEY_RESIZE. */
int screen_read_key(void);

static inline bool key_leaves(int key)
{
	return key == 'q' || key == PRESS_ESCAPE || key == PRESS_NOTHING_MORE;
}

static inline bool key_asks_for_help(int key)
{
	return key == '?' || key == 'h' || key == -KEY_F(1);
}

attr_t screen_heat(enum heat heat);

/* Draws safe text from column `x`, which may be off the screen, in at most `room` columns. Returns where it ends. */
int screen_draw(int y, int x, int room, attr_t look, const char *text);

/* Fills a line, and draws `text` on it. */
void screen_draw_bar(int y, attr_t look, const char *text);

/* How many bytes of `text` fit in `room` columns; at least one character. */
size_t screen_fit(const char *text, int room);
