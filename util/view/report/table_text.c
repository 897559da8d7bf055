#include "graph_text.h"
#include "hierarchy_text.h"
#include "sheet.h"

#include <inttypes.h>

enum { NEAR_AHEAD = 8, FAR_AHEAD = 16 };

static void write_title(const struct report_table *table, struct outbuf *out)
{
	const char *time = table->report->options.profile.filter.time;
	outbuf_string(out, "# ");
	report_table_write_title(table, out);
	if (time) {
		outbuf_string(out, " (time slices: ");
		outbuf_safe(out, time);
		outbuf_char(out, ')');
	}
	outbuf_printf(out, "\n# Event count (approx.): %" PRIu64 "\n#\n", report_table_total(table).period);
}

static void write_row(struct sheet *sheet, const struct report_table *table, uint32_t row, bool colour)
{
	for (unsigned column = 0; column < table->columns.count; column++) {
		enum field field = table->columns.items[column];
		if (field_is_key(field)) {
			labels_write_key(table->labels, row, field, &sheet->cell);
			sheet_write_cell(sheet, column);
		} else {
			sheet_begin_cell(sheet, column);
			sheet_end_cell(sheet, column,
				       report_table_write_measure(table, row, field, colour, sheet->out));
		}
	}
}

/* Rows are printed in another order than they are stored in. A row must have arrived before its spot can be sent for.
 */
static inline void prefetch_rows(const struct histogram *histogram, uint32_t soon, uint32_t later)
{
	prefetch(histogram_spot(histogram, soon));
	prefetch(&histogram_spot(histogram, soon)->frame);
	prefetch(&histogram->rows.items[later]);
	prefetch(histogram_weights(histogram, later));
	prefetch(&histogram_weights(histogram, later)->children);
}

static void write_rows(struct report_table *table, struct console *console)
{
	const struct report_options *options = &table->report->options;
	CLEANUP(sheet_release) struct sheet sheet = { .out = &console->out, .separator = options->separator };
	for (unsigned i = 0; i < table->columns.count; i++)
		sheet_add_field(&sheet, table, table->columns.items[i]);
	if (!options->quiet)
		sheet_write_heading(&sheet);

	CLEANUP(graph_printer_freep)
	struct graph_printer *graphs = graph_printer_new(table, table->order.items, table->order.count, console);
	VEC_FOR_EACH (row, &table->order) {
		if (console->out.failure)
			break;
		if (table->order.items + table->order.count - row > FAR_AHEAD)
			prefetch_rows(table->histogram, row[NEAR_AHEAD], row[FAR_AHEAD]);
		write_row(&sheet, table, *row, console->colour);
		graph_printer_print(graphs, *row);
	}
}

void report_print(struct report *report, struct console *console)
{
	const struct report_options *options = &report->options;
	struct outbuf *out = &console->out;
	if (!options->quiet) {
		sheet_write_sole_values(report, out);
		outbuf_printf(out, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
			      replay_totals(report->profile->replay)->lost_samples);
	}
	VEC_FOR_EACH (events, &report->tables) {
		CLEANUP(report_table_freep)
		struct report_table *table = report_table_new(report, *events, &(struct table_scope){});
		if (!options->quiet)
			write_title(table, out);
		if (options->hierarchy && report->layout.keys.count)
			hierarchy_print(table, console);
		else
			write_rows(table, console);
		outbuf_string(out, "\n\n");
	}
}
