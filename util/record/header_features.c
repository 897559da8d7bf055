#include "header_features.h"

#include "pmu.h"

#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#define CPU_ROOT "/sys/devices/system/cpu"
#define NODE_ROOT "/sys/devices/system/node"

enum { CLOCK_DATA_VERSION = 1, KB = 1024, FIRST_CPU_INFO_SIZE = 1024 };

static void put_u32(struct outbuf *body, uint64_t value)
{
	outbuf_write(body, &(uint32_t){ (uint32_t)value }, sizeof(uint32_t));
}

static void put_u64(struct outbuf *body, uint64_t value)
{
	outbuf_write(body, &value, sizeof(value));
}

/* Consumes `text`, which may be null. */
static void put_read_text(struct outbuf *body, char *text)
{
	feature_write_string(body, text ? text : "");
	free(text);
}

/* Consumes `body`. */
static void set_body(struct features *features, enum feature feature, struct outbuf *body)
{
	features_set(features, feature, body->data, body->size);
	outbuf_release(body);
}

static void describe_processor(struct features *features)
{
	/* Only the start: the whole takes long where there are many CPUs. */
	char info[FIRST_CPU_INFO_SIZE] = "";
	CLEANUP(fd_closep) int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	fd_read_at(fd, info, sizeof(info) - 1, 0);
	CLEANUP(freep) char *description = system_field(info, "model name");
	if (description)
		features_set_string(features, FEATURE_CPUDESC, description);
	CLEANUP(freep) char *vendor = system_field(info, "vendor_id");
	CLEANUP(freep)
	char *id = vendor ? xasprintf("%s,%d,%d,%d", vendor, (int)system_field_number(info, "cpu family", 0),
				      (int)system_field_number(info, "model", 0),
				      (int)system_field_number(info, "stepping", 0)) :
			    system_read(CPU_ROOT "/cpu0/regs/identification/midr_el1");
	if (id)
		features_set_string(features, FEATURE_CPUID, id);
}

/* The distinct sets of CPUs that share something. A set is read once, from its first CPU. */
static void put_siblings(struct outbuf *body, const struct cpu_list *cpus, const char *file)
{
	CLEANUP(freep) bool *seen = xcalloc(CPU_LIST_LIMIT, sizeof(*seen));
	CLEANUP(outbuf_release) struct outbuf sets = {};
	uint32_t count = 0;
	VEC_FOR_EACH (cpu, cpus) {
		char *text = seen[*cpu] ? nullptr : system_read(CPU_ROOT "/cpu%d/topology/%s", *cpu, file);
		if (!text)
			continue;
		CLEANUP(cpu_list_release) struct cpu_list siblings = {};
		error_free(cpu_list_parse(text, &siblings));
		VEC_FOR_EACH (sibling, &siblings)
			seen[*sibling] = true;
		put_read_text(&sets, text);
		count++;
	}
	put_u32(body, count);
	outbuf_write(body, sets.data, sets.size);
}

static void put_topology_id(struct outbuf *body, int cpu, const char *file)
{
	put_u32(body, (uint64_t)system_read_number(-1, CPU_ROOT "/cpu%d/topology/%s", cpu, file));
}

static void describe_cpus(struct features *features, const struct cpu_list *online)
{
	CLEANUP(freep) char *text = file_read_text(CPU_ROOT "/present");
	CLEANUP(cpu_list_release) struct cpu_list present = {};
	error_free(cpu_list_parse(text ? text : "", &present));
	int available = MAX(online->items[online->count - 1], present.count ? present.items[present.count - 1] : 0) + 1;
	struct outbuf body = {};
	put_u32(&body, (uint64_t)available);
	put_u32(&body, online->count);
	set_body(features, FEATURE_NRCPUS, &body);

	put_siblings(&body, online, "core_siblings_list");
	put_siblings(&body, online, "thread_siblings_list");
	for (int cpu = 0; cpu < available; cpu++) {
		put_topology_id(&body, cpu, "core_id");
		put_topology_id(&body, cpu, "physical_package_id");
	}
	put_siblings(&body, online, "die_cpus_list");
	for (int cpu = 0; cpu < available; cpu++)
		put_topology_id(&body, cpu, "die_id");
	set_body(features, FEATURE_CPU_TOPOLOGY, &body);
}

