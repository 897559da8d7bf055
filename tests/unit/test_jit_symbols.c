#include "support/symbol_names.h"

#include "base/file.h"

enum { LOAD, MOVE, LINES, CLOSE, UNWINDING };

struct dump {
	struct outbuf bytes;
	bool big_endian;
};

static void put(struct dump *dump, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		outbuf_char(&dump->bytes, (char)(value >> 8 * (dump->big_endian ? size - 1 - i : i)));
}

static void put_string(struct dump *dump, const char *text)
{
	outbuf_write(&dump->bytes, text, strlen(text) + 1);
}

static void put_header(struct dump *dump, uint64_t flags)
{
	put(dump, 0x4a695444, 4);
	put(dump, 1, 4);
	put(dump, 40, 4);
	outbuf_fill(&dump->bytes, 0, 20);
	put(dump, flags, 8);
}

static void put_record(struct dump *dump, uint32_t type, uint64_t time, size_t body_size)
{
	put(dump, type, 4);
	put(dump, 16 + body_size, 4);
	put(dump, time, 8);
}

/* Its index is its time. */
static void put_load(struct dump *dump, uint64_t time, uint64_t address, uint64_t size, const char *name)
{
	put_record(dump, LOAD, time, 40 + strlen(name) + 1 + size);
	const uint64_t words[] = { 0, address, address, size, time };
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		put(dump, words[i], 8);
	put_string(dump, name);
	outbuf_fill(&dump->bytes, 'c', size);
}

