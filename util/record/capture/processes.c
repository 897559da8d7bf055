#include "processes.h"

#include <errno.h>
#include <signal.h>

/* A pass that began before an event may have missed its last samples; the next cannot have. */
enum { POLLS_TO_SEE_SAMPLES = 2 };

static void process_free(struct process *process)
{
	VEC_FOR_EACH (past, &process->past)
		space_release(&past->space);
	VEC_RELEASE(&process->past);
	space_release(&process->space);
	free(process);
}

void processes_release(struct processes *processes)
{
	VEC_FOR_EACH (process, &processes->all)
		process_free(*process);
	VEC_RELEASE(&processes->all);
	u64_map_release(&processes->by_pid);
}

struct process *processes_ensure(struct processes *processes, int32_t pid)
{
	uint64_t index = *u64_map_ensure(&processes->by_pid, (uint32_t)pid, processes->all.count);
	if (index == processes->all.count) {
		struct process *process = xcalloc(1, sizeof(*process));
		process->pid = pid;
		VEC_PUSH(&processes->all, process);
	}
	return processes->all.items[index];
}

/* Polls count from 1, for the one that is to come. */
static uint64_t note_change(struct processes *processes)
{
	return processes->last_change_poll = processes->poll_count + 1;
}

static void keep_past(struct processes *processes, struct process *process, uint64_t until)
{
	if (space_next(&process->space, 0))
		VEC_PUSH(&process->past,
			 (struct past_space){ until, note_change(processes), space_copy(&process->space) });
}

static void end_program(struct processes *processes, struct process *process, uint64_t time)
{
	keep_past(processes, process, time);
	space_release(&process->space);
	jit_watch_end(TAKE(process->jit));
	*process = (struct process){ .pid = process->pid,
				     .parent_pid = process->parent_pid,
				     .past = process->past,
				     .forked_wall_ns = process->forked_wall_ns };
}

void processes_fork(struct processes *processes, const struct task_record *task, uint64_t time, uint64_t wall_ns)
{
	struct process *process = processes_ensure(processes, task->pid);
	if (task->pid != task->tid) {
		process->other_threads++;
		return;
	}
	end_program(processes, process, time);
	process->parent_pid = task->ppid;
	process->forked_wall_ns = wall_ns;
	const struct process *parent = task->synthesized ? nullptr : processes_find(processes, task->ppid);
	if (!parent || parent == process)
		return;
	process->space = space_copy(&parent->space);
	process->executable = parent->executable;
	process->awaited_start = parent->awaited_start;
	process->awaited_end = parent->awaited_end;
	process->awaited_as_of = parent->awaited_as_of;
	if (parent->jit) {
		/* The child runs its parent's code, and may write a map of its own without mapping anything. */
		jit_watch_hit(parent->jit);
		process_watch_jit(processes, process, task->tid, time);
	}
}

void processes_exec(struct processes *processes, int32_t pid, uint64_t time)
{
	end_program(processes, processes_ensure(processes, pid), time);
}

static void end_process(struct processes *processes, struct process *process)
{
	process->ended_poll = note_change(processes);
	jit_watch_end(TAKE(process->jit));
}

void processes_exit(struct processes *processes, const struct task_record *task)
{
	struct process *process = processes_find(processes, task->pid);
	if (!process || process->ended_poll)
		return;
	if (task->pid == task->tid)
		process->leader_exited = true;
	else
		process->other_threads--;
	if (process->leader_exited && process->other_threads <= 0)
		end_process(processes, process);
}

struct jit_watch *process_watch_jit(struct processes *processes, struct process *process, int32_t tid, uint64_t time)
{
	if (!process->jit)
		process->jit = jit_watch_start(processes->jits, process->pid, tid, time, process->forked_wall_ns);
	return process->jit;
}

static void await(struct process *process, const struct mapping *mapping)
{
	process->awaited_start = process->awaited_end ? MIN(process->awaited_start, mapping->start) : mapping->start;
	process->awaited_end = MAX(process->awaited_end, mapping->end);
}

static bool hides_awaited_file(const struct processes *processes, const struct process *process,
			       const struct mapping *mapping)
{
	for (const struct mapping *old = space_next(&process->space, mapping->start); old && old->start < mapping->end;
	     old = space_next(&process->space, old->end))
		if (file_awaits_hit(files_get(processes->files, old->binary)))
			return true;
	return false;
}

