/*
 * symtab: symbols by address, under perf's rules for aliases and for symbols without a size. Those rules are applied
 * only to the addresses that are asked for. All zeros is empty. Add entries, finish, then find.
 */
#pragma once

#include "base/range_map.h"

struct symtab_entry {
	uint64_t address;
	const char *name;
	uint32_t size;
	char binding;
	bool untyped;
	bool indirect; /* an IFUNC's resolver, or after settling an alias of one */
	bool settled; /* it stands for all entries at its address, and has its final size */
};

struct symtab {
	VEC(struct symtab_entry) entries;
	/* Where a symbol without a size at `address` ends at the latest. */
	uint64_t (*sizeless_limit)(void *context, uint64_t address);
	void *context;

	struct range_map enclosing; /* symbols that reach past the start of another */
};

void symtab_finish(struct symtab *table);
void symtab_release(struct symtab *table);

/* Null when the address lies in no symbol. */
const struct symtab_entry *symtab_find(struct symtab *table, uint64_t address);

/* The next symbol whose name has `part` in it, or null: one per address, in order. `*position` starts at 0. */
const struct symtab_entry *symtab_search(struct symtab *table, const char *part, size_t *position);
