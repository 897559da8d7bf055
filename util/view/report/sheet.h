/* sheet: columns of text as perf lays them out, with a comment for a heading. Reports and diffs share it. */
#pragma once

#include "view/report_table.h"

struct sheet_column {
	const char *heading;
	size_t width;
	bool is_number; /* its heading is aligned to the right */
	bool pads_line; /* it is filled to its width even at the end of a line */
	bool cuts; /* longer text is cut to its width */
};

struct sheet {
	struct outbuf *out;
	const char *separator; /* Null for two spaces */
	VEC(struct sheet_column) columns;
	struct outbuf cell; /* for the caller to fill */
};

void sheet_release(struct sheet *sheet);

/* Adds the column for one of a table's fields. */
void sheet_add_field(struct sheet *sheet, const struct report_table *table, enum field field);

void sheet_write_heading(struct sheet *sheet);

/* A cell is begun, written to `out` and ended with the width that it took. The last one ends the line. */
void sheet_begin_cell(struct sheet *sheet, size_t column);
void sheet_end_cell(struct sheet *sheet, size_t column, size_t taken);

/* Writes a whole cell from `sheet->cell`, and empties that. */
void sheet_write_cell(struct sheet *sheet, size_t column);

/* The comment lines that name what single-valued filters have taken out of the columns. */
void sheet_write_sole_values(const struct report *report, struct outbuf *out);
