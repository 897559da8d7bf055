#include "support/unit.h"

#include "base/cursor.h"
#include "base/pool.h"
#include "base/table.h"
#include "base/text.h"

TEST(map_agrees_with_an_array)
{
	uint64_t model[500] = {};
	uint64_t seed = 1;
	CLEANUP(u64_map_release) struct u64_map map = {};
	for (uint64_t step = 1; step < 50000; step++) {
		uint64_t key = random_next(&seed) % ARRAY_SIZE(model);
		const uint64_t *found = u64_map_find(&map, key);
		assert_int_equal(found ? *found : 0, model[key]);
		model[key] = random_next(&seed) % 2 ? step : 0;
		if (model[key])
			*u64_map_ensure(&map, key, 0) = step;
		else
			u64_map_remove(&map, key);
	}
}

TEST(pool_numbers_distinct_strings)
{
	CLEANUP(string_pool_release) struct string_pool pool = {};
	assert_int_equal(string_pool_add(&pool, "ab", 2), 0);
	assert_int_equal(string_pool_add(&pool, "ab\0", 3), 1);
	assert_int_equal(string_pool_add(&pool, "abc", 2), 0);
	assert_int_equal(string_pool_find(&pool, "a", 1), NO_INDEX);
	assert_ptr_equal(string_pool_intern(&pool, "ab"), pool.strings.items[0].text);
}

TEST(cursor_overrun_sticks)
{
	const uint8_t bytes[] = { 1, 2, 3, 4, 5 };
	struct cursor cursor = cursor_over(bytes, sizeof(bytes));
	cursor.swap = true;
	assert_int_equal(cursor_u16(&cursor), __builtin_bswap16(load_u16(bytes)));
	assert_null(cursor_array(&cursor, UINT64_C(1) << 63, 2));
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_true(cursor.overrun);

	cursor = cursor_over("unterminated", 5);
	assert_string_equal(cursor_string(&cursor), "");
	assert_true(cursor.overrun);
}

TEST(control_characters_never_pass)
{
	CLEANUP(outbuf_release) struct outbuf out = {};
	outbuf_safe(&out, "caf\xc3\xa9 \033[2J\n\xc2\x9b\xff\xc0\x80");
	assert_string_equal(outbuf_text(&out), "caf\xc3\xa9 \\x1b[2J\\x0a\\xc2\\x9b\\xff\\xc0\\x80");
	out.size = 0;
	outbuf_json(&out, "</script>\"\\\n\xff");
	assert_string_equal(outbuf_text(&out), "\"\\u003c/script>\\\"\\\\\\u000a\\\\xff\"");
}

TEST(sizes_parse_whole_or_not_at_all)
{
	uint64_t size;
	assert_true(parse_size("8M", &size) && size == 8 << 20);
	assert_true(parse_size("2gib", &size) && size == UINT64_C(2) << 30);
	assert_true(parse_size("010", &size) && size == 10);
	const char *const bad[] = { "", "-1", "1X", "1MM", "99999999999T", " 1" };
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(parse_size(bad[i], &size));
}

static void count_index(void *context, size_t index)
{
	((_Atomic int *)context)[index]++;
}

static void count_job(void *context)
{
	count_index(context, 0);
}

TEST(all_work_runs_once)
{
	for (unsigned threads = 0; threads < 4; threads++) {
		_Atomic int counts[100] = {};
		pool_run_on(threads, ARRAY_SIZE(counts), count_index, counts);
		struct job_queue *queue = job_queue_new(threads);
		for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
			job_queue_add(queue, count_job, &counts[i]);
		job_queue_free(queue);
		for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
			assert_int_equal(counts[i], 2);
	}
}

struct turnstile {
	_Atomic int inside, overlaps;
};

static void pass_turnstile(void *context)
{
	struct turnstile *turnstile = context;
	turnstile->overlaps += turnstile->inside++;
	nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, nullptr);
	turnstile->inside--;
}

TEST(serial_jobs_stay_apart_while_they_are_waited_for)
{
	struct turnstile turnstile = {};
	struct job_queue *queue = job_queue_new_serial();
	for (int i = 0; i < 20; i++)
		job_queue_add(queue, pass_turnstile, &turnstile);
	job_queue_free(queue);
	assert_int_equal(turnstile.overlaps, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(pool_numbers_distinct_strings),
		cmocka_unit_test(cursor_overrun_sticks),
		cmocka_unit_test(control_characters_never_pass),
		cmocka_unit_test(sizes_parse_whole_or_not_at_all),
		cmocka_unit_test(all_work_runs_once),
		cmocka_unit_test(serial_jobs_stay_apart_while_they_are_waited_for),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
