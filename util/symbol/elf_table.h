/* elf_table: which symbols of an ELF table give names, by perf's rules. */
#pragma once

#include "ident/elf_entries.h"
#include "symtab.h"

/* Adds those of the file's SHT_SYMTAB or SHT_DYNSYM, and returns their number. */
size_t elf_table_add(struct symtab *table, const struct elf_file *object, uint32_t section_type);