void process_map(struct processes *processes, struct process *process, const struct mmap_record *mmap,
		 const struct file *file, uint64_t time)
{
	struct mapping mapping = { mmap->start, mmap->start + mmap->size, mmap->pgoff, file ? file->number : 0 };
	if (hides_awaited_file(processes, process, &mapping))
		keep_past(processes, process, time);
	if (!file) {
		space_unmap(&process->space, mapping.start, mapping.end);
		return;
	}
	space_map(&process->space, &mapping);
	if (file_awaits_hit(file))
		await(process, &mapping);
	if (!process->executable)
		process->executable = file->number;
}

static const struct space *past_space_at(const struct process *process, uint64_t time)
{
	size_t low = 0;
	for (size_t high = process->past.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (process->past.items[middle].until <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low < process->past.count ? &process->past.items[low].space : nullptr;
}

const struct space *process_space_at(const struct processes *processes, struct process *process, uint64_t time,
				     struct mapping *bounds_ret)
{
	const struct space *past = past_space_at(process, time);
	if (past) {
		*bounds_ret = (struct mapping){ .end = UINT64_MAX };
		return past;
	}
	if (process->awaited_end && process->awaited_as_of != processes->files->hit_count) {
		process->awaited_as_of = processes->files->hit_count;
		process->awaited_end = 0;
		for (const struct mapping *mapping = space_next(&process->space, 0); mapping;
		     mapping = space_next(&process->space, mapping->end))
			if (file_awaits_hit(files_get(processes->files, mapping->binary)))
				await(process, mapping);
	}
	*bounds_ret = (struct mapping){ .start = process->awaited_start, .end = process->awaited_end };
	return process->awaited_end ? &process->space : nullptr;
}

static bool samples_are_in(const struct processes *processes, uint64_t poll)
{
	return processes->poll_count + 1 >= poll + POLLS_TO_SEE_SAMPLES;
}

static bool forget_past(const struct processes *processes, struct process *process)
{
	size_t stale = 0;
	while (stale < process->past.count && samples_are_in(processes, process->past.items[stale].poll))
		space_release(&process->past.items[stale++].space);
	process->past.count -= stale;
	if (stale)
		memmove(process->past.items, process->past.items + stale,
			process->past.count * sizeof(*process->past.items));
	return stale > 0;
}

static void forget_process(struct processes *processes, size_t index)
{
	struct process *process = processes->all.items[index];
	struct process *last = processes->all.items[--processes->all.count];
	processes->all.items[index] = last;
	*u64_map_ensure(&processes->by_pid, (uint32_t)last->pid, 0) = index;
	u64_map_remove(&processes->by_pid, (uint32_t)process->pid);
	jit_watch_end(process->jit);
	process_free(process);
}

bool processes_poll(struct processes *processes)
{
	bool all_forgotten = samples_are_in(processes, processes->last_change_poll);
	processes->poll_count++;
	if (all_forgotten)
		return false;
	bool forgot = false;
	for (size_t i = processes->all.count; i-- > 0;) {
		struct process *process = processes->all.items[i];
		forgot |= forget_past(processes, process);
		if (process->ended_poll && samples_are_in(processes, process->ended_poll)) {
			forget_process(processes, i);
			forgot = true;
		}
	}
	return forgot;
}

void processes_find_ended(struct processes *processes)
{
	VEC_FOR_EACH (item, &processes->all)
		if (!(*item)->ended_poll && (*item)->pid > 0 && kill((*item)->pid, 0) && errno == ESRCH)
			end_process(processes, *item);
}

static void mark_space(struct files *files, const struct space *space)
{
	for (const struct mapping *mapping = space_next(space, 0); mapping; mapping = space_next(space, mapping->end))
		files_get(files, mapping->binary)->last_used_ns = files->now_ns;
}

void processes_mark_files(const struct processes *processes)
{
	VEC_FOR_EACH (process, &processes->all) {
		mark_space(processes->files, &(*process)->space);
		VEC_FOR_EACH (past, &(*process)->past)
			mark_space(processes->files, &past->space);
	}
}
