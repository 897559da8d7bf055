#include "header_features.h"
#include "session.h"

#include "base/log.h"

#include <unistd.h>

/* The recording has no tracking event, so its first event stands for that too, as in perf's own. */
static void claim_tracking(struct perf_event_attr *attr, const struct session *session)
{
	const struct perf_event_attr *tracking = &session->tracking.attr;
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
	attr->mmap_data = tracking->mmap_data;
	attr->ksymbol = tracking->ksymbol;
	attr->cgroup = tracking->cgroup;
	attr->namespaces = tracking->namespaces;
	attr->build_id = session->capture_options.ids_in_mmap;
}

static void describe_events(struct session *session)
{
	struct event_list *events = &session->events;
	VEC_FOR_EACH (selection, &session->selections) {
		struct perf_event_attr attr = selection->attr;
		if (!events->count)
			claim_tracking(&attr, session);
		struct event *event = event_list_add(events, &attr, attr.size, selection->name);
		event->leader = selection->leader;
		event->member_count = selection->member_count;
		event->group_name = selection->group_name ? xstrdup(selection->group_name) : nullptr;
	}
	VEC_FOR_EACH (counter, &session->counters.opened) {
		VEC_PUSH(&events->items[counter->event].ids, counter->id);
		if (events->count > 1)
			u64_map_ensure(&session->event_of_id, counter->id, counter->event);
	}
}

static struct kernel_bounds find_kernel_bounds(const struct session *session)
{
	const char *cache = session->capture_options.finder.cache_directory;
	struct kernel_bounds bounds;
	owner_enter(session->owner);
	bool known = kernel_bounds_recall(cache, &bounds);
	owner_leave(session->owner);
	if (known)
		return bounds;
	bounds = kernel_bounds_read();
	owner_enter(session->owner);
	kernel_bounds_remember(session->capture_options.write_cache ? cache : nullptr, &bounds);
	owner_leave(session->owner);
	return bounds;
}

static void synthesize_kernel_space(struct session *session)
{
	bool sampled = false;
	VEC_FOR_EACH (event, &session->events)
		sampled |= !event->attr.exclude_kernel;
	struct kernel_bounds bounds = find_kernel_bounds(session);
	if (!bounds.start && !sampled)
		return;
	if (!bounds.start)
		log_warning("kernel functions will have no names, as kernel.kptr_restrict is %jd and "
			    "kernel.perf_event_paranoid is %jd: 'sudo sysctl kernel.kptr_restrict=0 "
			    "kernel.perf_event_paranoid=1' shows their addresses",
			    (intmax_t)kernel_setting("kptr_restrict", 0),
			    (intmax_t)kernel_setting("perf_event_paranoid", 0));
	synthesize_kernel(&session->synthesizer, &bounds);
	synthesize_modules(&session->synthesizer);
	if (sampled)
		synthesize_bpf_programs(&session->synthesizer);
}

static void synthesize_tasks(struct session *session)
{
	struct synthesizer *synthesizer = &session->synthesizer;
	if (session->tracking.attr.cgroup)
		synthesize_cgroups(synthesizer);
	if (session->target.kind == TARGET_WORKLOAD) {
		synthesize_comm(synthesizer, session->workload.pid, session->workload.pid, WORKLOAD_NAME);
		return;
	}
	CLEANUP(id_list_release) struct id_list processes = {};
	target_processes(&session->target, session->tracker, false, &processes);
	VEC_FOR_EACH (pid, &processes)
		synthesize_process(synthesizer, *pid);
	if (synthesizer->unreadable && geteuid() != 0)
		log_warning("the code of %zu running processes will have no names, as only root may read their "
			    "mappings; -v lists them",
			    synthesizer->unreadable);
}

static struct error *open_output(struct session *session)
{
	/* Opening a FIFO waits for its reader, and Ctrl-C must end that wait. */
	struct stat status;
	bool may_wait = stat(session->output, &status) == 0 && S_ISFIFO(status.st_mode);
	if (!may_wait)
		TRY(session_watch_signals(session));
	struct writer_options options = { .path = session->output,
					  .compression_level = session->options->compression_level };
	owner_enter(session->owner);
	struct error *err = writer_open(&options, &session->writer);
	owner_leave(session->owner);
	return may_wait && !err ? session_watch_signals(session) : err;
}

struct error *session_begin_output(struct session *session)
{
	describe_events(session);
	features_describe_machine(&session->features, &session->target.online_cpus);
	features_describe_run(&session->features, session->options->command_line, &session->events);

	TRY(open_output(session));
	TRY(writer_begin(session->writer, &session->events, &session->features));
	session->capture =
		capture_new(&session->capture_options, session->writer, &session->events, &session->features);
	session->synthesizer =
		(struct synthesizer){ .capture = session->capture, .attr = &session->events.items[0].attr };

	/* Tracking has begun and sampling has not, so whatever changes while we read /proc is put right in time. */
	synthesize_id_index(session->writer, &session->counters);
	synthesize_kernel_space(session);
	synthesize_tasks(session);
	writer_add(session->writer,
		   &(struct perf_event_header){ RECORD_FINISHED_INIT, 0, sizeof(struct perf_event_header) });
	return writer_flush(session->writer);
}
