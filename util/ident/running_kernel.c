#include "ident/running_kernel.h"

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/table.h"
#include "base/text.h"
#include "ident/origin.h"

#include <stdio.h>
#include <sys/utsname.h>

#define MODULE_LISTING "/proc/modules"
#define BOUNDS_FOLDER "%s/.idperf"
#define BOUNDS_FILE BOUNDS_FOLDER "/kernel-bounds"

static const char *const start_symbols[] = { "_text", "_stext" };

struct saved_bounds {
	struct boot_id boot;
	uint64_t symbol; /* index into start_symbols */
	uint64_t start, end;
};

bool kernel_bounds_recall(const char *cache_directory, struct kernel_bounds *ret)
{
	if (!cache_directory)
		return false;
	CLEANUP(freep) char *path = xasprintf(BOUNDS_FILE, cache_directory);
	CLEANUP(fd_closep) int fd = -1;
	CLEANUP(error_freep) struct error *err = file_open_regular(-1, path, &fd, nullptr);
	struct saved_bounds saved;
	struct boot_id boot = boot_id_current();
	if (err || fd_read_at(fd, &saved, sizeof(saved), 0) != sizeof(saved) ||
	    memcmp(&saved.boot, &boot, sizeof(boot)) != 0 || saved.symbol >= ARRAY_SIZE(start_symbols) ||
	    saved.start >= saved.end)
		return false;
	*ret = (struct kernel_bounds){ start_symbols[saved.symbol], saved.start, saved.end };
	return true;
}

static struct error *save_bounds(const char *cache_directory, const struct saved_bounds *saved)
{
	CLEANUP(freep) char *folder = xasprintf(BOUNDS_FOLDER, cache_directory);
	CLEANUP(freep) char *path = xasprintf(BOUNDS_FILE, cache_directory);
	CLEANUP(atomic_file_release) struct atomic_file file = ATOMIC_FILE_INIT;
	TRY(make_directories(folder, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH));
	TRY(atomic_file_create(&file, path, S_IRUSR | S_IWUSR)); /* the addresses are a secret */
	return fd_write_all(file.fd, saved, sizeof(*saved)) ? atomic_file_commit(&file) : nullptr;
}

void kernel_bounds_remember(const char *cache_directory, const struct kernel_bounds *bounds)
{
	static const struct boot_id unknown;
	struct saved_bounds saved = { boot_id_current(), !text_equal(bounds->symbol, start_symbols[0]), bounds->start,
				      bounds->end };
	if (cache_directory && bounds->start && memcmp(&saved.boot, &unknown, sizeof(unknown)) != 0)
		error_free(save_bounds(cache_directory, &saved)); /* a failure only costs time */
}

struct kernel_bounds kernel_bounds_read(void)
{
	struct kernel_bounds bounds = { .symbol = start_symbols[0] };
	FILE *file = fopen("/proc/kallsyms", "re");
	if (!file)
		return bounds;
	CLEANUP(freep) char *line = nullptr;
	for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
		*strchrnul(line, '\n') = '\0';
		const char *name = strrchr(line, ' ');
		if (!name++ || *name != '_')
			continue;
		uint64_t address = strtoull(line, nullptr, 16);
		bool is_text = text_equal(name, start_symbols[0]);
		if (is_text || (text_equal(name, start_symbols[1]) && !bounds.start)) {
			bounds.symbol = start_symbols[!is_text];
			bounds.start = address;
			if (!address)
				break;
		} else if (text_equal(name, "_etext") || text_equal(name, "_edata")) {
			bounds.end = MAX(bounds.end, address);
		}
	}
	fclose(file);
	if (bounds.start && bounds.end <= bounds.start)
		bounds.end = UINT64_MAX;
	return bounds;
}

/* Each line of modules.dep starts with a module's path and a colon. */
static void find_module_files(struct kernel_modules *modules, const char *directory)
{
	CLEANUP(string_pool_release) struct string_pool names = {};
	VEC_FOR_EACH (module, modules)
		string_pool_add(&names, module->name, strlen(module->name));
	CLEANUP(freep) char *index_path = xasprintf("%s/modules.dep", directory);
	CLEANUP(freep) char *index = modules->count ? file_read_text(index_path) : nullptr;
	for (char *rest = index, *line; (line = strsep(&rest, "\n"));) {
		const char *file = strsep(&line, ":");
		CLEANUP(freep) char *name = xstrndup(path_base(file), strcspn(path_base(file), "."));
		for (char *dash = name; (dash = strchr(dash, '-'));)
			*dash = '_';
		uint32_t found = string_pool_find(&names, name, strlen(name));
		if (found != NO_INDEX && !modules->items[found].path)
			modules->items[found].path = *file == '/' ? xstrdup(file) : xasprintf("%s/%s", directory, file);
	}
	VEC_FOR_EACH (module, modules)
		if (!module->path)
			module->path = xasprintf("[%s]", module->name);
}

static int compare_modules(const void *a, const void *b)
{
	return COMPARE(((const struct kernel_module *)a)->start, ((const struct kernel_module *)b)->start);
}

static void parse_listing(const char *listing, struct kernel_modules *ret)
{
	CLEANUP(freep) char *text = xstrdup(listing);
	/* NAME SIZE USERS DEPENDENTS STATE 0xADDRESS [TAINT] */
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " ");
		const char *address = line ? strstr(line, " 0x") : nullptr;
		if (address)
			VEC_PUSH(ret, { xstrdup(name), nullptr, strtoull(address, nullptr, 16),
					strtoull(line, nullptr, 10), 0 });
	}
	VEC_SORT(ret, compare_modules);
	/* The size includes data, which since Linux 6.4 lies elsewhere. */
	for (size_t i = 1; i < ret->count; i++) {
		struct kernel_module *earlier = &ret->items[i - 1];
		if (earlier->start)
			earlier->size = MIN(earlier->size, ret->items[i].start - earlier->start);
	}
}

void kernel_modules_parse(const char *listing, const char *directory, struct kernel_modules *ret)
{
	parse_listing(listing, ret);
	find_module_files(ret, directory);
}

bool kernel_modules_read(struct kernel_modules *ret)
{
	CLEANUP(freep) char *listing = file_read_text(MODULE_LISTING);
	struct utsname system;
	if (!listing || uname(&system))
		return false;
	CLEANUP(freep) char *directory = xasprintf("/lib/modules/%s", system.release);
	kernel_modules_parse(listing, directory, ret);
	VEC_FOR_EACH (module, ret) {
		CLEANUP(freep) char *folder = xasprintf("/sys/module/%s", module->name);
		struct stat status;
		module->load = stat(folder, &status) ? 0 : status.st_ino;
	}
	return true;
}

void kernel_modules_release(struct kernel_modules *modules)
{
	VEC_FOR_EACH (module, modules) {
		free(module->name);
		free(module->path);
	}
	VEC_RELEASE(modules);
}

uint64_t kernel_module_start(const char *name)
{
	CLEANUP(freep) char *listing = file_read_text(MODULE_LISTING);
	CLEANUP(freep) char *plain = xstrndup(name + 1, strcspn(name + 1, "]"));
	CLEANUP(kernel_modules_release) struct kernel_modules modules = {};
	parse_listing(listing ?: "", &modules);
	VEC_FOR_EACH (module, &modules)
		if (text_equal(module->name, plain))
			return module->start;
	return 0;
}
