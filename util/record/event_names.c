#include "event_names.h"

#include <strings.h>

const struct named_event named_events[] = {
	{ "branch-instructions", "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "cache-misses", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "cache-references", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cpu-cycles", "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "ref-cycles", nullptr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
	  PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "alignment-faults", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "bpf-output", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT },
	{ "cgroup-switches", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES },
	{ "context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-clock", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "dummy", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY },
	{ "emulation-faults", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS },
	{ "major-faults", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "minor-faults", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "task-clock", nullptr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{},
};

/* Each in the order of the kernel's numbers. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node" };
static const char *const outcomes[PERF_COUNT_HW_CACHE_OP_MAX][PERF_COUNT_HW_CACHE_RESULT_MAX] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

enum { CACHE_OPERATION_SHIFT = 8, CACHE_RESULT_SHIFT = 16 };

bool cache_event_at(unsigned index, struct outbuf *name_ret, uint64_t *config_ret)
{
	unsigned result = index % PERF_COUNT_HW_CACHE_RESULT_MAX;
	unsigned operation = index / PERF_COUNT_HW_CACHE_RESULT_MAX % PERF_COUNT_HW_CACHE_OP_MAX;
	unsigned cache = index / PERF_COUNT_HW_CACHE_RESULT_MAX / PERF_COUNT_HW_CACHE_OP_MAX;
	if (cache >= ARRAY_SIZE(caches))
		return false;
	outbuf_printf(name_ret, "%s-%s", caches[cache], outcomes[operation][result]);
	*config_ret = cache | operation << CACHE_OPERATION_SHIFT | result << CACHE_RESULT_SHIFT;
	return true;
}

bool event_name_resolve(const char *name, struct perf_event_attr *attr)
{
	for (const struct named_event *event = named_events; event->name; event++)
		if (strcasecmp(name, event->name) == 0 || (event->alias && strcasecmp(name, event->alias) == 0)) {
			attr->type = event->type;
			attr->config = event->config;
			return true;
		}
	CLEANUP(outbuf_release) struct outbuf candidate = {};
	uint64_t config;
	for (unsigned i = 0; cache_event_at(i, &candidate, &config); i++, candidate.size = 0)
		if (strcasecmp(name, outbuf_text(&candidate)) == 0) {
			attr->type = PERF_TYPE_HW_CACHE;
			attr->config = config;
			return true;
		}
	return false;
}
