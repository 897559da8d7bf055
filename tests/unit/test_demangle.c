#include "support/unit.h"

#include "base/text.h"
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

/* As GCC 16 and clang 22 mangle them. A newer library may say more, so each is the least that must be there. */
TEST(constrained_functions_have_their_names)
{
	static const char *const cases[][2] = {
		{ "_Z5twiceITkSt8integraliET_S0_", "int twice<int>(int)" },
		{ "_Z3numITnDaLi3EEiv", "int num<3>()" },
		{ "_ZN2ns1S3runITkNS_5SmallEcEEvT_", "void ns::S::run<char>(char)" },
		{ "_Z4halfIdQ14floating_pointIT_EES0_S0_", "half<double>" },
		{ "_ZN1S1fIiEEvT_QgtstS1_Li1E", "S::f<int>" },
		{ "_ZSt12construct_atIiJEQaant20is_unbounded_array_vIT_ErqXgsnwcvPvLi0E_S0_pispcl7declvalIT0_EEEEEPS0_"
		  "S3_DpOS2_",
		  "std::construct_at<int>" },
		{ "_ZNSt6ranges9iota_viewIiiE9_IteratorFeqERKS2_S4_", "iota_view<int, int>::_Iterator::operator==" },
		{ "_ZNH1S3getERKS_", "S::get(" },
		{ "_Z3getI4FAQsQ2okIT_EEvv", "get<FAQs>" },
		{ "_Z3getI4aaaQQ2okIT_EEvv", "get<aaaQ>" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(outbuf_release) struct outbuf out = {};
		demangle(cases[i][0], DEMANGLE_FULL, &out);
		if (!strstr(outbuf_text(&out), cases[i][1]))
			fail_msg("%s is %s", cases[i][0], out.data);
	}
}

TEST(a_lambda_in_a_constrained_function_is_not_named_as_the_function)
{
	static const char name[] = "_ZZ1fIiQrqXfp_EEEvvENKUlvE_clEv";
	CLEANUP(outbuf_release) struct outbuf out = {};
	demangle(name, DEMANGLE_FULL, &out);
	assert_true(text_equal(outbuf_text(&out), name) || strstr(out.data, "lambda"));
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

TEST(names_that_explode_lose_their_parameters_or_stay_mangled)
{
	static const struct {
		const char *start, *repeated;
		size_t count, doublings;
		const char *end, *shortened;
	} cases[] = {
		{ "_Z1f", "", 0, 60, "", "f" },
		{ "_Z1fDp", "", 0, 60, "", "f" },
		{ "_Z1f", "P", 8000, 0, "i", "f" },
		{ "_Z1f", "P", 1000000, 0, "i", nullptr },
		{ "_Z1f", "1aIRT_E", 1100, 0, "", nullptr },
		{ "_ZN1a", "cvT_IN1a", 60, 0, "", nullptr },
		{ "_RNvC1a1bINvC1a1bFGzzzzzzzzz_EuE", "", 0, 0, "", nullptr },
		{ "_RINvC1a1b", "R", 8000, 0, "uE", nullptr },
		{ "_D1aF", "HQbQd", 100, 0, "Zv", nullptr },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(outbuf_release) struct outbuf name = {};
		outbuf_string(&name, cases[i].start);
		repeat(&name, cases[i].repeated, cases[i].count);
		if (cases[i].doublings)
			put_doubling_type(&name, cases[i].doublings);
		outbuf_string(&name, cases[i].end);
		const char *mangled = outbuf_text(&name);
		assert_demangles(mangled, DEMANGLE_FULL, cases[i].shortened ? cases[i].shortened : mangled);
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
		cmocka_unit_test(constrained_functions_have_their_names),
		cmocka_unit_test(a_lambda_in_a_constrained_function_is_not_named_as_the_function),
		cmocka_unit_test(other_names_stay_as_they_are),
		cmocka_unit_test(a_name_longer_than_the_librarys_limit_is_demangled),
		cmocka_unit_test(names_that_explode_lose_their_parameters_or_stay_mangled),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
