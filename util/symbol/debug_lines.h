/* debug_lines: a unit's line table. */
#pragma once

#include "debug_unit.h"

#include "symbol/symbols.h"

struct line_table;

/* An absent or damaged table has no lines, or those before the damage. */
struct line_table *line_table_new(const struct unit *unit);
void line_table_free(struct line_table *table);

/* These set the frame's file and line. */
bool line_table_locate(struct line_table *table, uint64_t address, struct source_frame *frame);
void line_table_describe(struct line_table *table, uint64_t file, uint32_t line, struct source_frame *frame);
