#include "machine.h"

#include <stdio.h>
#include <sys/mman.h>

void machine_init(struct machine *machine, struct catalog *catalog)
{
	*machine = (struct machine){ .catalog = catalog, .mapped_binary = NO_INDEX };
	machine->host.version = ++machine->last_version;
	machine->guest.version = ++machine->last_version;
	machine_find_thread(machine, 0, 0)->comm = string_pool_intern(&machine->strings, "swapper");
}

static void process_release(struct process *process)
{
	space_release(&process->code);
	space_release(&process->data);
	space_release(&process->code_before_exec);
}

static void *pointer_of(uint64_t value)
{
	return (void *)(uintptr_t)value; // NOLINT(performance-no-int-to-ptr): the maps hold addresses
}

void machine_release(struct machine *machine)
{
	VEC_FOR_EACH (entry, &machine->processes.entries)
		process_release(pointer_of(entry->value));
	space_release(&machine->host.generated);
	space_release(&machine->host.modules);
	space_release(&machine->guest.modules);
	u64_map_release(&machine->threads);
	u64_map_release(&machine->processes);
	u64_map_release(&machine->cgroups);
	VEC_RELEASE(&machine->tasks);
	index_table_release(&machine->task_table);
	string_pool_release(&machine->strings);
	arena_release(&machine->arena);
}

static struct process *find_process(struct machine *machine, int32_t pid)
{
	uint64_t *slot = u64_map_ensure(&machine->processes, (uint32_t)pid, 0);
	if (!*slot) {
		struct process process = { .version = ++machine->last_version };
		*slot = (uintptr_t)arena_memdup(&machine->arena, &process, sizeof(process));
	}
	return pointer_of(*slot);
}

struct thread *machine_find_thread(struct machine *machine, int32_t pid, int32_t tid)
{
	uint64_t *slot = u64_map_ensure(&machine->threads, (uint32_t)tid, 0);
	struct thread *thread = pointer_of(*slot);
	/* Under another pid the tid has been reused. But a dying process has pid -1, and the idle task may have any. */
	if (!thread || (thread->pid != pid && (pid != -1 || tid == -1))) {
		const char *comm = thread && (thread->pid == -1 || tid == 0) ? thread->comm : nullptr;
		if (!thread)
			thread = arena_alloc(&machine->arena, sizeof(*thread));
		*slot = (uintptr_t)thread;
		*thread = (struct thread){
			.pid = pid, .tid = tid, .comm = comm, .task = NO_INDEX, .process = find_process(machine, pid)
		};
	}
	machine->recent_threads[(uint32_t)tid % RECENT_THREADS] = thread;
	return thread;
}

uint32_t machine_task(struct machine *machine, struct thread *thread)
{
	if (LIKELY(thread->task != NO_INDEX))
		return thread->task;
	struct task task = { thread->pid, thread->tid, thread->comm };
	if (!task.comm) {
		char name[16];
		snprintf(name, sizeof(name), ":%d", task.tid);
		task.comm = string_pool_intern(&machine->strings, name);
	}
	uint64_t hash = hash_bytes(&task, sizeof(task));
	INDEX_TABLE_FOR_EACH (index, &machine->task_table, hash) {
		const struct task *known = &machine->tasks.items[index];
		if (known->pid == task.pid && known->tid == task.tid && known->comm == task.comm)
			return thread->task = index;
	}
	thread->task = (uint32_t)machine->tasks.count;
	index_table_add(&machine->task_table, hash, thread->task);
	VEC_PUSH(&machine->tasks, task);
	return thread->task;
}

void machine_end_exec(struct machine *machine, struct process *process)
{
	space_release(&process->code_before_exec);
	process->version = ++machine->last_version;
}

const struct mapping *process_find_code(const struct process *process, uint64_t address)
{
	const struct mapping *mapping = space_find(&process->code, address);
	return mapping ? mapping : space_find(&process->code_before_exec, address);
}

static void apply_comm(struct machine *machine, const struct record *record)
{
	struct comm_record comm = record_comm(record);
	struct thread *thread = machine_thread(machine, comm.pid, comm.tid);
	thread->comm = string_pool_intern(&machine->strings, comm.name);
	thread->task = NO_INDEX;
	if (!comm.exec)
		return;
	struct process *process = thread->process;
	struct space before = space_copy(&process->code);
	process_release(process);
	*process = (struct process){ .code_before_exec = before,
				     .live_threads = process->live_threads,
				     .version = ++machine->last_version };
	catalog_start_process(machine->catalog, comm.pid, record->time);
}

static void apply_fork(struct machine *machine, const struct record *record)
{
	struct task_record fork = record_task(record);
	struct thread parent = *machine_thread(machine, fork.ppid, fork.ptid);
	struct thread *child = machine_thread(machine, fork.pid, fork.tid);
	child->comm = parent.comm;
	child->task = NO_INDEX;
	child->counted = !fork.synthesized;
	if (child->process == parent.process || fork.pid != fork.tid) {
		child->process->live_threads += child->process->live_threads > 0;
		return;
	}

	process_release(child->process);
	if (fork.synthesized) {
		*child->process = (struct process){ .version = ++machine->last_version };
		return;
	}
	if (parent.process->code_before_exec.index)
		machine_end_exec(machine, parent.process);
	*child->process = (struct process){ .code = space_copy(&parent.process->code),
					    .data = space_copy(&parent.process->data),
					    .program = parent.process->program,
					    .live_threads = 1,
					    .version = parent.process->version };
	if (parent.process->has_jit_code) {
		child->process->has_jit_code = true;
		child->process->jit_heir = fork.pid;
		child->process->version = ++machine->last_version;
	}
	catalog_start_process(machine->catalog, fork.pid, record->time);
}

