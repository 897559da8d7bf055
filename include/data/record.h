/*
 * record: one record of a recording, in native byte order, and the bodies that several layers read.
 * The reader has already checked that a record is long enough for the fixed fields of its type and that its name is
 * terminated, so these accessors cannot fail. Strings point into the record.
 */
#pragma once

#include "base/cursor.h"

#include <linux/perf_event.h>

/* Types from 64 on are written by tools. The system's header may be older than the recording, hence our own list. */
enum record_type {
	RECORD_MMAP = 1,
	RECORD_LOST,
	RECORD_COMM,
	RECORD_EXIT,
	RECORD_THROTTLE,
	RECORD_UNTHROTTLE,
	RECORD_FORK,
	RECORD_READ,
	RECORD_SAMPLE,
	RECORD_MMAP2,
	RECORD_AUX,
	RECORD_ITRACE_START,
	RECORD_LOST_SAMPLES,
	RECORD_SWITCH,
	RECORD_SWITCH_CPU_WIDE,
	RECORD_NAMESPACES,
	RECORD_KSYMBOL,
	RECORD_BPF_EVENT,
	RECORD_CGROUP,
	RECORD_TEXT_POKE,
	RECORD_AUX_OUTPUT_HW_ID,
	RECORD_CALLCHAIN_DEFERRED,

	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE,
	RECORD_TRACING_DATA,
	RECORD_BUILD_ID,
	RECORD_FINISHED_ROUND,
	RECORD_ID_INDEX,
	RECORD_AUXTRACE_INFO,
	RECORD_AUXTRACE,
	RECORD_AUXTRACE_ERROR,
	RECORD_THREAD_MAP,
	RECORD_CPU_MAP,
	RECORD_STAT_CONFIG,
	RECORD_STAT,
	RECORD_STAT_ROUND,
	RECORD_EVENT_UPDATE,
	RECORD_TIME_CONV,
	RECORD_FEATURE,
	RECORD_COMPRESSED,
	RECORD_FINISHED_INIT,
	RECORD_COMPRESSED2,
	RECORD_BPF_METADATA,
	RECORD_SCHEDSTAT_CPU,
	RECORD_SCHEDSTAT_DOMAIN,
};

struct record {
	const uint8_t *bytes; /* header, body and trailer, at any alignment */
	uint64_t time; /* 0 when it has none */
	uint32_t type;
	uint16_t misc, size;
	uint32_t event; /* index into the recording's events */
	uint32_t payload_size; /* bytes that follow an AUXTRACE or TRACING_DATA record, at bytes + size */
};

enum { RECORD_HEADER_SIZE = 8, RECORD_MAX_SIZE = UINT16_MAX };

/* Was it written by a tool, not by the kernel or in the kernel's manner? */
static inline bool record_is_from_tool(const struct record *record)
{
	return record->type >= RECORD_ATTR;
}

static inline bool record_is_compressed(const struct record *record)
{
	return record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2;
}

/* A cursor over all that follows the header. */
static inline struct cursor record_body(const struct record *record)
{
	return cursor_over(record->bytes + RECORD_HEADER_SIZE, record->size - RECORD_HEADER_SIZE);
}

/* PERF_RECORD_MISC_KERNEL, PERF_RECORD_MISC_USER and so on. */
static inline uint8_t record_cpumode(const struct record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* perf's name for a type ("MMAP2"), or null. */
const char *record_type_name(uint32_t type);

/* The bytes of an MMAP2 that hold either a build id or a device and inode; ident/mapping.h reads them. */
enum { MMAP2_IDENTITY_OFFSET = 40, MMAP2_IDENTITY_SIZE = 24 };

/* MMAP or MMAP2. For MMAP, `prot` is inferred from the data bit. */
struct mmap_record {
	int32_t pid, tid;
	uint64_t start, size, pgoff;
	uint32_t prot, flags;
	const char *name;
};
struct mmap_record record_mmap(const struct record *record);

struct comm_record {
	int32_t pid, tid;
	const char *name;
	bool exec;
};
struct comm_record record_comm(const struct record *record);

/* FORK or EXIT. */
struct task_record {
	int32_t pid, ppid, tid, ptid;
	uint64_t time;
	bool synthesized;
};
struct task_record record_task(const struct record *record);

struct ksymbol_record {
	uint64_t address;
	uint32_t size;
	uint16_t kind;
	bool removed;
	const char *name;
};
struct ksymbol_record record_ksymbol(const struct record *record);

struct cgroup_record {
	uint64_t id;
	const char *path;
};
struct cgroup_record record_cgroup(const struct record *record);

/* The count of a LOST or LOST_SAMPLES record. */
uint64_t record_lost_count(const struct record *record);
