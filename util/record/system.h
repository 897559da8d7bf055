/* system: small readers of /proc and /sys. */
#pragma once

#include "base/cpu_list.h"
#include "base/text.h"

#include <sys/types.h>

/* As file_read_text(), for a path that is put together. */
PRINTF_LIKE(1) char *system_read(const char *format, ...);

/* A file that holds one number, or else `fallback`. */
PRINTF_LIKE(2) int64_t system_read_number(int64_t fallback, const char *format, ...);

/* A number in /proc/sys/kernel. */
int64_t kernel_setting(const char *name, int64_t fallback);

/* In text with lines like "Name:  value", the first such value, which the caller frees; or null. */
char *system_field(const char *text, const char *name);
int64_t system_field_number(const char *text, const char *name, int64_t fallback);

/* Adds a directory's entries, sorted, hidden ones left out. */
PRINTF_LIKE(2) void system_list(struct string_list *ret, const char *format, ...);

/* Numbers of processes or threads. All zeros is empty. */
struct id_list {
	int32_t *items;
	size_t count, capacity;
};

void id_list_release(struct id_list *list);
/* Sorts, and drops repeats. */
void id_list_sort(struct id_list *list);
/* Of a sorted list. */
bool id_list_has(const struct id_list *list, int32_t id);

[[nodiscard]] struct error *system_online_cpus(struct cpu_list *ret);
/* Do the numbers in /proc mean the tasks that they mean to us? */
bool system_proc_is_ours(void);
void system_processes(struct id_list *ret);
/* Adds the threads of a process. */
void system_threads(pid_t pid, struct id_list *ret);

struct task_status {
	pid_t pid, parent; /* of the process */
	uid_t uid;
};
/* False when there is no such thread. */
bool system_task_status(pid_t tid, struct task_status *ret);
