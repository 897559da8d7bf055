/* target: what is recorded: whole CPUs, running tasks, or a workload of ours. */
#pragma once

#include "counters.h"
#include "tracker.h"

enum target_kind { TARGET_CPUS, TARGET_TASKS, TARGET_WORKLOAD };

struct target {
	enum target_kind kind;
	struct cpu_list online_cpus, cpus;
	struct id_list processes; /* whose threads are all sampled */
	struct id_list threads; /* sampled alone */
	struct id_list tracked; /* the processes of both */
	bool by_user; /* they were not named, so one that we may not watch is passed over */
};

/* `target` starts as all zeros. Release it even after a failure. */
[[nodiscard]] struct error *target_resolve(struct target *target, const struct record_options *options);
void target_release(struct target *target);

/* Makes the workload the target. */
void target_set_workload(struct target *target, pid_t pid);

size_t target_thread_count(const struct target *target);

/* Opens the events. `tracked_already` tells that the tracker has been attached to whole CPUs. */
[[nodiscard]] struct error *target_attach(const struct target *target, struct counters *counters,
					  struct tracker *tracker, bool tracked_already);

/* The processes that are being recorded now, found anew in /proc. */
void target_processes(const struct target *target, const struct tracker *tracker, bool with_descendants,
		      struct id_list *ret);
