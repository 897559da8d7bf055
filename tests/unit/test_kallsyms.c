#include "support/symbol_names.h"

#include "base/alloc.h"
#include "base/file.h"

constexpr uint64_t TEXT = 0xffffffff81000000;
constexpr uint64_t MODULE = 0xffffffffc0100000;

static const char small_list[] = "0000000000000000 A fixed_percpu_data\n"
				 "ffffffff81000000 T _text\n"
				 "ffffffff81000000 T startup\n"
				 "ffffffff81000100 t helper\n"
				 "ffffffff81000180 r constant\n"
				 "ffffffff81000200 W weak\n"
				 "ffffffff81000300 T _etext\n"
				 "ffffffffc0100040 t second\t[snd_hda]\n"
				 "ffffffffc0000000 d low_data\t[snd_hda]\n"
				 "ffffffffc0100000 T first\t[snd_hda]\n"
				 "ffffffffc0100020 t foreign\t[snd]\n"
				 "ffffffff81000110 t bpf_prog_1\t[bpf]\n";

static struct error *load(const char *text, struct kallsyms_source source, struct symbols **ret)
{
	CLEANUP(fd_closep) int fd = memory_file(text, strlen(text));
	source.fd = fd;
	source.path = "kallsyms";
	return symbols_from_kallsyms(&source, ret);
}

static struct symbols *loaded(const char *text, struct kallsyms_source source)
{
	struct symbols *symbols = nullptr;
	assert_ok(load(text, source, &symbols));
	return symbols;
}

TEST(the_kernel_follows_perfs_rules_and_has_no_module_lines)
{
	CLEANUP(symbols_freep) struct symbols *symbols = loaded(small_list, (struct kallsyms_source){});
	assert_name(symbols, TEXT - 1, "?");
	assert_name(symbols, TEXT, "startup");
	assert_name(symbols, TEXT + 0x110, "helper");
	assert_name(symbols, TEXT + 0x1ff, "helper");
	assert_name(symbols, TEXT + 0x1fff, "_etext");
	assert_name(symbols, TEXT + 0x2000, "?");
	assert_name(symbols, MODULE, "?");
	assert_int_equal(symbols_count(symbols), 4);
	assert_int_equal(symbols_get(symbols, 1).binding, 'l');
	assert_int_equal(symbols_get(symbols, 2).binding, 'w');
}

TEST(another_boot_is_shifted_by_the_reference_symbol)
{
	struct kallsyms_source source = { .reference_symbol = "_text", .reference_address = TEXT + 0x200000 };
	CLEANUP(symbols_freep) struct symbols *symbols = loaded(small_list, source);
	assert_name(symbols, TEXT + 0x200100, "helper");
	assert_name(symbols, TEXT + 0x100, "?");
	source.reference_symbol = "_stext";
	assert_fails(load(small_list, source, &symbols), "no symbol '_stext'");
}

TEST(a_module_has_only_its_own_lines)
{
	for (uint64_t start = 0; start <= 1; start++) {
		struct kallsyms_source source = { .module = "snd-hda", .module_start = start * MODULE };
		CLEANUP(symbols_freep) struct symbols *symbols = loaded(small_list, source);
		assert_name(symbols, 0x30, "first");
		assert_name(symbols, 0x40, "second");
		assert_int_equal(symbols_count(symbols), 2);
	}
	assert_fails(load(small_list, (struct kallsyms_source){ .module = "ext4" }, nullptr), "module 'ext4'");
}

TEST(a_list_as_people_save_it_gives_the_same_names)
{
	static const char text[] = "\xef\xbb\xbf"
				   "FFFFFFFF81000100 t helper \r\n\r\n"
				   "  0xffffffff81000000  T  startup\r\n"
				   "ffffffff81000010 t inner [snd]\r\n"
				   "ffffffff81000200 T last";
	CLEANUP(symbols_freep) struct symbols *symbols = loaded(text, (struct kallsyms_source){});
	assert_name(symbols, TEXT + 0x10, "startup");
	assert_name(symbols, TEXT + 0x100, "helper");
	assert_name(symbols, TEXT + 0x200, "last");
}

