/* The structures under the symbol layer, against naive models. */
#include "support/unit.h"

#include "../../util/symbol/timeline.h"
#include "base/keyed.h"

enum { ROUNDS = 200, SPACE = 100, MAX_RANGES = 40 };

static struct range_map random_ranges(uint64_t *seed)
{
	struct range_map ranges = {};
	for (uint64_t value = 0, count = random_next(seed) % MAX_RANGES; value < count; value++) {
		uint64_t start = random_next(seed) % SPACE;
		range_map_add(&ranges, start, start + random_next(seed) % (SPACE / 4), value);
	}
	return ranges;
}

static uint32_t naive_find(const struct range_map *ranges, uint64_t address, uint64_t limit, enum range_winner winner)
{
	uint32_t found = NO_INDEX;
	VEC_FOR_EACH (range, ranges)
		if (range->start <= address && address < range->end && range->value < limit &&
		    (found == NO_INDEX || winner == HIGHEST_VALUE_WINS))
			found = (uint32_t)range->value;
	return found;
}

TEST(sorting_is_stable_for_keys_of_any_width)
{
	struct item {
		uint64_t key, position;
	};
	uint64_t seed = 1;
	for (size_t round = 0; round < ROUNDS; round++) {
		VEC(struct item) items = {};
		uint64_t mask = random_next(&seed) >> round % 64 << round % 7;
		uint64_t sum = 0;
		for (uint64_t i = 0, count = random_next(&seed) % 1500; i < count; i++) {
			VEC_PUSH(&items, { random_next(&seed) & mask, i });
			sum += items.items[i].key * i;
		}
		KEYED_SORT(&items);
		VEC_FOR_EACH (item, &items) {
			sum -= item->key * item->position;
			if (item > items.items)
				assert_true(item[-1].key < item->key ||
					    (item[-1].key == item->key && item[-1].position < item->position));
			assert_int_equal(items.items[KEYED_RANK(&items, item->key) - 1].key, item->key);
		}
		assert_int_equal(sum, 0);
		VEC_RELEASE(&items);
	}
}

TEST(overlapping_ranges_yield_the_winner)
{
	uint64_t seed = 2;
	for (size_t round = 0; round < ROUNDS; round++) {
		enum range_winner winner = round % 2 ? HIGHEST_VALUE_WINS : LOWEST_VALUE_WINS;
		CLEANUP(range_map_release) struct range_map map = random_ranges(&(uint64_t){ seed });
		CLEANUP(range_map_release) struct range_map model = random_ranges(&seed);
		range_map_finish(&map, winner);
		for (uint64_t address = 0; address < 2 * SPACE; address++) {
			const struct range *range = range_map_find(&map, address);
			assert_int_equal(range ? range->value : NO_INDEX,
					 naive_find(&model, address, UINT64_MAX, winner));
		}
	}
}

TEST(a_timeline_yields_the_last_range_before_a_limit)
{
	uint64_t seed = 3;
	for (size_t round = 0; round < ROUNDS; round++) {
		CLEANUP(range_map_release) struct range_map ranges = random_ranges(&seed);
		CLEANUP(timeline_release) struct timeline timeline;
		timeline_init(&timeline, &ranges);
		for (uint64_t address = 0; address < 2 * SPACE; address++) {
			uint32_t limit = random_next(&seed) % (MAX_RANGES + 1);
			assert_int_equal(timeline_find(&timeline, address, limit),
					 naive_find(&ranges, address, limit, HIGHEST_VALUE_WINS));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorting_is_stable_for_keys_of_any_width),
		cmocka_unit_test(overlapping_ranges_yield_the_winner),
		cmocka_unit_test(a_timeline_yields_the_last_range_before_a_limit),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
