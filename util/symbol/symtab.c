#include "symtab.h"

#include "base/keyed.h"
#include "symbol/demangle.h"

void symtab_finish(struct symtab *table)
{
	KEYED_SORT(&table->entries);
	const struct symtab_entry *entries = table->entries.items;
	for (size_t i = 0, next = 0; i < table->entries.count; i++) {
		while (next < table->entries.count && entries[next].address == entries[i].address)
			next++;
		if (next < table->entries.count && entries[next].address - entries[i].address < entries[i].size)
			range_map_add(&table->enclosing, entries[i].address,
				      range_end(entries[i].address, entries[i].size), next - 1);
	}
	range_map_finish(&table->enclosing, HIGHEST_VALUE_WINS);
}

void symtab_release(struct symtab *table)
{
	VEC_RELEASE(&table->entries);
	range_map_release(&table->enclosing);
}

/* Higher is better. */
static int kind_rank(const struct symtab_entry *entry)
{
	enum { GLOBAL = 1, NOT_WEAK = 2, TYPED = 4, SIZED = 8 };
	return (entry->size ? SIZED : 0) | (entry->untyped ? 0 : TYPED) | (entry->binding == 'w' ? 0 : NOT_WEAK) |
	       (entry->binding == 'g' ? GLOBAL : 0);
}

/* Fewer leading underscores, then the longer name; perf compares the names as it prints them. */
static int64_t name_rank(const char *name)
{
	enum { MAX_COMPARED = 8192 };
	if (strnlen(name, MAX_COMPARED) == MAX_COMPARED)
		return MAX_COMPARED;
	CLEANUP(outbuf_release) struct outbuf shown = {};
	demangle(name, DEMANGLE_FULL, &shown);
	return (int64_t)shown.size - (int64_t)strspn(outbuf_text(&shown), "_") * INT32_MAX;
}

static const struct symtab_entry *best_alias(const struct symtab_entry *first, const struct symtab_entry *last)
{
	const struct symtab_entry *best = first;
	for (const struct symtab_entry *alias = first + 1; alias <= last; alias++)
		if (kind_rank(alias) > kind_rank(best))
			best = alias;
	int64_t best_rank = INT64_MIN;
	for (const struct symtab_entry *alias = best + 1; alias <= last; alias++) {
		if (kind_rank(alias) != kind_rank(best))
			continue;
		if (best_rank == INT64_MIN)
			best_rank = name_rank(best->name);
		int64_t rank = name_rank(alias->name);
		if (rank > best_rank) {
			best = alias;
			best_rank = rank;
		}
	}
	return best;
}

static uint32_t implied_size(const struct symtab *table, size_t index)
{
	uint64_t address = table->entries.items[index].address;
	uint64_t end = table->sizeless_limit(table->context, address);
	if (index + 1 < table->entries.count)
		end = MIN(end, table->entries.items[index + 1].address);
	return end > address ? (uint32_t)MIN(end - address, UINT32_MAX) : 0;
}

/* Puts the best of the entries at one address in the place of the last, `index`. */
static const struct symtab_entry *settle(struct symtab *table, size_t index)
{
	struct symtab_entry *last = &table->entries.items[index];
	if (last->settled)
		return last;
	const struct symtab_entry *first = last;
	uint32_t stated_size = last->size;
	bool indirect = last->indirect;
	while (first > table->entries.items && first[-1].address == last->address) {
		first--;
		stated_size = MAX(stated_size, first->size);
		indirect |= first->indirect;
	}
	/* As in perf, of several aliases without a size only the last gets one. */
	if (!last->size)
		last->size = stated_size ? stated_size : implied_size(table, index);

	*last = *best_alias(first, last);
	last->indirect = indirect;
	last->settled = true;
	return last;
}

static const struct symtab_entry *settle_if_holds(struct symtab *table, size_t index, uint64_t address)
{
	const struct symtab_entry *entry = settle(table, index);
	return address - entry->address < entry->size ? entry : nullptr;
}

const struct symtab_entry *symtab_find(struct symtab *table, uint64_t address)
{
	size_t rank = KEYED_RANK(&table->entries, address);
	const struct symtab_entry *nearest = rank ? settle_if_holds(table, rank - 1, address) : nullptr;
	if (nearest)
		return nearest;
	const struct range *outer = range_map_find(&table->enclosing, address);
	return outer ? settle_if_holds(table, outer->value, address) : nullptr;
}

const struct symtab_entry *symtab_search(struct symtab *table, const char *part, size_t *position)
{
	enum { AHEAD = 16 };
	const struct symtab_entry *entries = table->entries.items;
	for (bool any_alias_fits = false; *position < table->entries.count;) {
		size_t index = (*position)++;
		if (index + AHEAD < table->entries.count)
			prefetch(entries[index + AHEAD].name);
		any_alias_fits |= strstr(entries[index].name, part) != nullptr;
		if (!any_alias_fits ||
		    (*position < table->entries.count && entries[*position].address == entries[index].address))
			continue;
		const struct symtab_entry *best = settle(table, index);
		if (strstr(best->name, part))
			return best;
		any_alias_fits = false;
	}
	return nullptr;
}
