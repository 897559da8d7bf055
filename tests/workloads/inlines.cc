// Deeply inlined C++, with the shapes that debug info finds hard. Built twice, once with -DSECOND_UNIT, and linked.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace shapes
{

// Both units have it, and the linker keeps one.
template <typename T> [[gnu::noinline]] T median(std::vector<T> items)
{
	std::sort(items.begin(), items.end(), [](const T &a, const T &b) { return b < a; });
	return items.at(items.size() / 2);
}

int count_words(int count);

#ifdef SECOND_UNIT

// --gc-sections discards it. Its debug info stays, from address 0 up to beyond where a PIE's code starts.
int never_called(int count)
{
	std::map<int, std::string> names;
	names[count] = "first";
	__asm__ volatile(".fill 65536, 1, 0");
	return (int)names[0].size();
}

int count_words(int count)
{
	std::map<std::string, int> words;
	for (int i = 0; i < count; i++)
		words[std::to_string(i % 97)] += i;
	return (int)words.size() + median(std::vector<int>(count, 1));
}

#else

static int local_class(int count)
{
	struct local {
		[[gnu::noinline]] static int run(std::vector<int> &items)
		{
			std::stable_sort(items.begin(), items.end());
			return items.front();
		}
	};
	std::vector<int> items(count, rand());
	std::function<int(int)> add = [&](int more) { return local::run(items) + more; };
	return add(median(items));
}

#endif

} // namespace shapes

#ifndef SECOND_UNIT
int main(int argc, char **argv)
{
	int count = argc > 1 ? atoi(argv[1]) : 100;
	printf("%d %d %zu\n", shapes::count_words(count), shapes::local_class(count), strlen(argv[0]));
}
#endif
