#include "format.h"

#include <sys/mman.h>

struct record_shape {
	const char *name;
	uint8_t fixed_size; /* header included */
	bool has_text; /* after the fixed fields */
};

static const struct record_shape shapes[] = {
	[RECORD_MMAP] = { "MMAP", 40, true },
	[RECORD_LOST] = { "LOST", 24, false },
	[RECORD_COMM] = { "COMM", 16, true },
	[RECORD_EXIT] = { "EXIT", 32, false },
	[RECORD_THROTTLE] = { "THROTTLE", 32, false },
	[RECORD_UNTHROTTLE] = { "UNTHROTTLE", 32, false },
	[RECORD_FORK] = { "FORK", 32, false },
	[RECORD_READ] = { "READ", 24, false },
	[RECORD_SAMPLE] = { "SAMPLE", 8, false },
	[RECORD_MMAP2] = { "MMAP2", 72, true },
	[RECORD_AUX] = { "AUX", 32, false },
	[RECORD_ITRACE_START] = { "ITRACE_START", 16, false },
	[RECORD_LOST_SAMPLES] = { "LOST_SAMPLES", 16, false },
	[RECORD_SWITCH] = { "SWITCH", 8, false },
	[RECORD_SWITCH_CPU_WIDE] = { "SWITCH_CPU_WIDE", 16, false },
	[RECORD_NAMESPACES] = { "NAMESPACES", 24, false },
	[RECORD_KSYMBOL] = { "KSYMBOL", 24, true },
	[RECORD_BPF_EVENT] = { "BPF_EVENT", 24, false },
	[RECORD_CGROUP] = { "CGROUP", 16, true },
	[RECORD_TEXT_POKE] = { "TEXT_POKE", 20, false },
	[RECORD_AUX_OUTPUT_HW_ID] = { "AUX_OUTPUT_HW_ID", 16, false },
	[RECORD_CALLCHAIN_DEFERRED] = { "CALLCHAIN_DEFERRED", 24, false },
	[RECORD_ATTR] = { "ATTR", 72, false },
	[RECORD_EVENT_TYPE] = { "EVENT_TYPE", 8, false },
	[RECORD_TRACING_DATA] = { "TRACING_DATA", 12, false },
	[RECORD_BUILD_ID] = { "BUILD_ID", 36, true },
	[RECORD_FINISHED_ROUND] = { "FINISHED_ROUND", 8, false },
	[RECORD_ID_INDEX] = { "ID_INDEX", 16, false },
	[RECORD_AUXTRACE_INFO] = { "AUXTRACE_INFO", 8, false },
	[RECORD_AUXTRACE] = { "AUXTRACE", 48, false },
	[RECORD_AUXTRACE_ERROR] = { "AUXTRACE_ERROR", 8, false },
	[RECORD_THREAD_MAP] = { "THREAD_MAP", 16, false },
	[RECORD_CPU_MAP] = { "CPU_MAP", 8, false },
	[RECORD_STAT_CONFIG] = { "STAT_CONFIG", 8, false },
	[RECORD_STAT] = { "STAT", 8, false },
	[RECORD_STAT_ROUND] = { "STAT_ROUND", 8, false },
	[RECORD_EVENT_UPDATE] = { "EVENT_UPDATE", 24, false },
	[RECORD_TIME_CONV] = { "TIME_CONV", 8, false },
	[RECORD_FEATURE] = { "FEATURE", 16, false },
	[RECORD_COMPRESSED] = { "COMPRESSED", 8, false },
	[RECORD_FINISHED_INIT] = { "FINISHED_INIT", 8, false },
	[RECORD_COMPRESSED2] = { "COMPRESSED2", 16, false },
	[RECORD_BPF_METADATA] = { "BPF_METADATA", 8, false },
	[RECORD_SCHEDSTAT_CPU] = { "SCHEDSTAT_CPU", 8, false },
	[RECORD_SCHEDSTAT_DOMAIN] = { "SCHEDSTAT_DOMAIN", 8, false },
};

const char *record_type_name(uint32_t type)
{
	return type < ARRAY_SIZE(shapes) ? shapes[type].name : nullptr;
}

bool record_is_well_formed(const struct record *record)
{
	if (record->type >= ARRAY_SIZE(shapes))
		return true;
	const struct record_shape *shape = &shapes[record->type];
	if (!record->type || record->size < shape->fixed_size)
		return false;
	return !shape->has_text || memchr(record->bytes + shape->fixed_size, 0, record->size - shape->fixed_size);
}

static const char *record_text(const struct record *record)
{
	return (const char *)record->bytes + shapes[record->type].fixed_size;
}

struct mmap_record record_mmap(const struct record *record)
{
	struct cursor body = record_body(record);
	struct mmap_record mapping = { .name = record_text(record) };
	mapping.pid = (int32_t)cursor_u32(&body);
	mapping.tid = (int32_t)cursor_u32(&body);
	mapping.start = cursor_u64(&body);
	mapping.size = cursor_u64(&body);
	mapping.pgoff = cursor_u64(&body);
	if (record->type == RECORD_MMAP2) {
		cursor_bytes(&body, MMAP2_IDENTITY_SIZE);
		mapping.prot = cursor_u32(&body);
		mapping.flags = cursor_u32(&body);
	} else {
		mapping.prot = record->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_READ | PROT_EXEC;
	}
	return mapping;
}

struct comm_record record_comm(const struct record *record)
{
	struct cursor body = record_body(record);
	struct comm_record comm = { .name = record_text(record), .exec = record->misc & PERF_RECORD_MISC_COMM_EXEC };
	comm.pid = (int32_t)cursor_u32(&body);
	comm.tid = (int32_t)cursor_u32(&body);
	return comm;
}

struct task_record record_task(const struct record *record)
{
	struct cursor body = record_body(record);
	struct task_record task = { .synthesized = record->misc & PERF_RECORD_MISC_FORK_EXEC };
	task.pid = (int32_t)cursor_u32(&body);
	task.ppid = (int32_t)cursor_u32(&body);
	task.tid = (int32_t)cursor_u32(&body);
	task.ptid = (int32_t)cursor_u32(&body);
	task.time = cursor_u64(&body);
	return task;
}

struct ksymbol_record record_ksymbol(const struct record *record)
{
	struct cursor body = record_body(record);
	struct ksymbol_record symbol = { .name = record_text(record) };
	symbol.address = cursor_u64(&body);
	symbol.size = cursor_u32(&body);
	symbol.kind = cursor_u16(&body);
	symbol.removed = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	return symbol;
}

struct cgroup_record record_cgroup(const struct record *record)
{
	return (struct cgroup_record){ load_u64(record->bytes + RECORD_HEADER_SIZE), record_text(record) };
}

uint64_t record_lost_count(const struct record *record)
{
	return load_u64(record->bytes + shapes[record->type].fixed_size - sizeof(uint64_t));
}
