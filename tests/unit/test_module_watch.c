#include "support/unit.h"

#include "../../util/record/module_watch.h"
#include "base/outbuf.h"

#include <inttypes.h>

static void describe(void *context, const struct module_change *change)
{
	outbuf_printf(context, "%c%s@%" PRIu64 " ", change->loaded ? '+' : '-', change->module->name, change->time);
}

/* `load` is that of the module with the highest address. */
static void expect(struct module_watch *watch, uint64_t now, const char *listing, uint64_t load, const char *changes)
{
	struct kernel_modules modules = {};
	kernel_modules_parse(listing, "/nonexistent", &modules);
	modules.items[modules.count - 1].load = load;
	CLEANUP(outbuf_release) struct outbuf told = {};
	module_watch_update(watch, &modules, now, describe, &told);
	assert_string_equal(outbuf_text(&told), changes);
}

#define BASE "base 4096 0 - Live 0x1000\n"

TEST(a_module_is_mapped_for_all_the_time_in_which_it_may_have_run)
{
	CLEANUP(module_watch_release) struct module_watch watch = {};
	expect(&watch, 10, BASE, 0, "+base@0 ");
	expect(&watch, 20, BASE "next 4096 0 - Live 0x2000\n", 1, "+next@10 ");
	expect(&watch, 30, BASE "next 4096 3 - Live 0x2000\n", 1, "");
	expect(&watch, 40, BASE "far 4096 0 - Live 0x3000\n", 2, "-next@40 +far@30 ");
	expect(&watch, 50, BASE "hidden 4096 0 - Live 0x0\n", 0, "-far@50 ");
}

TEST(addresses_that_change_hands_belong_to_neither_module_meanwhile)
{
	CLEANUP(module_watch_release) struct module_watch watch = {};
	expect(&watch, 10, BASE "old 8192 0 - Live 0x2000\n", 1, "+base@0 +old@0 ");
	expect(&watch, 20, BASE "new 4096 0 - Live 0x3000\n", 2, "-old@10 +new@20 ");
	expect(&watch, 30, BASE "new 4096 0 - Live 0x3000\n", 3, "-new@20 +new@30 ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_module_is_mapped_for_all_the_time_in_which_it_may_have_run),
		cmocka_unit_test(addresses_that_change_hands_belong_to_neither_module_meanwhile),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
