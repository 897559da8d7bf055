/* graph_text: the call graphs under a table's rows. They are grown a batch ahead, on the worker pool. */
#pragma once

#include "view/report_table.h"

struct graph_printer;

/* `rows` are those that will be printed, in that order. Borrows the table and the console. */
struct graph_printer *graph_printer_new(struct report_table *table, const uint32_t *rows, size_t count,
					struct console *console);
void graph_printer_free(struct graph_printer *printer);
DEFINE_FREEP(graph_printer);

/* Prints the graph of the next of the rows, if it has one. */
void graph_printer_print(struct graph_printer *printer, uint32_t row);