static void put_move(struct dump *dump, uint64_t time, uint64_t index, uint64_t address)
{
	const uint64_t words[] = { 0, address, 0, address, 0, index };
	put_record(dump, MOVE, time, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		put(dump, words[i], 8);
}

/* Line 7 of a.js from the start of the code, and line 8 from 16 bytes on. */
static void put_lines(struct dump *dump, uint64_t address, uint64_t bias)
{
	put_record(dump, LINES, 1, 16 + 2 * 16 + sizeof("a.js") + sizeof("\xff"));
	put(dump, address, 8);
	put(dump, 2, 8);
	for (uint64_t i = 0; i < 2; i++) {
		put(dump, address + bias + 16 * i, 8);
		put(dump, 7 + i, 4);
		put(dump, 0, 4);
		put_string(dump, i ? "\xff" : "a.js");
	}
}

static void put_story(struct dump *dump, uint64_t flags, uint64_t line_bias)
{
	put_header(dump, flags);
	put_lines(dump, 0x1000, line_bias);
	put_record(dump, UNWINDING, 1, 24 + 8);
	put(dump, 8, 8);
	put(dump, 3, 8);
	put(dump, 0, 8);
	outbuf_string(&dump->bytes, "frameHDR");
	put_load(dump, 10, 0x1000, 0x7d, "first");
	put_record(dump, 99, 11, 0);
	put_move(dump, 20, 10, 0x3000);
	put_load(dump, 30, 0x1040, 0x80, "second");
	put_record(dump, CLOSE, 40, 0);
}

static struct error *load(const char *map, const struct outbuf *dump, struct symbols **ret)
{
	CLEANUP(fd_closep) int map_fd = map ? memory_file(map, strlen(map)) : -1;
	CLEANUP(fd_closep) int dump_fd = dump ? memory_file(dump->data, dump->size) : -1;
	return symbols_from_jit(map_fd, dump_fd, "perf-1.map", ret);
}

static struct symbols *load_story(const char *map, bool big_endian, uint64_t flags, uint64_t line_bias)
{
	struct dump dump = { .big_endian = big_endian };
	put_story(&dump, flags, line_bias);
	struct symbols *symbols = nullptr;
	assert_ok(load(map, &dump.bytes, &symbols));
	outbuf_release(&dump.bytes);
	return symbols;
}

TEST(a_map_is_read_as_runtimes_and_people_write_it)
{
	CLEANUP(symbols_freep) struct symbols *symbols = nullptr;
	assert_ok(load("1000 100 JS:~outer /a b.js:1\r\n\r\n"
		       "0x0000000000001040 0X10  void later(int)\n"
		       "not a line\n"
		       "2A00\t1F\tupper\n"
		       "3000 0 empty\n"
		       "ffffffffffffff00 1000 top\n"
		       "1000 2",
		       nullptr, &symbols));
	assert_name(symbols, 0x1000, "JS:~outer /a b.js:1");
	assert_name(symbols, 0x104f, "void later(int) [or earlier code at this address]");
	assert_name(symbols, 0x1050, "JS:~outer /a b.js:1");
	assert_name(symbols, 0x1100, "?");
	assert_name(symbols, 0x2a1e, "upper");
	assert_name(symbols, 0x3000, "?");
	assert_name(symbols, 0x10, "?");
	assert_name(symbols, UINT64_MAX - 1, "top");
	assert_fails(load("some other file\n", nullptr, nullptr), "'perf-1.map'");
}

TEST(lines_of_a_map_may_end_in_carriage_returns_alone)
{
	CLEANUP(symbols_freep) struct symbols *symbols = nullptr;
	assert_ok(load("1000 20 first\r2000 20 second\r", nullptr, &symbols));
	assert_name(symbols, 0x1000, "first");
	assert_name(symbols, 0x2000, "second");
}

TEST(a_name_from_a_map_says_when_it_is_in_doubt)
{
	CLEANUP(symbols_freep) struct symbols *symbols = nullptr;
	assert_ok(load("1000 20 first\n1010 20 second\n1000 18 first\n2000 10 same\n2008 10 same\n3000 10 parse_he",
		       nullptr, &symbols));
	assert_name(symbols, 0x100f, "first");
	assert_name(symbols, 0x1010, "first [or earlier code at this address]");
	assert_name(symbols, 0x101f, "second [or earlier code at this address]");
	assert_name(symbols, 0x1020, "second");
	assert_name(symbols, 0x2008, "same");
	assert_name(symbols, 0x3000, "parse_he [name may be cut off]");
}

TEST(a_dump_names_code_by_time_and_the_map_has_the_rest)
{
	for (int big_endian = 0; big_endian <= 1; big_endian++) {
		CLEANUP(symbols_freep) struct symbols *symbols = load_story("1000 10 mapped\n", big_endian, 0, 0);
		assert_string_equal(name_at_time(symbols, 0x1000, 9), "mapped");
		assert_string_equal(name_at_time(symbols, 0x1000, 10), "first");
		assert_string_equal(name_at_time(symbols, 0x1050, 9), "?");
		assert_string_equal(name_at_time(symbols, 0x1050, 29), "first");
		assert_string_equal(name_at_time(symbols, 0x1050, 30), "second");
		assert_string_equal(name_at_time(symbols, 0x3000, 19), "?");
		assert_string_equal(name_at_time(symbols, 0x307c, 20), "first");
		assert_int_equal(symbols_count(symbols), 4);
		assert_string_equal(symbols_get(symbols, 2).name, "second");
	}
}

TEST(without_comparable_times_reused_addresses_have_no_name)
{
	for (uint64_t processor_clock = 0; processor_clock <= 1; processor_clock++) {
		CLEANUP(symbols_freep) struct symbols *symbols = load_story(nullptr, false, processor_clock, 0);
		assert_string_equal(name_at_time(symbols, 0x1000, processor_clock), "first");
		assert_string_equal(name_at_time(symbols, 0x1050, 100 * processor_clock), "?");
	}
}

TEST(lines_and_frames_follow_code_that_moves)
{
	for (uint64_t bias = 0; bias <= 0x40; bias += 0x40) {
		CLEANUP(symbols_freep) struct symbols *symbols = load_story(nullptr, false, 0, bias);
		uint32_t moved = symbols_version_at(symbols, 0x3000, 25);
		for (uint64_t distance = 15; distance <= 16; distance++) {
			struct source_frame frame;
			assert_int_equal(
				symbols_source_frames(symbols, 0x3000 + distance, moved, SOURCE_LINES, &frame, 1), 1);
			assert_string_equal(frame.file, "a.js");
			assert_int_equal(frame.line, distance - 8);
		}
		struct jit_code code;
		assert_true(symbols_jit_code(symbols, moved, &code));
		assert_int_equal(code.eh_frame_size, 5);
		assert_memory_equal(code.eh_frame, "frame", 5);
		assert_int_equal(code.eh_frame_address, 0x3080);
		assert_true(symbols_jit_code(symbols, symbols_version_at(symbols, 0x1040, 30), &code));
		assert_null(code.eh_frame);
	}
}

TEST(the_garbled_file_names_of_node_20_are_repaired)
{
	static const char garbage[] = "\x11t\2\0\0\0\0\0\xd7[F";
	static const size_t lengths[] = { sizeof("/a b/c.js") - 1, sizeof(garbage) - 1, sizeof("/a b/c.js") - 1 };
	struct dump dump = {};
	put_header(&dump, 0);
	put_record(&dump, LINES, 1, 16 + 3 * 17 + 2 * lengths[0] + lengths[1] + 5);
	put(&dump, 0x1000, 8);
	put(&dump, 3, 8);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		put(&dump, 0x1040 + i, 8);
		put(&dump, 5 + i, 8);
		outbuf_write(&dump.bytes, garbage, lengths[i]);
		put(&dump, 0, 1);
	}
	put(&dump, 0, 5);
	put_load(&dump, 10, 0x1000, 0x10, "JS:*f /a b/c.js:1:13");
	CLEANUP(symbols_freep) struct symbols *symbols = nullptr;
	assert_ok(load(nullptr, &dump.bytes, &symbols));
	struct source_frame frame;
	for (size_t i = 0; i <= 2; i += 2) {
		assert_int_equal(symbols_source_frames(symbols, 0x1000 + i, 1, SOURCE_LINES, &frame, 1), 1);
		assert_string_equal(frame.file, "/a b/c.js");
		assert_int_equal(frame.line, 5 + i);
	}
	/* This one was inlined from another script. */
	assert_int_equal(symbols_source_frames(symbols, 0x1001, 1, SOURCE_LINES, &frame, 1), 0);
	outbuf_release(&dump.bytes);
}

