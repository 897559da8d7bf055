/* diff_table: one event's rows from several reports, matched by name, and their text. */
#pragma once

#include "view/diff.h"
#include "view/report_table.h"

/* `tables[0]` is the baseline's; another is null where its recording lacks the event. */
void diff_table_print(const struct diff_options *options, struct report_table *const *tables, size_t count,
		      struct console *console);
