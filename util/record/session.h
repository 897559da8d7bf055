/* session: the state of one recording, which its three stages share. */
#pragma once

#include "synthesize.h"
#include "target.h"
#include "workload.h"

#include "base/table.h"
#include "record/owner.h"

struct session_totals {
	uint64_t wakeups, samples;
	uint64_t lost_samples; /* as LOST records tell it */
	uint64_t first_sample_time, last_sample_time;
};

struct session {
	const struct record_options *options;
	struct capture_options capture_options;
	const char *output;
	struct owner *owner;
	char *owners_cache;

	struct target target;
	struct workload workload;
	struct selection_list selections;
	struct rings rings;
	struct counters counters;
	struct tracker *tracker;
	struct tracker_options tracking;

	struct event_list events;
	struct u64_map event_of_id; /* empty when there is one event */
	struct features features;
	struct writer *writer;
	struct capture *capture;
	struct synthesizer synthesizer;

	int signal_fd;
	int signal; /* that stopped the recording, or 0 */
	bool ended_workload; /* we stopped for a reason of our own, and told it to end */
	struct session_totals totals;
};

/* Opens the rings and events for the target. Nothing is sampled or written yet. */
[[nodiscard]] struct error *session_open_events(struct session *session);

/* From now on a signal to stop waits for session_drain(), which then finishes the recording. */
[[nodiscard]] struct error *session_watch_signals(struct session *session);

/* Creates the output, and writes the header and the records of what exists already. */
[[nodiscard]] struct error *session_begin_output(struct session *session);

/* Starts the events and the workload, and drains the rings until the recording is over. */
[[nodiscard]] struct error *session_drain(struct session *session);
