/* synthesize: records for what was there before the kernel began to tell us, and for what it never tells. */
#pragma once

#include "counters.h"
#include "module_watch.h"

/* Set the first three, and leave the rest zero. */
struct synthesizer {
	struct capture *capture;
	const struct perf_event_attr *attr; /* the first event's */
	uint64_t time; /* 0 at the start */
	size_t unreadable; /* processes whose mappings we may not read */
	struct module_watch module_watch;
	struct outbuf bytes;
};

void synthesizer_release(struct synthesizer *synthesizer);

void synthesize_kernel(struct synthesizer *synthesizer, const struct kernel_bounds *bounds);
void synthesize_modules(struct synthesizer *synthesizer);
/* The modules that have come and gone since that, or since the last call. */
void synthesize_module_changes(struct synthesizer *synthesizer, uint64_t now);
void synthesize_bpf_programs(struct synthesizer *synthesizer);
void synthesize_cgroups(struct synthesizer *synthesizer);
void synthesize_comm(struct synthesizer *synthesizer, pid_t pid, pid_t tid, const char *name);
/* Its threads, their names and its mappings. Nothing if it is gone. */
void synthesize_process(struct synthesizer *synthesizer, pid_t pid);

/* Which thread and CPU each sample id stands for. */
void synthesize_id_index(struct writer *writer, const struct counters *counters);

/* A LOST_SAMPLES record for each event that has lost some. Returns their sum. */
uint64_t synthesize_lost_samples(struct writer *writer, const struct counters *counters);
