/*
 * jit: the files in which a process names the code that it makes: /tmp/perf-PID.map as the process itself sees that
 * path, and a mapped jit-PID.dump. They are copied as they grow, and once more when the process or the recording ends.
 */
#pragma once

#include "keeper.h"

struct jit_watch;

struct jit_watches {
	struct keeper *keeper;
	VEC(struct jit_watch *) all;
	VEC(struct hash128) superseded; /* partial copies that the notes written so far no longer point to */
};

void jit_watches_release(struct jit_watches *watches);

/* `forked_wall_ns` may be 0. Gives null when nothing is cached, and the other calls accept that. */
struct jit_watch *jit_watch_start(struct jit_watches *watches, int32_t pid, int32_t tid, uint64_t time,
				  uint64_t forked_wall_ns);

bool jit_is_dump_name(const char *path);
void jit_watch_add_dump(struct jit_watch *watch, const struct sighting *sighting);

/* The process has samples. */
void jit_watch_hit(struct jit_watch *watch);

/* The process has ended. Consumes the watch. */
void jit_watch_end(struct jit_watch *watch);

struct capture_status jit_watches_poll(struct jit_watches *watches);
void jit_watches_finish(struct jit_watches *watches);
