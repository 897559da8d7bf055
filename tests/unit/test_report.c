#include "support/unit.h"

#include "../../util/view/report/word_sort.h"
#include "view/report_table.h"

enum { ITEMS = 5000, WORDS = 3 };

static uint64_t word_of(void *context, uint32_t item, unsigned word)
{
	/* Few values in scattered bits, so that every word has ties. */
	static const uint64_t masks[WORDS] = { 0x8000000000000003, 0x0100000000100000, 0xff00f000000f00 };
	return hash_pair(item + *(uint64_t *)context, word + 1) & masks[word];
}

TEST(sorting_by_words_is_stable)
{
	static uint32_t items[ITEMS];
	for (uint64_t count = 0; count <= ITEMS; count = count * 3 + 1) {
		for (uint32_t i = 0; i < count; i++)
			items[i] = i;
		sort_by_words(items, count, WORDS, word_of, &count);
		for (size_t i = 1; i < count; i++) {
			int order = 0;
			for (unsigned word = 0; !order && word < WORDS; word++)
				order = COMPARE(word_of(&count, items[i - 1], word), word_of(&count, items[i], word));
			assert_int_equal(order ?: COMPARE(items[i - 1], items[i]), -1);
		}
	}
}

TEST(percentages_round_as_printf_does)
{
	static const uint64_t wholes[] = { 3, 32, 800, 20000, 33333 };
	for (size_t i = 0; i < ARRAY_SIZE(wholes); i++) {
		for (uint64_t part = 0; part <= wholes[i]; part++) {
			double percent = percent_of(part, wholes[i]);
			CLEANUP(freep) char *expected = xasprintf("%5.2f%%", percent);
			CLEANUP(outbuf_release) struct outbuf out = {};
			assert_int_equal(write_percent(&out, percent, strlen(" 0.00%"), false), strlen(expected));
			assert_string_equal(outbuf_text(&out), expected);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorting_by_words_is_stable),
		cmocka_unit_test(percentages_round_as_printf_does),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
