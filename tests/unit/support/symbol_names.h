/* symbol_names: what the tests of the symbol layer share. */
#pragma once

#include "unit.h"

#include "symbol/symbols.h"

/* The name at an offset at a time, or "?". */
static inline const char *name_at_time(struct symbols *symbols, uint64_t offset, uint64_t time)
{
	struct symbol symbol;
	if (!symbols_find(symbols, offset, symbols_version_at(symbols, offset, time), &symbol))
		return "?";
	assert_true(offset - symbol.offset < symbol.size);
	return symbol.name;
}

#define assert_name(symbols, offset, name) assert_string_equal(name_at_time(symbols, offset, 0), name)
