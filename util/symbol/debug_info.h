/* debug_info: from an address to its inlined calls and lines, by a binary's DWARF and the files that this names. */
#pragma once

#include "backend.h"
#include "ident/elf_entries.h"

struct debug_info;

/* Null if `object` has no DWARF. It borrows both. */
struct debug_info *debug_info_new(const struct elf_file *object, const struct elf_sources *sources);
void debug_info_free(struct debug_info *info);

size_t debug_info_frames(struct debug_info *info, struct source_query query);
