/*
 * replay: the one engine. It reads a recording in time order, follows its threads and address spaces, and turns
 * each sample's addresses into frames: (binary, offset) pairs numbered from 0, so that a thousand processes share one
 * answer. Nothing is worked out until it is asked for, and nothing is named here (see replay/names.h).
 */
#pragma once

#include "cache/finder.h"
#include "data/sample.h"

struct replay_options {
	struct reader_options input; /* its order is ignored */
	struct finder_options finder;
	uint64_t max_stack; /* frames kept of each stack; 0 for all */
	/*
	 * Callers that lie in no mapping are one frame, with offset 0. Walking frame pointers through code that has
	 * none yields more such addresses than there are real ones.
	 */
	bool merge_unmapped_callers;
};

/* A thread under one name. Numbered from 0. */
struct task {
	int32_t pid, tid;
	const char *comm; /* equal names have equal pointers; not made safe */
};

enum frame_mode : uint8_t { FRAME_USER, FRAME_KERNEL, FRAME_GUEST_USER, FRAME_GUEST_KERNEL, FRAME_HYPERVISOR };

struct frame {
	uint64_t offset; /* as symbol/symbols.h means it; the plain address when there is no binary */
	uint32_t binary; /* in the catalog, or NO_INDEX */
	uint32_t version : 28; /* of JIT code */
	uint32_t mode : 3; /* enum frame_mode */
	uint32_t is_return_address : 1; /* so it is named by the instruction before it */
};

/* Frame numbers, leaf first. */
struct stack {
	const uint32_t *frames;
	uint32_t depth;
};

/* Valid only during the call that it is passed to. */
struct replay_sample {
	struct sample fields; /* with :S, `period` is the counter's increase, and each counter that grew is a sample */
	const struct record *record;
	uint32_t event, task;
};

/* An error stops the replay. Either function may be null. */
struct replay_handler {
	struct error *(*sample)(void *context, const struct replay_sample *sample);
	/* Every other record, after it has taken effect. */
	struct error *(*record)(void *context, const struct record *record);
	void *context;
};

struct replay;

[[nodiscard]] struct error *replay_open(const struct replay_options *options, struct replay **ret);
void replay_free(struct replay *replay);
DEFINE_FREEP(replay);

/* Reads the whole recording. Call it once. */
[[nodiscard]] struct error *replay_run(struct replay *replay, const struct replay_handler *handler);

/* These are for the sample being handled. */

/* The frame of its ip. */
uint32_t replay_leaf(struct replay *replay, const struct replay_sample *sample);
/* The binary and offset of its ip, without numbering a frame for them. */
struct frame replay_locate(struct replay *replay, const struct replay_sample *sample);
/* The frame at any other address of its process, such as a branch's. */
uint32_t replay_frame_at(struct replay *replay, const struct replay_sample *sample, uint64_t address);
/*
 * Its callchain, followed by the user frames that unwinding or an LBR call stack gives; just the leaf when it has no
 * stack. Valid until the next call.
 */
struct stack replay_stack(struct replay *replay, const struct replay_sample *sample);
/* The run-time address of each frame of the stack that replay_stack() gave last. */
const uint64_t *replay_stack_addresses(const struct replay *replay);
/* Counts it for the binary that holds its ip and marks those in its stack as hit; cheaper than replay_stack(). */
void replay_mark_hits(struct replay *replay, const struct replay_sample *sample);

struct binary_hits {
	uint64_t samples; /* whose ip it holds */
	bool hit; /* by an ip or by any frame */
};
struct binary_hits replay_hits(const struct replay *replay, uint32_t binary);

/* Within `record`: the binary of the MMAP or MMAP2 being handled. */
uint32_t replay_mapped_binary(const struct replay *replay);

/* A thread as it is called at this point of the replay. */
uint32_t replay_task_of(struct replay *replay, int32_t pid, int32_t tid);

/* These hold during and after the replay. Pointers to tasks and frames last until the next one is added. */

const struct recording *replay_recording(const struct replay *replay);
struct catalog *replay_catalog(const struct replay *replay);
struct finder *replay_finder(const struct replay *replay);
const struct task *replay_task(const struct replay *replay, uint32_t task);
const struct frame *replay_frame(const struct replay *replay, uint32_t frame);
uint32_t replay_frame_count(const struct replay *replay);

/* The path of a sample's cgroup, or null. */
const char *replay_cgroup_path(const struct replay *replay, uint64_t id);

/* Do this event's samples have stacks? Do any event's? */
bool replay_event_has_stacks(const struct event *event);
bool replay_has_stacks(const struct replay *replay);

struct replay_totals {
	uint64_t samples;
	uint64_t lost_records, lost_chunks; /* from LOST records */
	uint64_t lost_samples; /* from LOST_SAMPLES records; often the same losses again */
	uint64_t unwound, cut_short; /* stacks, and those of them that needed more bytes than were copied */
	uint64_t not_unwindable; /* of those stacks, the ones from a machine that we cannot unwind for */
	uint64_t stack_copy_size; /* of those cut short */
	uint64_t in_gaps; /* samples left without user frames, because mapping records had been lost */
	struct time_span span; /* of the samples */
};
const struct replay_totals *replay_totals(const struct replay *replay);

/* Runtimes stamp their jitdumps with CLOCK_MONOTONIC, which perf uses only with -k. */
bool replay_has_jitdump_clock(const struct replay *replay);

/* The span of the samples as the header gives it, or else of all records, by a survey. False for a pipe. */
bool replay_survey_span(struct replay *replay, struct time_span *ret);
