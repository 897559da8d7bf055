#include "word_sort.h"

#include "base/alloc.h"
#include "base/keyed.h"

struct worded {
	uint64_t word;
	uint32_t item;
};

struct sorter {
	unsigned word_count;
	word_source *source;
	void *context;
};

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
	keyed_sort(items, count, sizeof(*items));
	for (size_t start = 0, end; start < count; start = end) {
		for (end = start + 1; end < count && items[end].word == items[start].word;)
			end++;
		sort_from_word(sorter, items + start, end - start, word);
	}
}

void sort_by_words(uint32_t *items, size_t count, unsigned word_count, word_source *source, void *context)
{
	CLEANUP(freep) struct worded *worded = xreallocarray(nullptr, count, sizeof(*worded));
	for (size_t i = 0; i < count; i++)
		worded[i].item = items[i];
	sort_from_word(&(struct sorter){ word_count, source, context }, worded, count, 0);
	for (size_t i = 0; i < count; i++)
		items[i] = worded[i].item;
}
