/* cgroups: the hierarchy that the perf_event controller is in. */
#pragma once

#include "base/error.h"

/* `name` is as in /proc/PID/cgroup, or a path under the hierarchy's mount point. */
[[nodiscard]] struct error *cgroup_open(const char *name, int *fd_ret);

/* Shows `visit` every cgroup, with the id that samples have for it. */
void cgroups_walk(void (*visit)(void *context, uint64_t id, const char *name), void *context);
