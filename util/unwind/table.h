/* table: the rules of one binary, or of one function from a JIT, each worked out once. */
#pragma once

#include "image.h"

#include "base/table.h"
#include "unwind/unwind.h"

struct unwind_table {
	struct index_table index;
	VEC(struct rule *) rules;
	struct image code, debug;
	unwind_debug_finder *find_debug; /* Null once it has been called */
	void *context;
	bool is_jit;
};

/* For an address that has no rule yet. */
const struct rule *table_add_rule(struct unwind_table *table, uint64_t key);

static inline const struct rule *table_rule(struct unwind_table *table, uint64_t offset, bool is_return_address)
{
	uint64_t key = offset << 1 | is_return_address;
	INDEX_TABLE_FOR_EACH (index, &table->index, hash_pair(key, 0))
		if (LIKELY(table->rules.items[index]->key == key))
			return table->rules.items[index];
	return table_add_rule(table, key);
}
