/* cpu_list: a set of CPUs, written as in sysfs and on perf's command line: "0,2-3". */
#pragma once

#include "base/alloc.h"
#include "base/error.h"

enum { CPU_LIST_LIMIT = 1 << 16 };

/* In rising order, each once. All zeros is empty. */
struct cpu_list {
	int *items;
	size_t count, capacity;
};

/* `ret` must be empty. An empty text is an error. */
[[nodiscard]] struct error *cpu_list_parse(const char *text, struct cpu_list *ret);
bool cpu_list_has(const struct cpu_list *list, int cpu);

static inline void cpu_list_release(struct cpu_list *list)
{
	VEC_RELEASE(list);
}
