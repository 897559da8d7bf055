/*
 * processes: which binary each live process has at each address. Samples reach us later than the mappings that
 * followed them, so what a process had before an exec, an exit or a dlclose stays until those samples are in.
 */
#pragma once

#include "files.h"
#include "jit.h"
#include "replay/space.h"

/* In these spaces a mapping's `binary` is a file's number. Only executable file mappings are kept. */
struct past_space {
	uint64_t until, poll;
	struct space space;
};

struct process {
	int32_t pid, parent_pid;
	struct space space;
	VEC(struct past_space) past; /* oldest first */
	uint64_t forked_wall_ns; /* 0 if we did not see that */
	uint32_t executable; /* the number of its main program, which is mapped first */
	int64_t other_threads;
	bool leader_exited;
	uint64_t ended_poll; /* 0 while it lives */
	struct jit_watch *jit;
	/* Every mapping that awaits a hit lies in here. It is narrowed when there have been new hits. */
	uint64_t awaited_start, awaited_end, awaited_as_of;
};

struct processes {
	struct files *files;
	struct jit_watches *jits;
	struct u64_map by_pid; /* to an index in `all` */
	VEC(struct process *) all;
	uint64_t poll_count;
	uint64_t last_change_poll; /* the last in which a process ended or gained a past */
};

void processes_release(struct processes *processes);

static inline struct process *processes_find(const struct processes *processes, int32_t pid)
{
	const uint64_t *index = u64_map_find(&processes->by_pid, (uint32_t)pid);
	return index ? processes->all.items[*index] : nullptr;
}

struct process *processes_ensure(struct processes *processes, int32_t pid);

void processes_fork(struct processes *processes, const struct task_record *task, uint64_t time, uint64_t wall_ns);
void processes_exec(struct processes *processes, int32_t pid, uint64_t time);
void processes_exit(struct processes *processes, const struct task_record *task);

/* `file` is null for code that no binary backs. */
void process_map(struct processes *processes, struct process *process, const struct mmap_record *mmap,
		 const struct file *file, uint64_t time);

/* The process makes code of its own, for which it may write a map. */
struct jit_watch *process_watch_jit(struct processes *processes, struct process *process, int32_t tid, uint64_t time);

/* The space at `time`, or null if nothing in it awaits a hit. Sets the addresses that are worth looking up. */
const struct space *process_space_at(const struct processes *processes, struct process *process, uint64_t time,
				     struct mapping *bounds_ret);

/* Call after each pass over the samples. Tells whether any process or past space was forgotten. */
bool processes_poll(struct processes *processes);

/* Notices the processes whose end we were not told of. */
void processes_find_ended(struct processes *processes);

/* Sets `last_used_ns` in every file that is mapped. */
void processes_mark_files(const struct processes *processes);
