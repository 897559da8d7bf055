/* plt: names for the stubs through which a binary calls others, which no symbol table has. */
#pragma once

#include "symtab.h"

#include "base/arena.h"
#include "ident/elf_entries.h"

bool section_is_plt(const struct elf_section *section);

/* Adds NAME@plt for each stub to `table`. `functions` names the IFUNC behind a slot that has no symbol. */
void plt_add_symbols(const struct elf_file *object, struct symtab *functions, struct arena *names,
		     struct symtab *table);