static void bury(struct machine *machine, struct process *process)
{
	struct ended_process *oldest = &machine->ended[machine->ended_count++ % RECENT_EXITS];
	/* Its pid may have been reused since. */
	if (oldest->process && oldest->process->version == oldest->version && !oldest->process->live_threads &&
	    !machine->records_were_lost) {
		process_release(oldest->process);
		oldest->process->version = ++machine->last_version;
	}
	*oldest = (struct ended_process){ process, process->version };
}

static void apply_exit(struct machine *machine, const struct record *record)
{
	struct task_record task = record_task(record);
	if (task.pid == task.tid)
		catalog_end_process(machine->catalog, task.pid, record->time);
	struct thread *thread = machine_thread(machine, task.pid, task.tid);
	if (thread->counted && thread->process->live_threads && --thread->process->live_threads == 0)
		bury(machine, thread->process);
	thread->counted = false;
}

static uint64_t range_end(uint64_t start, uint64_t size)
{
	return start + MIN(size, UINT64_MAX - start);
}

/* The offset of a mapping's start, as symbol/symbols.h counts offsets. */
static uint64_t first_offset(enum binary_kind kind, const struct mmap_record *mmap)
{
	switch (kind) {
	case BINARY_FILE:
		return mmap->pgoff;
	case BINARY_VDSO:
	case BINARY_MODULE:
	case BINARY_KSYMBOL:
		return 0;
	default:
		return mmap->start;
	}
}

static void map_in_kernel(struct machine *machine, struct kernel *kernel, enum binary_kind kind, struct mapping mapping)
{
	/* A recorder that was not shown the kernel's addresses writes an empty range. */
	if (kind == BINARY_KERNEL && mapping.end == mapping.start)
		mapping.end = UINT64_MAX;
	if (kind == BINARY_KERNEL)
		kernel->image = mapping;
	else
		space_map(&kernel->modules, &mapping);
	kernel->version = ++machine->last_version;
}

/* No program unmaps its own text for good: anonymous memory there is that text, moved onto huge pages. */
static void map_around_program(struct process *process, struct mapping mapping)
{
	const struct mapping *program = &process->program;
	const struct mapping *present = space_find(&process->code, program->start);
	if (present && present->binary == program->binary) {
		struct mapping below = mapping;
		below.end = MIN(mapping.end, program->start);
		space_map(&process->code, &below);
		mapping.offset = mapping.start = MAX(mapping.start, program->end);
	}
	space_map(&process->code, &mapping);
}

static void apply_mmap(struct machine *machine, const struct record *record)
{
	struct mmap_record mmap = record_mmap(record);
	uint32_t binary = machine->mapped_binary = catalog_add_mapping(machine->catalog, record);
	enum binary_kind kind = catalog_identity(machine->catalog, binary)->kind;
	struct mapping mapping = { mmap.start, range_end(mmap.start, mmap.size), first_offset(kind, &mmap), binary };

	uint8_t cpumode = record_cpumode(record);
	if (cpumode == PERF_RECORD_MISC_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_KERNEL) {
		map_in_kernel(machine, cpumode == PERF_RECORD_MISC_KERNEL ? &machine->host : &machine->guest, kind,
			      mapping);
		return;
	}
	struct process *process = machine_thread(machine, mmap.pid, mmap.tid)->process;
	process->version = ++machine->last_version;
	if (!(mmap.prot & PROT_EXEC)) {
		space_map(&process->data, &mapping);
		return;
	}
	space_unmap(&process->data, mapping.start, mapping.end);
	if (kind == BINARY_FILE && !process->code.index)
		process->program = mapping;
	process->has_jit_code |= kind == BINARY_JIT;
	if (kind != BINARY_JIT)
		space_map(&process->code, &mapping);
	else if (!catalog_is_moved_text(machine->catalog, record))
		map_around_program(process, mapping);
}

static void apply_ksymbol(struct machine *machine, const struct record *record)
{
	struct ksymbol_record symbol = record_ksymbol(record);
	struct mapping mapping = { symbol.address, range_end(symbol.address, symbol.size), 0, NO_INDEX };
	if (symbol.removed) {
		/* The recorder takes away an unloaded module in the same way. */
		const struct mapping *module = space_find(&machine->host.modules, mapping.start);
		bool is_module = module && module->start == mapping.start &&
				 !space_find(&machine->host.generated, mapping.start);
		space_unmap(is_module ? &machine->host.modules : &machine->host.generated, mapping.start, mapping.end);
	} else {
		mapping.binary = catalog_add_ksymbol(machine->catalog, record);
		space_map(&machine->host.generated, &mapping);
	}
	machine->host.version = ++machine->last_version;
}

static void apply_cgroup(struct machine *machine, const struct record *record)
{
	struct cgroup_record cgroup = record_cgroup(record);
	*u64_map_ensure(&machine->cgroups, cgroup.id, 0) =
		string_pool_add(&machine->strings, cgroup.path, strlen(cgroup.path));
}

void machine_apply(struct machine *machine, const struct record *record)
{
	switch (record->type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		apply_mmap(machine, record);
		break;
	case RECORD_COMM:
		apply_comm(machine, record);
		break;
	case RECORD_FORK:
		apply_fork(machine, record);
		break;
	case RECORD_EXIT:
		apply_exit(machine, record);
		break;
	case RECORD_LOST:
		machine->records_were_lost = true;
		break;
	case RECORD_KSYMBOL:
		apply_ksymbol(machine, record);
		break;
	case RECORD_CGROUP:
		apply_cgroup(machine, record);
		break;
	case RECORD_EVENT_UPDATE:
	case RECORD_BUILD_ID:
		catalog_add_record(machine->catalog, record);
		break;
	default:
		break;
	}
}