TEST(hidden_addresses_are_explained)
{
	struct kallsyms_source source = { .reference_symbol = "_text", .reference_address = TEXT };
	assert_fails(load("0000000000000000 T _text\n0000000000000000 t f\n", source, nullptr), "kptr_restrict");
	assert_fails(load("", source, nullptr), "no addresses");
}

enum flaw { FLAWLESS, BLANK_LINES, STRAY_LAST_LINE, LONG_RUN_OF_CONSTANTS, FLAW_COUNT };

static uint64_t write_large_list(struct outbuf *text, enum flaw flaw, uint64_t *seed)
{
	enum { LINES = 15000, RUN_START = 5000, RUN_END = 7000 };
	uint64_t address = TEXT;
	for (unsigned i = 0; i < LINES; i++) {
		address += random_next(seed) % 4 * 16;
		bool in_run = flaw == LONG_RUN_OF_CONSTANTS && i > RUN_START && i < RUN_END;
		outbuf_printf(text, "%jx %c f%u%.*s\n%s", (uintmax_t)address,
			      in_run ? 'r' : "TtWrd"[random_next(seed) % 5], i, (int)(random_next(seed) % 20),
			      "_with_a_longer_name_", flaw == BLANK_LINES && i % 50 == 0 ? "\n" : "");
	}
	if (flaw == STRAY_LAST_LINE)
		outbuf_printf(text, "%jx T stray\n", (uintmax_t)TEXT + 8);
	outbuf_printf(text, "%jx t first\t[snd]\n%jx t low\t[bpf]\n", (uintmax_t)MODULE, (uintmax_t)TEXT + 4);
	return address;
}

/* Counting the symbols makes the index, which has parsed every line. */
TEST(bisecting_the_text_agrees_with_the_index)
{
	uint64_t seed = 1;
	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
		CLEANUP(outbuf_release) struct outbuf text = {};
		uint64_t end = write_large_list(&text, flaw, &seed);
		CLEANUP(symbols_freep) struct symbols *lazy = loaded(outbuf_text(&text), (struct kallsyms_source){});
		CLEANUP(symbols_freep) struct symbols *full = loaded(outbuf_text(&text), (struct kallsyms_source){});
		assert_true(symbols_count(full) > 1000);
		for (uint64_t address = TEXT - 8; address < end + 0x3000; address += 1 + random_next(&seed) % 16)
			assert_name(lazy, address, name_at_time(full, address, 0));
		CLEANUP(symbols_freep)
		struct symbols *module = loaded(outbuf_text(&text), (struct kallsyms_source){ .module = "snd" });
		assert_name(module, 0, "first");
	}
}

TEST(searching_the_text_agrees_with_the_index)
{
	static const char *const parts[] = { "f123", "f14999", "7_with_a_longer_n", "f", "", "low", "fff", "none" };
	uint64_t seed = 2;
	CLEANUP(outbuf_release) struct outbuf text = {};
	write_large_list(&text, FLAWLESS, &seed);
	CLEANUP(symbols_freep) struct symbols *full = loaded(outbuf_text(&text), (struct kallsyms_source){});
	assert_true(symbols_count(full) > 1000);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		CLEANUP(symbols_freep) struct symbols *lazy = loaded(outbuf_text(&text), (struct kallsyms_source){});
		struct symbol_list found = symbols_search(lazy, parts[i]);
		struct symbol_list expected = symbols_search(full, parts[i]);
		assert_int_equal(found.count, expected.count);
		assert_true(i || found.count);
		for (size_t j = 0; j < MIN(found.count, expected.count); j++) {
			assert_string_equal(found.items[j].name, expected.items[j].name);
			assert_int_equal(found.items[j].size, expected.items[j].size);
		}
		VEC_RELEASE(&found);
		VEC_RELEASE(&expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_kernel_follows_perfs_rules_and_has_no_module_lines),
		cmocka_unit_test(another_boot_is_shifted_by_the_reference_symbol),
		cmocka_unit_test(a_module_has_only_its_own_lines),
		cmocka_unit_test(a_list_as_people_save_it_gives_the_same_names),
		cmocka_unit_test(hidden_addresses_are_explained),
		cmocka_unit_test(bisecting_the_text_agrees_with_the_index),
		cmocka_unit_test(searching_the_text_agrees_with_the_index),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
