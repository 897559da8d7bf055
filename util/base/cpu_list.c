#include "base/cpu_list.h"

#include "base/text.h"

struct error *cpu_list_parse(const char *text, struct cpu_list *ret)
{
	CLEANUP(string_list_release) struct string_list ranges = {};
	string_list_split(&ranges, text);
	CLEANUP(freep) bool *listed = xcalloc(CPU_LIST_LIMIT, sizeof(*listed));
	uint64_t end = 0;
	VEC_FOR_EACH (range, &ranges) {
		char *last_text = *range;
		const char *first_text = strsep(&last_text, "-");
		uint64_t first;
		uint64_t last;
		if (!parse_u64(first_text, &first) || !parse_u64(last_text ? last_text : first_text, &last) ||
		    first > last || last >= CPU_LIST_LIMIT) {
			end = 0;
			break;
		}
		memset(listed + first, true, last - first + 1);
		end = MAX(end, last + 1);
	}
	for (int cpu = 0; cpu < (int)end; cpu++)
		if (listed[cpu])
			VEC_PUSH(ret, cpu);
	return end ? nullptr : error_new(ERROR_USAGE, "'%s' is not a list of CPUs such as 0,2-3", text);
}

static int compare_cpus(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

bool cpu_list_has(const struct cpu_list *list, int cpu)
{
	return list->count && bsearch(&cpu, list->items, list->count, sizeof(cpu), compare_cpus);
}
