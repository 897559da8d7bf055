/* counters: the user's events, opened for each thread and CPU. */
#pragma once

#include "rings.h"

struct counter {
	int fd;
	uint32_t event; /* index into the selections */
	uint32_t ring;
	pid_t tid;
	uint64_t id;
};

/* Set the first three, and leave the rest zero. */
struct counters {
	struct selection_list *selections; /* whose attrs and names change to what the kernel accepts */
	const struct ring_list *rings;
	struct kernel_abilities abilities;
	VEC(int) cgroup_fds; /* for each selection, or none at all; -1 for no cgroup */
	VEC(struct counter) opened;
	bool said_user_only;
};

void counters_release(struct counters *counters);

/* Confines the events to cgroups: one for all, or one for each event as it was written. */
[[nodiscard]] struct error *counters_set_cgroups(struct counters *counters, const struct string_list *names);

/* Opens every event for a thread, or for ANY_TASK. A thread that is gone is no failure. */
[[nodiscard]] struct error *counters_attach(struct counters *counters, pid_t tid);

/* Closes all but the first `count` that were opened, and with them the copies that new threads have inherited. */
void counters_truncate(struct counters *counters, size_t count);

/* Takes a few milliseconds for the events of tasks. */
void counters_switch(const struct counters *counters, bool on);

/* Switches them off at once, for the end of the recording. */
void counters_stop(const struct counters *counters);