static void describe_memory(struct features *features)
{
	struct sysinfo system = {};
	sysinfo(&system);
	struct outbuf body = {};
	put_u64(&body, (uint64_t)system.totalram * system.mem_unit / KB);
	set_body(features, FEATURE_TOTAL_MEM, &body);

	CLEANUP(freep) char *text = file_read_text(NODE_ROOT "/online");
	CLEANUP(cpu_list_release) struct cpu_list nodes = {};
	error_free(cpu_list_parse(text ? text : "", &nodes));
	if (!nodes.count)
		return;
	put_u32(&body, nodes.count);
	VEC_FOR_EACH (node, &nodes) {
		CLEANUP(freep) char *info = system_read(NODE_ROOT "/node%d/meminfo", *node);
		CLEANUP(freep) char *total = xasprintf("Node %d MemTotal", *node);
		CLEANUP(freep) char *unused = xasprintf("Node %d MemFree", *node);
		put_u32(&body, (uint64_t)*node);
		put_u64(&body, (uint64_t)system_field_number(info, total, 0));
		put_u64(&body, (uint64_t)system_field_number(info, unused, 0));
		put_read_text(&body, system_read(NODE_ROOT "/node%d/cpulist", *node));
	}
	set_body(features, FEATURE_NUMA_TOPOLOGY, &body);
}

/* perf needs the number of branch entries from here to join LBR stacks. */
static void describe_capabilities(struct features *features)
{
	CLEANUP(string_list_release) struct string_list names = {};
	system_list(&names, PMU_ROOT "/cpu/caps");
	if (!names.count)
		return;
	struct outbuf body = {};
	put_u32(&body, names.count);
	VEC_FOR_EACH (name, &names) {
		feature_write_string(&body, *name);
		put_read_text(&body, system_read(PMU_ROOT "/cpu/caps/%s", *name));
	}
	set_body(features, FEATURE_CPU_PMU_CAPS, &body);
}

static void describe_pmus(struct features *features)
{
	CLEANUP(string_list_release) struct string_list pmus = {};
	system_list(&pmus, PMU_ROOT);
	if (!pmus.count)
		return;
	struct outbuf body = {};
	put_u32(&body, pmus.count);
	VEC_FOR_EACH (pmu, &pmus) {
		uint32_t type = UINT32_MAX;
		pmu_type(PMU_ROOT, *pmu, &type);
		put_u32(&body, type);
		feature_write_string(&body, *pmu);
	}
	set_body(features, FEATURE_PMU_MAPPINGS, &body);
	describe_capabilities(features);
}

void features_describe_machine(struct features *features, const struct cpu_list *online_cpus)
{
	struct utsname system = {};
	uname(&system);
	features_set_string(features, FEATURE_HOSTNAME, system.nodename);
	features_set_string(features, FEATURE_OSRELEASE, system.release);
	features_set_string(features, FEATURE_ARCH, system.machine);
	describe_processor(features);
	describe_cpus(features, online_cpus);
	describe_memory(features);
	describe_pmus(features);
}

static void describe_clock(struct features *features, int32_t clock_id)
{
	struct timespec resolution = {};
	clock_getres(clock_id, &resolution);
	struct outbuf body = {};
	put_u64(&body, (uint64_t)resolution.tv_nsec);
	set_body(features, FEATURE_CLOCKID, &body);

	put_u32(&body, CLOCK_DATA_VERSION);
	put_u32(&body, (uint64_t)clock_id);
	put_u64(&body, clock_now(CLOCK_REALTIME));
	put_u64(&body, clock_now(clock_id));
	set_body(features, FEATURE_CLOCK_DATA, &body);
}

void features_describe_run(struct features *features, char *const *command_line, const struct event_list *events)
{
	features_set_string(features, FEATURE_VERSION, "idperf " IDPERF_VERSION);
	size_t count = 0;
	while (command_line[count])
		count++;
	CLEANUP(freep) char *program = realpath("/proc/self/exe", nullptr);
	struct outbuf body = {};
	put_u32(&body, count);
	for (size_t i = 0; i < count; i++)
		feature_write_string(&body, i == 0 && program ? program : command_line[i]);
	set_body(features, FEATURE_CMDLINE, &body);

	describe_clock(features, events->items[0].attr.clockid);
	VEC_FOR_EACH (event, events)
		if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
		    !(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
			features_set(features, FEATURE_BRANCH_STACK, "", 0);
}
