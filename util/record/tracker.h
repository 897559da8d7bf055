/*
 * tracker: the mapping and task records. They come from a dummy event with rings of its own, so that samples cannot
 * push them out. An MMAP2 with a build id has no inode, so a twin of that event, which asks for no ids, tells it.
 * A third event wakes us for each mapping. An interrupt for each would slow a busy workload by a tenth, and a ring's
 * threshold cannot be changed, so this one has a ring of its own that can be muted: the doorbell.
 * None of them is in the recording: the records are handed on as the first event's, and samples need no id.
 */
#pragma once

#include "rings.h"

struct tracker_options {
	struct perf_event_attr attr; /* a dummy with the bits that ask for records */
	bool rings_doorbell;
	bool whole_cpus; /* it will be attached to ANY_TASK */
	bool all_tasks; /* otherwise only the processes that are followed, and their descendants, matter */
};

struct tracker;

/* Borrows the rings. */
struct tracker *tracker_new(const struct tracker_options *options, struct rings *rings);
void tracker_free(struct tracker *tracker);
DEFINE_FREEP(tracker);

/* Opens the events for a thread, or for ANY_TASK. A thread that is gone is no failure. */
[[nodiscard]] struct error *tracker_attach(struct tracker *tracker, pid_t tid);

void tracker_follow(struct tracker *tracker, pid_t pid);
/* The processes that are followed, some of which may be gone. */
void tracker_followed(const struct tracker *tracker, struct id_list *ret);

/* Empties the rings, and shows `visit` each FORK that has not been delivered, by time. */
void tracker_peek_forks(struct tracker *tracker, void (*visit)(void *context, struct task_record fork), void *context);

/* Has `tid` started a task between these times, which are both after the last look at the rings? */
bool tracker_has_just_forked(struct tracker *tracker, pid_t tid, uint64_t start, uint64_t end);

/* Hands capture every record that was written before the call, by time. Returns whether there was any. */
bool tracker_deliver(struct tracker *tracker, struct capture *capture, const struct event *first_event);

struct tracking_loss {
	uint64_t count;
	uint64_t since, until; /* the times of the records on either side; `until` is 0 if none has followed */
};

/* What the kernel has dropped since the last call. */
struct tracking_loss tracker_take_loss(struct tracker *tracker);
