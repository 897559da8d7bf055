/* code_file: the bytes of a function in its ELF file, and names for the addresses that its instructions mention. */
#pragma once

#include "cache/finder.h"
#include "symbol/symbols.h"

#include <gelf.h>

struct code_file;

/* Borrows both. Null when the look-up found no ELF file. */
struct code_file *code_file_new(const struct found *found, struct symbols *symbols);
void code_file_free(struct code_file *file);
DEFINE_FREEP(code_file);

struct function_code {
	GElf_Ehdr header;
	const uint8_t *bytes;
	uint64_t address, size;
	const char *section_name;
	size_t section; /* in a module, where every section starts at address 0 */
	bool is_thumb;
};

/* False when the file does not hold the code, as a debug file does not. */
bool code_file_read(struct code_file *file, const struct symbol *symbol, struct function_code *ret);

/* The address of a function by any of its names, not only the one that profiles show. */
bool code_file_find_alias(struct code_file *file, const char *name, uint64_t *address_ret);

struct named_address {
	const char *name; /* raw; null when there is none */
	int64_t distance;
	bool is_slot; /* it is the GOT entry that holds this address */
};

/* For an address that an instruction of `code` mentions. */
struct named_address code_file_name(struct code_file *file, const struct function_code *code, uint64_t address);

/* In a module: what the loader writes into the `size` bytes at `address`, which in the file are a placeholder. */
struct named_address code_file_relocation(struct code_file *file, const struct function_code *code, uint64_t address,
					  uint64_t size);
