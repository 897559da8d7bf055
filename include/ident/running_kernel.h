/* running_kernel: where the kernel and its modules are in memory. */
#pragma once

#include "base/alloc.h"

struct kernel_bounds {
	const char *symbol; /* that `start` is the address of: "_text" or "_stext" */
	uint64_t start, end; /* 0 when addresses are hidden from us */
};

/*
 * Finding the end means reading all of /proc/kallsyms, which is slow. So the answer is taken from `cache_directory`,
 * which may be null, if it was put there since the last boot.
 */
bool kernel_bounds_recall(const char *cache_directory, struct kernel_bounds *ret);
struct kernel_bounds kernel_bounds_read(void);
void kernel_bounds_remember(const char *cache_directory, const struct kernel_bounds *bounds);

struct kernel_module {
	char *name;
	char *path; /* of its file, or else "[name]" */
	uint64_t start, size; /* `start` is 0 when it is hidden */
	uint64_t load; /* differs each time that it is loaded; 0 if unknown */
};

/* By address. All zeros is empty. */
struct kernel_modules {
	struct kernel_module *items;
	size_t count, capacity;
};

/* False if the kernel has no such list, or it cannot be read. */
bool kernel_modules_read(struct kernel_modules *ret);
/* From the text of /proc/modules and the folder with modules.dep. */
void kernel_modules_parse(const char *listing, const char *directory, struct kernel_modules *ret);
void kernel_modules_release(struct kernel_modules *modules);

/* Where a module starts; 0 if it is not loaded or that is hidden. `name` is "[name]". */
uint64_t kernel_module_start(const char *name);
