/* jit_map: finding a process's /tmp/perf-PID.map, in a directory where anyone may have put anything. */
#pragma once

#include "opener.h"

struct jit_map_place {
	int32_t pid, inner_pid;
	int directory; /* the process's /tmp when that is not ours, else -1. It outlives the process's namespace */
	uid_t uid;
	uint64_t started_wall_ns; /* an older map is another process's. 0 if unknown */
};

void jit_map_place_init(struct jit_map_place *place, int32_t pid, int32_t tid, uint64_t forked_wall_ns);
void jit_map_place_release(struct jit_map_place *place);

/* A descriptor of the map, or -1 with errno set. */
int jit_map_open(struct jit_map_place *place);
