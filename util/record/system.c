#include "system.h"

#include "base/file.h"

#include <dirent.h>

/* Declares `path`, made of the calling function's `format` and the arguments after it. */
#define FORMAT_PATH() \
	va_list arguments; \
	va_start(arguments, format); \
	CLEANUP(freep) char *path = xvasprintf(format, arguments); \
	va_end(arguments)

char *system_read(const char *format, ...)
{
	FORMAT_PATH();
	return file_read_text(path);
}

static int64_t leading_number(const char *text, int64_t fallback)
{
	char *end = nullptr;
	int64_t number = text ? strtoll(text, &end, 10) : 0;
	return end == text ? fallback : number;
}

int64_t system_read_number(int64_t fallback, const char *format, ...)
{
	FORMAT_PATH();
	CLEANUP(freep) char *text = file_read_text(path);
	return leading_number(text, fallback);
}

int64_t kernel_setting(const char *name, int64_t fallback)
{
	return system_read_number(fallback, "/proc/sys/kernel/%s", name);
}

char *system_field(const char *text, const char *name)
{
	for (const char *line = text; line && *line; line += strcspn(line, "\n"), line += *line == '\n') {
		if (!starts_with(line, name))
			continue;
		const char *rest = line + strlen(name);
		rest += strspn(rest, " \t");
		if (*rest++ != ':')
			continue;
		rest += strspn(rest, " \t");
		return xstrndup(rest, strcspn(rest, "\n"));
	}
	return nullptr;
}

int64_t system_field_number(const char *text, const char *name, int64_t fallback)
{
	CLEANUP(freep) char *value = system_field(text, name);
	return leading_number(value, fallback);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void system_list(struct string_list *ret, const char *format, ...)
{
	FORMAT_PATH();
	DIR *directory = opendir(path);
	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_name[0] != '.')
			VEC_PUSH(ret, xstrdup(entry->d_name));
	closedir(directory);
	VEC_SORT(ret, compare_names);
}

void id_list_release(struct id_list *list)
{
	VEC_RELEASE(list);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

void id_list_sort(struct id_list *list)
{
	VEC_SORT(list, compare_ids);
	size_t kept = 0;
	VEC_FOR_EACH (id, list)
		if (!kept || list->items[kept - 1] != *id)
			list->items[kept++] = *id;
	list->count = kept;
}

bool id_list_has(const struct id_list *list, int32_t id)
{
	return list->count && bsearch(&id, list->items, list->count, sizeof(id), compare_ids);
}

struct error *system_online_cpus(struct cpu_list *ret)
{
	static const char path[] = "/sys/devices/system/cpu/online";
	CLEANUP(freep) char *text = file_read_text(path);
	return text ? cpu_list_parse(text, ret) :
		      error_new(ERROR_NOT_FOUND, "cannot read '%s': is /sys mounted?", path);
}

/* Consumes `names`. */
static void add_numbers(struct string_list *names, struct id_list *ret)
{
	uint64_t number;
	VEC_FOR_EACH (name, names)
		if (parse_u64(*name, &number))
			VEC_PUSH(ret, (int32_t)number);
	string_list_release(names);
}

bool system_proc_is_ours(void)
{
	/* This has our number in /proc's namespace and in each one below that. */
	CLEANUP(freep) char *status = system_read("/proc/self/status");
	CLEANUP(freep) char *numbers = system_field(status, "NSpid");
	return status && !(numbers && strchr(numbers, '\t'));
}

void system_processes(struct id_list *ret)
{
	struct string_list names = {};
	system_list(&names, "/proc");
	add_numbers(&names, ret);
	id_list_sort(ret);
}

void system_threads(pid_t pid, struct id_list *ret)
{
	struct string_list names = {};
	system_list(&names, "/proc/%d/task", pid);
	add_numbers(&names, ret);
}

bool system_task_status(pid_t tid, struct task_status *ret)
{
	CLEANUP(freep) char *status = system_read("/proc/%d/status", tid);
	*ret = (struct task_status){ .pid = (pid_t)system_field_number(status, "Tgid", 0),
				     .parent = (pid_t)system_field_number(status, "PPid", 0),
				     .uid = (uid_t)system_field_number(status, "Uid", 0) };
	return ret->pid > 0;
}
