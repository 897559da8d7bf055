/* module: a kernel module's sections have no addresses. Its code gets the loader's, as if it were at MODULE_BASE. */
#pragma once

#include "ident/elf_entries.h"

/* Not 0, which in debug info marks discarded code. */
enum { MODULE_BASE = 0x10000000 };

/* Gives a module's code its addresses. `code` is the module itself, of which `object` may be the debug file. */
void module_place_code(struct elf_file *object, const struct elf_file *code);

/* Applies a module's relocations to a copy of one of its debug sections. Code that has no place is at 0. */
[[nodiscard]] struct error *module_relocate(const struct elf_file *object, const struct elf_section *target,
					    uint8_t *bytes, size_t size);
