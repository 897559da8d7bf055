/* widgets: moving about a list, and the small dialogues that cover the screen. */
#pragma once

#include "screen.h"

/* A place in a list that is taller and wider than the screen. All zeros is its start. */
struct list_position {
	size_t selected, top;
	int shift; /* columns off the left edge */
};

/* The lines of the screen between `above` lines at the top and a status line. At least one. */
size_t list_height(int above);

/* Applies a movement key. Returns whether it was one. */
bool list_move(struct list_position *position, int key, size_t count, size_t height);

/* Brings the selection within the list and into view. */
void list_settle(struct list_position *position, size_t count, size_t height);
void list_centre(struct list_position *position, size_t line, size_t height);

/* Shows lines of safe text, wrapped, until a key that is not a movement is pressed. */
void show_text(const char *title, const char *text);
void show_sentences(const char *title, const struct string_list *sentences);

/* Returns the index of the chosen item, or -1. */
int choose_item(const char *title, const struct string_list *items);

/* Reads a line at the foot of the screen into `answer`. Returns false if the user backs out. */
bool ask(const char *question, struct outbuf *answer);