TEST(a_dump_cut_anywhere_keeps_its_whole_records)
{
	struct dump dump = {};
	put_story(&dump, 0, 0);
	size_t previous = 0;
	for (struct outbuf cut = { .data = dump.bytes.data }; cut.size <= dump.bytes.size; cut.size++) {
		CLEANUP(symbols_freep) struct symbols *symbols = nullptr;
		assert_ok(load(nullptr, &cut, &symbols));
		assert_in_range(symbols_count(symbols), previous, previous + 1);
		previous = symbols_count(symbols);
	}
	assert_int_equal(previous, 3);
	dump.bytes.data[0] = 'x';
	assert_fails(load(nullptr, &dump.bytes, nullptr), "not a jitdump");
	outbuf_release(&dump.bytes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_is_read_as_runtimes_and_people_write_it),
		cmocka_unit_test(lines_of_a_map_may_end_in_carriage_returns_alone),
		cmocka_unit_test(a_name_from_a_map_says_when_it_is_in_doubt),
		cmocka_unit_test(a_dump_names_code_by_time_and_the_map_has_the_rest),
		cmocka_unit_test(without_comparable_times_reused_addresses_have_no_name),
		cmocka_unit_test(lines_and_frames_follow_code_that_moves),
		cmocka_unit_test(the_garbled_file_names_of_node_20_are_repaired),
		cmocka_unit_test(a_dump_cut_anywhere_keeps_its_whole_records),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
