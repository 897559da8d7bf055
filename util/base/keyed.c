
#include "base/keyed.h"
#include "base/alloc.h"

#include <string.h>

enum {
	SMALL_DIGIT_BITS = 6,
	LARGE_DIGIT_BITS = 11,
	LARGE_COUNT = 512,
	KEY_BITS = 64,
	FEW_ITEMS = 32,
	SMALL_ITEM_WORDS = 8
};

static void insertion_sort(uint64_t *items, size_t count, size_t words)
{
	for (size_t sorted = 1; sorted < count; sorted++) {
		uint64_t moving[SMALL_ITEM_WORDS];
		uint64_t *place = items + sorted * words;
		if (*(place - words) <= *place)
			continue;
		memcpy(moving, place, words * sizeof(*place));
		while (place > items && *(place - words) > moving[0])
			place -= words;
		memmove(place + words, place, (size_t)(items + sorted * words - place) * sizeof(*place));
		memcpy(place, moving, words * sizeof(*place));
	}
}

/* One pass of a radix sort, on the digit at `shift`. */
static void distribute(const uint64_t *from, uint64_t *to, size_t count, size_t words, unsigned shift, unsigned bits)
{
	size_t positions[1 << LARGE_DIGIT_BITS];
	size_t digits = (size_t)1 << bits;
	memset(positions, 0, digits * sizeof(*positions));
	for (size_t i = 0; i < count; i++)
		positions[(from[i * words] >> shift) & (digits - 1)] += words;
	for (size_t digit = 0, next = 0; digit < digits; digit++) {
		size_t size = positions[digit];
		positions[digit] = next;
		next += size;
	}
	for (size_t i = 0; i < count; i++, from += words) {
		size_t *position = &positions[(*from >> shift) & (digits - 1)];
		uint64_t *item = to + *position;
		*position += words;
		for (size_t word = 0; word < words; word++)
			memcpy(&item[word], &from[word], sizeof(*item));
	}
}

void keyed_sort(void *items, size_t count, size_t item_size)
{
	size_t words = item_size / sizeof(uint64_t);
	uint64_t *from = items;
	uint64_t varying = 0;
	bool sorted = true;
	for (size_t i = 1; i < count; i++) {
		varying |= from[i * words] ^ from[0];
		sorted &= from[i * words] >= from[(i - 1) * words];
	}
	if (sorted)
		return;
	if (count <= FEW_ITEMS && words <= SMALL_ITEM_WORDS) {
		insertion_sort(from, count, words);
		return;
	}

	unsigned bits = count < LARGE_COUNT ? SMALL_DIGIT_BITS : LARGE_DIGIT_BITS;
	CLEANUP(freep) uint64_t *spare = xreallocarray(nullptr, count, item_size);
	uint64_t *to = spare;
	for (unsigned shift = 0; shift < KEY_BITS && varying >> shift; shift += bits) {
		shift += (unsigned)__builtin_ctzll(varying >> shift);
		distribute(from, to, count, words, shift, bits);
		uint64_t *filled = to;
		to = from;
		from = filled;
	}
	if (from != items)
		memcpy(items, from, count * item_size);
}
