/* hierarchy_text: a table as an outline, with a level for each key. */
#pragma once

#include "view/report_table.h"

/* `table` has all the keys. */
void hierarchy_print(struct report_table *table, struct console *console);
