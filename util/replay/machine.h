/* machine: the recorded machine's threads, processes and kernel, as they are at this point of the replay. */
#pragma once

#include "base/table.h"
#include "replay/replay.h"
#include "replay/space.h"

struct process {
	struct space code;
	struct space data; /* not executable, and newer than any code at the same address */
	/* Until exec returns to user space, the stack still shows the program that called it. */
	struct space code_before_exec;
	struct mapping program; /* the first code that it mapped */
	uint32_t version; /* equal versions mean equal mappings */
	bool has_jit_code;
	int32_t jit_heir; /* its pid if it inherited JIT code, to which it may add its own; otherwise 0 */
	uint32_t live_threads; /* 0 also when it is older than the recording, and they cannot be counted */
};

struct thread {
	int32_t pid, tid;
	const char *comm; /* Null until it has one */
	uint32_t task; /* NO_INDEX until asked for */
	bool counted; /* among its process's live threads */
	struct process *process;
};

struct kernel {
	struct mapping image; /* old recordings let it span the modules, so it is kept apart and tried last */
	struct space modules;
	struct space
		generated; /* BPF programs and the like. They come first: a module's stated size can reach over them */
	uint32_t version;
};

enum { RECENT_EXITS = 256, RECENT_THREADS = 256 };

/* Versions start at 1 and are never reused. */
struct machine {
	struct catalog *catalog;
	struct kernel host, guest;
	struct u64_map threads, processes; /* their addresses, by tid and by pid */
	struct thread *recent_threads[RECENT_THREADS]; /* direct-mapped by tid */
	VEC(struct task) tasks;
	struct index_table task_table;
	struct string_pool strings;
	struct u64_map cgroups; /* numbers in `strings`, by id */
	/* Samples can follow an exit, so a process keeps its mappings until this many others have ended. */
	struct ended_process {
		struct process *process;
		uint32_t version;
	} ended[RECENT_EXITS];
	uint32_t ended_count;
	bool records_were_lost; /* so no thread count can be trusted */
	uint32_t last_version;
	uint32_t mapped_binary; /* of the latest mapping record */
	struct arena arena;
};

void machine_init(struct machine *machine, struct catalog *catalog);
void machine_release(struct machine *machine);

/* Lets any record but a sample take effect. */
void machine_apply(struct machine *machine, const struct record *record);

/* Finds or makes a thread. Threads and processes never move. */
struct thread *machine_find_thread(struct machine *machine, int32_t pid, int32_t tid);

/* Null unless it has been met lately. */
static inline struct thread *machine_recent_thread(const struct machine *machine, int32_t pid, int32_t tid)
{
	struct thread *recent = machine->recent_threads[(uint32_t)tid % RECENT_THREADS];
	return recent && recent->tid == tid && recent->pid == pid ? recent : nullptr;
}

static inline struct thread *machine_thread(struct machine *machine, int32_t pid, int32_t tid)
{
	return machine_recent_thread(machine, pid, tid) ?: machine_find_thread(machine, pid, tid);
}

/* The task that stands for the thread under its present name. */
uint32_t machine_task(struct machine *machine, struct thread *thread);

/* A sample has shown the process in user space, so its exec is over. */
void machine_end_exec(struct machine *machine, struct process *process);

const struct mapping *process_find_code(const struct process *process, uint64_t address);

static inline const struct mapping *kernel_find_code(const struct kernel *kernel, uint64_t address)
{
	const struct mapping *mapping = kernel->generated.index ? space_find(&kernel->generated, address) : nullptr;
	if (!mapping && kernel->modules.index)
		mapping = space_find(&kernel->modules, address);
	return mapping || !mapping_holds(&kernel->image, address) ? mapping : &kernel->image;
}
