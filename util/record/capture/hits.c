#include "hits.h"

#include "data/sample.h"
#include "holding.h"

struct search {
	struct files *files;
	struct kernel *kernel;
	const struct space *space; /* Null when no user address is of interest */
	struct mapping bounds; /* nothing outside awaits a hit */
	struct mapping settled; /* nor anything inside: frames tend to lie close to the one before */
};

static void look_up(struct search *search, uint64_t address)
{
	const struct mapping *mapping = space_next(search->space, address);
	if (!mapping || mapping->start > address) {
		search->settled = (struct mapping){ .start = address, .end = mapping ? mapping->start : UINT64_MAX };
		return;
	}
	search->settled = *mapping;
	struct file *file = files_get(search->files, mapping->binary);
	if (UNLIKELY(file_awaits_hit(file)))
		holding_hit(search->files, file);
}

static inline void visit_user(struct search *search, uint64_t address)
{
	if (mapping_holds(&search->bounds, address) && !mapping_holds(&search->settled, address))
		look_up(search, address);
}

static inline void visit(struct search *search, uint64_t address, bool in_kernel)
{
	if (!in_kernel)
		visit_user(search, address);
	else if (search->kernel->awaiting_count)
		kernel_hit(search->kernel, address);
}

static void visit_chain(struct search *search, const struct sample *sample, bool in_kernel)
{
	for (uint32_t i = 0; i < sample->chain_length; i++) {
		uint64_t address = load_u64(sample->chain + i * sizeof(uint64_t));
		if (address >= (uint64_t)PERF_CONTEXT_MAX)
			in_kernel = address == (uint64_t)PERF_CONTEXT_KERNEL;
		else
			visit(search, address, in_kernel);
	}
}

static void visit_branches(struct search *search, const struct sample *sample)
{
	for (uint32_t i = 0; i < sample->branch_count; i++)
		for (size_t end = 0; end < 2; end++) {
			uint64_t address = load_u64(sample->branches + i * BRANCH_ENTRY_SIZE + end * sizeof(uint64_t));
			visit(search, address, (int64_t)address < 0);
		}
}

/* Whatever an unwinder finds, it finds in the registers or the stack. Taking every word costs less than unwinding. */
static void visit_stack(struct search *search, const struct event *event, const struct sample *sample)
{
	int register_count = __builtin_popcountll(event->attr.sample_regs_user);
	for (int i = 0; i < register_count; i++)
		visit_user(search, load_u64(sample->user_regs + i * sizeof(uint64_t)));
	if (sample->user_regs_abi == PERF_SAMPLE_REGS_ABI_32)
		for (uint64_t at = 0; at + sizeof(uint32_t) <= sample->user_stack_size; at += sizeof(uint32_t))
			visit_user(search, load_u32(sample->user_stack + at));
	else
		for (uint64_t at = 0; at + sizeof(uint64_t) <= sample->user_stack_size; at += sizeof(uint64_t))
			visit_user(search, load_u64(sample->user_stack + at));
}

void hits_find(struct processes *processes, struct kernel *kernel, const struct event *event,
	       const struct record *record)
{
	struct sample sample;
	if (!sample_parse(event, record, &sample))
		return;
	struct search search = { .files = processes->files, .kernel = kernel };
	struct process *process = processes_find(processes, sample.pid);
	if (process) {
		if (process->jit)
			jit_watch_hit(process->jit);
		search.space = process_space_at(processes, process, sample.time, &search.bounds);
	}
	if (!search.space) {
		if (!kernel->awaiting_count)
			return;
		search.bounds = (struct mapping){};
	}
	bool in_kernel = record_cpumode(record) == PERF_RECORD_MISC_KERNEL;
	visit(&search, sample.ip, in_kernel);
	visit_chain(&search, &sample, in_kernel);
	visit_branches(&search, &sample);
	if (search.space && sample.user_regs)
		visit_stack(&search, event, &sample);
}
