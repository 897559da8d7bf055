#include "sheet.h"

void sheet_release(struct sheet *sheet)
{
	VEC_RELEASE(&sheet->columns);
	outbuf_release(&sheet->cell);
}

void sheet_add_field(struct sheet *sheet, const struct report_table *table, enum field field)
{
	struct sheet_column column = {
		.heading = report_table_heading(table, field),
		.width = table->widths[field],
		.is_number = !field_is_key(field),
		.pads_line = field == FIELD_COMM || field == FIELD_DSO || field == FIELD_PARENT || field == FIELD_PID ||
			     field == FIELD_TID || field == FIELD_TGID,
		.cuts = field_is_key(field) && table->report->options.widths,
	};
	VEC_PUSH(&sheet->columns, column);
}

static const char *gap(const struct sheet *sheet)
{
	return sheet->separator ? sheet->separator : "  ";
}

void sheet_write_heading(struct sheet *sheet)
{
	struct outbuf *out = sheet->out;
	VEC_FOR_EACH (column, &sheet->columns) {
		int width = (int)column->width;
		outbuf_string(out, column == sheet->columns.items ? "# " : gap(sheet));
		outbuf_printf(out, "%*.*s", column->is_number ? width : -width, width, column->heading);
	}
	outbuf_char(out, '\n');
	if (sheet->separator)
		return;
	VEC_FOR_EACH (column, &sheet->columns) {
		outbuf_string(out, column == sheet->columns.items ? "# " : gap(sheet));
		outbuf_fill(out, '.', column->width);
	}
	outbuf_string(out, "\n#\n");
}

void sheet_begin_cell(struct sheet *sheet, size_t column)
{
	if (!sheet->separator)
		outbuf_fill(sheet->out, ' ', 2);
	else if (column)
		outbuf_string(sheet->out, sheet->separator);
}

void sheet_end_cell(struct sheet *sheet, size_t column, size_t taken)
{
	const struct sheet_column *format = &sheet->columns.items[column];
	bool is_last = column + 1 == sheet->columns.count;
	if (taken < format->width && (!is_last || format->pads_line))
		outbuf_fill(sheet->out, ' ', format->width - taken);
	if (is_last)
		outbuf_char(sheet->out, '\n');
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

void sheet_write_cell(struct sheet *sheet, size_t column)
{
	const struct sheet_column *format = &sheet->columns.items[column];
	struct outbuf *cell = &sheet->cell;
	if (format->cuts && cell->size > format->width) {
		cell->size = format->width;
		while (cell->size && continues_character(cell->data[cell->size]))
			cell->size--;
	}
	if (sheet->separator && !format->is_number)
		for (size_t i = 0; i < cell->size; i++)
			if (cell->data[i] == *sheet->separator)
				cell->data[i] = '.';
	sheet_begin_cell(sheet, column);
	outbuf_write(sheet->out, cell->data, cell->size);
	sheet_end_cell(sheet, column, cell->size);
	cell->size = 0;
}

void sheet_write_sole_values(const struct report *report, struct outbuf *out)
{
	for (unsigned i = 0; i < report->layout.columns.count; i++) {
		enum field field = report->layout.columns.items[i];
		const char *value = report_sole_value(report, field);
		if (value) {
			outbuf_printf(out, "# %s: ", field_name(field));
			outbuf_safe(out, value);
			outbuf_char(out, '\n');
		}
	}
}
