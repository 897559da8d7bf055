#include "pmu.h"
#include "session.h"

#include "base/file.h"
#include "base/log.h"

#include <elf.h>
#include <sys/resource.h>

enum {
	FALLBACK_MAX_FREQUENCY = 100000,
	/* With more threads than this, watching every task costs less than having events for each thread. */
	MANY_THREADS = 64,
	EVENTS_PER_TRACKER = 3,
	RINGS_PER_CPU = 3,
	DESCRIPTORS_FOR_CAPTURE = 256,
};

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_NONE
#endif

static rlim_t raise_limit(int resource, rlim_t beyond_hard_limit)
{
	struct rlimit limit = {};
	getrlimit(resource, &limit);
	if (beyond_hard_limit > limit.rlim_max &&
	    setrlimit(resource, &(struct rlimit){ beyond_hard_limit, beyond_hard_limit }) == 0)
		return beyond_hard_limit;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(resource, &limit);
	return limit.rlim_max;
}

static struct error *configure_selections(struct session *session)
{
	const struct record_options *options = session->options;
	struct sampling_options sampling = options->sampling;
	if (session->target.threads.count && !sampling.inherit_given)
		sampling.inherit = false; /* as in perf, -t means these threads and no others */
	struct sampling_setting setting = {
		.max_frequency = (uint64_t)kernel_setting("perf_event_max_sample_rate", FALLBACK_MAX_FREQUENCY),
		.machine = OWN_MACHINE,
		.per_cpu = session->target.kind == TARGET_CPUS,
		.start_on_exec = session->target.kind == TARGET_WORKLOAD && !options->switch_times.count,
	};
	return selection_configure(&session->selections, &sampling, &setting, PMU_ROOT);
}

static struct perf_event_attr tracking_attr(const struct session *session, bool whole_cpus)
{
	const struct sampling_options *sampling = &session->options->sampling;
	const struct kernel_abilities *abilities = &session->counters.abilities;
	struct perf_event_attr attr = dummy_attr(sampling->clock_id);
	attr.read_format = PERF_FORMAT_ID | (abilities->counts_lost ? PERF_FORMAT_LOST : 0);
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
	attr.mmap_data = sampling->fields.address || sampling->data_mappings;
	VEC_FOR_EACH (selection, &session->selections)
		attr.mmap_data |= selection->attr.sample_stack_user != 0; /* perf's unwinder reads tables there */
	attr.build_id = session->capture_options.ids_in_mmap && session->capture_options.kernel_gives_ids;
	attr.ksymbol = abilities->reports_ksymbols;
	attr.cgroup = sampling->fields.cgroup;
	attr.namespaces = sampling->namespaces;
	/* Even with -i: another thread can map what ours then runs. */
	attr.inherit = !whole_cpus;
	attr.disabled = attr.enable_on_exec = session->target.kind == TARGET_WORKLOAD;
	return attr;
}

static bool may_watch_whole_cpus(const struct session *session)
{
	struct kernel_abilities abilities;
	CLEANUP(error_freep)
	struct error *err = kernel_abilities_probe(ANY_TASK, session->target.cpus.items[0],
						   session->options->sampling.clock_id, &abilities);
	return !err;
}

static struct error *attach(struct session *session)
{
	const struct target *target = &session->target;
	size_t threads = target->kind == TARGET_TASKS ? target_thread_count(target) : 1;
	bool whole_cpus = target->kind == TARGET_CPUS || (threads > MANY_THREADS && may_watch_whole_cpus(session));

	size_t tracking_events = (whole_cpus ? 1 : threads) * target->online_cpus.count;
	size_t needed = threads * target->cpus.count * session->selections.count +
			EVENTS_PER_TRACKER * tracking_events + RINGS_PER_CPU * target->online_cpus.count +
			DESCRIPTORS_FOR_CAPTURE;
	/* Short of descriptors, do without the tracker's twin, by reading the ids ourselves, and without its doorbell.
	 */
	bool has_room =
		raise_limit(RLIMIT_NOFILE, 2 * needed) >= needed || tracking_events <= target->online_cpus.count;
	session->capture_options.kernel_gives_ids = session->counters.abilities.gives_ids && has_room;

	session->tracking = (struct tracker_options){ .attr = tracking_attr(session, whole_cpus),
						      .rings_doorbell = has_room,
						      .whole_cpus = whole_cpus,
						      .all_tasks = target->kind == TARGET_CPUS };
	session->tracker = tracker_new(&session->tracking, &session->rings);
	if (whole_cpus)
		TRY(tracker_attach(session->tracker, ANY_TASK));
	TRY(target_attach(target, &session->counters, session->tracker, whole_cpus));
	event_show_attr(&session->tracking.attr);
	return nullptr;
}

struct error *session_open_events(struct session *session)
{
	const struct record_options *options = session->options;
	const struct target *target = &session->target;
	TRY(configure_selections(session));
	struct counters *counters = &session->counters;
	*counters = (struct counters){ .selections = &session->selections, .rings = &session->rings.samples };
	if (options->sampling.cgroups.count)
		TRY(counters_set_cgroups(counters, &options->sampling.cgroups));

	raise_limit(RLIMIT_MEMLOCK, 0);
	raise_limit(RLIMIT_NOFILE, 0);
	struct rings_request request = { .sampled_cpus = &target->cpus,
					 .online_cpus = &target->online_cpus,
					 .tid = target->kind == TARGET_CPUS ? ANY_TASK : OWN_TASK,
					 .clock_id = options->sampling.clock_id,
					 .size = options->ring_size,
					 .data_rate = selection_data_rate(&session->selections),
					 .wake_for_each_sample = options->no_buffering };
	TRY(kernel_abilities_probe(request.tid, target->cpus.items[0], request.clock_id, &counters->abilities));
	TRY(rings_open(&session->rings, &request));
	return attach(session);
}
