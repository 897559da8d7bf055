/* outline: a table as the browser's lines: its rows, and under each whatever of its call graph is unfolded. */
#pragma once

#include "widgets.h"

struct outline_line {
	uint32_t row;
	struct call_node *node; /* Null for the row itself */
	uint32_t position; /* within the node's run */
	uint32_t level;
	uint64_t whole; /* what the node's percentage is of; 0 when it needs none */
};

struct outline {
	struct report_table *table;
	struct call_tree **trees; /* by row; null until first unfolded */
	struct graph_options unlimited; /* for rows under the threshold, whose graphs would be empty */
	VEC(struct outline_line) lines;
	struct list_position position;
	struct outbuf text;
};

/* Takes the table. */
void outline_init(struct outline *outline, struct report_table *table);
void outline_release(struct outline *outline);

/* After the table's rows have changed. */
void outline_refresh(struct outline *outline);

/* Null when there are no lines. */
const struct outline_line *outline_selected(const struct outline *outline);

/* The call or row that a line names. */
const struct spot *outline_spot(const struct outline *outline, const struct outline_line *line);

/* Folds or unfolds the selected line by one level. Returns false if there is nothing under it. */
bool outline_toggle(struct outline *outline);

/* Folds or unfolds everything under the selected row, or under every row that passes the threshold. */
void outline_unfold_row(struct outline *outline, bool unfolded);
void outline_unfold_all(struct outline *outline, bool unfolded);
bool outline_is_unfolded(const struct outline *outline, uint32_t row);

/* Draws the column headings at line `y`, and the lines below them. */
void outline_draw(struct outline *outline, int y);
