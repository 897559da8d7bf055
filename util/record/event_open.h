/* event_open: perf_event_open, what this kernel's can do, and its refusals in words that tell what to change. */
#pragma once

#include "selection.h"

enum { ANY_TASK = -1, OWN_TASK = 0, NO_GROUP = -1 };

struct event_place {
	pid_t tid; /* or ANY_TASK */
	int cpu;
	int group_fd;
	const int *cgroup_fd; /* with ANY_TASK: only the tasks of this cgroup; or null */
};

/* Returns a descriptor, or -1 with errno set. -vv shows the call. */
int event_open(const struct perf_event_attr *attr, struct event_place place);

/* Prints the attr for -vv. */
void event_show_attr(const struct perf_event_attr *attr);

/* The event that counts nothing, in the form that any user may open. */
struct perf_event_attr dummy_attr(int32_t clock_id);

struct kernel_abilities {
	bool counts_lost; /* Linux 6.0 */
	bool gives_ids; /* 5.12 */
	bool reports_ksymbols; /* 5.1 */
};

/* Also finds out whether we may watch `tid` at all, which is ANY_TASK or OWN_TASK. */
[[nodiscard]] struct error *kernel_abilities_probe(pid_t tid, int cpu, int32_t clock_id, struct kernel_abilities *ret);

/* Why the kernel answered `number`. `name` and `attr` are the event's. */
[[nodiscard, gnu::returns_nonnull]] struct error *
event_open_error(int number, const char *name, const struct perf_event_attr *attr, struct event_place place);

/* How many records the kernel has dropped for an event with PERF_FORMAT_ID and PERF_FORMAT_LOST. */
uint64_t event_read_lost(int fd, uint64_t read_format, uint64_t id);

/* Sends an event's records to a ring and asks for its id. */
[[nodiscard]] struct error *event_connect(int fd, int ring_fd, uint64_t *id_ret);
