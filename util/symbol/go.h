/* go: the table that Go's runtime keeps for its own stack traces (pclntab, from Go 1.18 on), which strip leaves. */
#pragma once

#include "backend.h"
#include "ident/elf_entries.h"
#include "symtab.h"

struct go_table;

/* Null when the file has none that we can read. Borrows `object`. */
struct go_table *go_table_new(const struct elf_file *object);
void go_table_free(struct go_table *table);

void go_table_add_symbols(const struct go_table *table, struct symtab *symbols);
size_t go_table_frames(struct go_table *table, struct source_query query);
