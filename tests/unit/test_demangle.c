#include "support/unit.h"

#include "symbol/demangle.h"

static void assert_demangles(const char *name, enum demangle_style style, const char *expected)
{
	CLEANUP(outbuf_release) struct outbuf out = {};
	outbuf_char(&out, '>');
	demangle(name, style, &out);
	assert_string_equal(outbuf_text(&out) + 1, expected);
}

TEST(each_language_reads_as_people_write_it)
{
	static const char *const cases[][2] = {
		{ "_ZN3foo3barEi", "foo::bar(int)" },
		{ "_ZN3foo3barEi.cold", "foo::bar(int) [clone .cold]" },
		{ "_Znwm@plt", "operator new(unsigned long)@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.77", "core::ptr::drop_in_place<u8>" },
		{ "_RINvCs1234_3foo3barmE", "foo::bar::<u32>" },
		{ "_RNvCsFGabcde_3foo12CFGBuilder_x", "foo::CFGBuilder_x" },
		{ "_D3std5stdio4File5closeMFZv", "std.stdio.File.close()" },
		{ "Ljava/lang/String;regionMatches(I[[BLjava/util/Map;)Z",
		  "java.lang.String.regionMatches(int, byte[][], java.util.Map)" },
		{ "Ljava/lang/Object;<init>()V", "java.lang.Object<init>()" },
		{ "camlStdlib__list__$2b_233", "Stdlib.list.+_233" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_demangles(cases[i][0], DEMANGLE_FULL, cases[i][1]);
		assert_demangles(cases[i][0], DEMANGLE_NONE, cases[i][0]);
	}
	assert_demangles("_ZN3foo3barEi.cold", DEMANGLE_SHORT, "foo::bar");
}

TEST(other_names_stay_as_they_are)
{
	static const char *const names[] = { "",
					     "i",
					     "main",
					     "_Z",
					     "_ZN3foo",
					     "_Reserved",
					     "_DYNAMIC",
					     "caml_alloc",
					     "memcpy@@GLIBC_2.14",
					     "LazyCompile:*f a.js;(1)",
					     "La;b(",
					     "La;b(Lc",
					     "Lock" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_demangles(names[i], DEMANGLE_FULL, names[i]);
}

static void repeat(struct outbuf *out, const char *text, size_t count)
{
	while (count--)
		outbuf_string(out, text);
}

TEST(a_name_longer_than_the_librarys_limit_is_demangled)
{
	CLEANUP(outbuf_release) struct outbuf name = {};
	CLEANUP(outbuf_release) struct outbuf expected = {};
	outbuf_string(&name, "_ZN");
	repeat(&name, "9namespace", 300);
	outbuf_string(&name, "1fEv");
	repeat(&expected, "namespace::", 300);
	outbuf_string(&expected, "f()");
	assert_demangles(outbuf_text(&name), DEMANGLE_FULL, outbuf_text(&expected));
}

/* A template whose two arguments are both the template before it, so many times over. */
static void put_doubling_type(struct outbuf *name, size_t levels)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	repeat(name, "1aI", levels + 1);
	outbuf_string(name, "iiE");
	for (size_t number = levels; number < 2 * levels; number++)
		outbuf_printf(name, "S%c%c_E", digits[number / 36], digits[number % 36]);
}

TEST(names_that_explode_stay_mangled)
{
	static const struct {
		const char *start, *repeated;
		size_t count, doublings;
		const char *end;
	} cases[] = {
		{ "_Z1f", "", 0, 60, "" },
		{ "_Z1fDp", "", 0, 60, "" },
		{ "_Z1f", "P", 8000, 0, "i" },
		{ "_Z1f", "P", 1000000, 0, "i" },
		{ "_Z1f", "1aIRT_E", 1100, 0, "" },
		{ "_ZN1a", "cvT_IN1a", 60, 0, "" },
		{ "_RNvC1a1bINvC1a1bFGzzzzzzzzz_EuE", "", 0, 0, "" },
		{ "_RINvC1a1b", "R", 8000, 0, "uE" },
		{ "_D1aF", "HQbQd", 100, 0, "Zv" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(outbuf_release) struct outbuf name = {};
		outbuf_string(&name, cases[i].start);
		repeat(&name, cases[i].repeated, cases[i].count);
		if (cases[i].doublings)
			put_doubling_type(&name, cases[i].doublings);
		outbuf_string(&name, cases[i].end);
		assert_demangles(outbuf_text(&name), DEMANGLE_FULL, name.data);
	}
	CLEANUP(outbuf_release) struct outbuf tame = {};
	outbuf_string(&tame, "_Z1f");
	put_doubling_type(&tame, 1);
	assert_demangles(outbuf_text(&tame), DEMANGLE_FULL, "f(a<a<int, int>, a<int, int> >)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_language_reads_as_people_write_it),
		cmocka_unit_test(other_names_stay_as_they_are),
		cmocka_unit_test(a_name_longer_than_the_librarys_limit_is_demangled),
		cmocka_unit_test(names_that_explode_stay_mangled),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
