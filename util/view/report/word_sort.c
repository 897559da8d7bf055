#include "word_sort.h"

#include "base/alloc.h"

#include <string.h>

enum { DIGIT_BITS = 8, DIGIT_VALUES = 1 << DIGIT_BITS, FEW_ITEMS = 48 };

struct worded {
	uint64_t word;
	uint32_t item;
};

struct sorter {
	unsigned word_count;
	word_source *source;
	void *context;
	struct worded *spare;
};

static void sort_few(struct worded *items, size_t count)
{
	for (size_t sorted = 1; sorted < count; sorted++) {
		struct worded moving = items[sorted];
		size_t place = sorted;
		for (; place && items[place - 1].word > moving.word; place--)
			items[place] = items[place - 1];
		items[place] = moving;
	}
}

/* A radix sort on just the bits that vary. */
static void sort_many(struct worded *items, size_t count, uint64_t varying, struct worded *spare)
{
	struct worded *from = items;
	while (varying) {
		int shift = __builtin_ctzll(varying);
		varying &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);
		size_t places[DIGIT_VALUES + 1] = { 0 };
		for (size_t i = 0; i < count; i++)
			places[(from[i].word >> shift) % DIGIT_VALUES + 1]++;
		for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
			places[digit] += places[digit - 1];
		struct worded *to = from == items ? spare : items;
		for (size_t i = 0; i < count; i++)
			to[places[(from[i].word >> shift) % DIGIT_VALUES]++] = from[i];
		from = to;
	}
	if (from != items)
		memcpy(items, from, count * sizeof(*items));
}

static void sort_from_word(const struct sorter *sorter, struct worded *items, size_t count, unsigned word)
{
	uint64_t varying = 0;
	for (; count > 1 && !varying && word < sorter->word_count; word++) {
		for (size_t i = 0; i < count; i++) {
			items[i].word = sorter->source(sorter->context, items[i].item, word);
			varying |= items[i].word ^ items[0].word;
		}
	}
	if (!varying)
		return;
	if (count <= FEW_ITEMS)
		sort_few(items, count);
	else
		sort_many(items, count, varying, sorter->spare);
	for (size_t start = 0, end; start < count; start = end) {
		for (end = start + 1; end < count && items[end].word == items[start].word;)
			end++;
		sort_from_word(sorter, items + start, end - start, word);
	}
}

void sort_by_words(uint32_t *items, size_t count, unsigned word_count, word_source *source, void *context)
{
	CLEANUP(freep) struct worded *worded = xreallocarray(NULL, count + 1, 2 * sizeof(*worded));
	for (size_t i = 0; i < count; i++)
		worded[i].item = items[i];
	sort_from_word(&(struct sorter){ word_count, source, context, worded + count }, worded, count, 0);
	for (size_t i = 0; i < count; i++)
		items[i] = worded[i].item;
}
