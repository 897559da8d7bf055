/* layout: between the offsets that callers give for an ELF file and the addresses of its symbols. */
#pragma once

#include "ident/elf_entries.h"
#include "symbol/symbols.h"

/* Each range's value is what turns its offsets into addresses when added, or its addresses into offsets. */
struct layout {
	struct range_map by_offset, by_address;
};

/* `symbols` is the table in which to look for a vmlinux's reference symbol. */
[[nodiscard]] struct error *layout_init(struct layout *layout, const struct elf_sources *sources,
					const struct elf_file *object, const struct symbol_section *symbols);
void layout_release(struct layout *layout);

bool layout_address(const struct layout *layout, uint64_t offset, uint64_t *ret);
bool layout_offset(const struct layout *layout, uint64_t address, uint64_t *ret);
