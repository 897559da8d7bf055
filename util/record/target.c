#include "target.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/table.h"

#include <pwd.h>
#include <unistd.h>

enum {
	MAX_ATTACH_PASSES = 32,
	QUIET_PASSES = 2, /* a listing in /proc can end early at a thread that exits meanwhile */
	/* A thread shows in /proc a moment before its FORK is written. */
	FORK_RECORD_WAIT_US = 2000,
	MAX_OPENING_TRIES = 8,
};

void target_release(struct target *target)
{
	cpu_list_release(&target->online_cpus);
	cpu_list_release(&target->cpus);
	id_list_release(&target->processes);
	id_list_release(&target->threads);
	id_list_release(&target->tracked);
}

static struct error *add_tasks(struct target *target, const struct string_list *numbers, bool whole_processes)
{
	const char *noun = whole_processes ? "process" : "thread";
	VEC_FOR_EACH (text, numbers) {
		uint64_t number;
		struct task_status task;
		if (!parse_u64(*text, &number) || number > INT32_MAX)
			return error_new(ERROR_USAGE, "'%s' is not the number of a %s", *text, noun);
		if (!system_task_status((pid_t)number, &task))
			return error_new(ERROR_NOT_FOUND, "there is no %s %s", noun, *text);
		VEC_PUSH(&target->tracked, task.pid);
		if (whole_processes)
			VEC_PUSH(&target->processes, task.pid);
		else
			VEC_PUSH(&target->threads, (pid_t)number);
	}
	return nullptr;
}

static struct error *add_processes_of(struct target *target, const char *user)
{
	const struct passwd *entry = getpwnam(user);
	uint64_t uid = entry ? entry->pw_uid : 0;
	if (!entry && !parse_u64(user, &uid))
		return error_new(ERROR_NOT_FOUND, "there is no user '%s'", user);
	CLEANUP(id_list_release) struct id_list all = {};
	system_processes(&all);
	struct task_status task;
	VEC_FOR_EACH (pid, &all)
		if (*pid != getpid() && system_task_status(*pid, &task) && task.uid == uid) {
			VEC_PUSH(&target->processes, *pid);
			VEC_PUSH(&target->tracked, *pid);
		}
	target->by_user = true;
	return target->processes.count ? nullptr : error_new(ERROR_NOT_FOUND, "the user '%s' has no processes", user);
}

static struct error *resolve_tasks(struct target *target, const struct record_options *options)
{
	const struct target_options *given = &options->target;
	if (options->sampling.cgroups.count)
		return error_new(ERROR_USAGE, "-G records whole CPUs, so it cannot go with -p, -t or -u");
	if (given->all_cpus || given->cpus)
		log_warning("-p, -t and -u override -a and -C");
	TRY(add_tasks(target, &given->pids, true));
	TRY(add_tasks(target, &given->tids, false));
	if (given->user && target->tracked.count)
		log_warning("-p and -t override -u");
	else if (given->user)
		TRY(add_processes_of(target, given->user));
	id_list_sort(&target->processes);
	id_list_sort(&target->threads);
	id_list_sort(&target->tracked);
	return nullptr;
}

struct error *target_resolve(struct target *target, const struct record_options *options)
{
	const struct target_options *given = &options->target;
	TRY(system_online_cpus(&target->online_cpus));
	if (given->pids.count || given->tids.count || given->user)
		target->kind = TARGET_TASKS;
	else if (given->all_cpus || given->cpus || options->sampling.cgroups.count || !options->command[0])
		target->kind = TARGET_CPUS;
	else
		target->kind = TARGET_WORKLOAD;
	if (target->kind != TARGET_WORKLOAD && !system_proc_is_ours())
		return error_new(ERROR_UNSUPPORTED, "cannot read running tasks, as /proc is missing or of another pid "
						    "namespace: mount it ('unshare --mount-proc', 'nsenter -m')");
	if (target->kind == TARGET_TASKS)
		TRY(resolve_tasks(target, options));
	if (target->kind != TARGET_CPUS || !given->cpus || text_equal(given->cpus, "all"))
		return system_online_cpus(&target->cpus);
	TRY(error_wrap(cpu_list_parse(given->cpus, &target->cpus), "option -C"));
	VEC_FOR_EACH (cpu, &target->cpus)
		if (!cpu_list_has(&target->online_cpus, *cpu))
			return error_new(ERROR_NOT_FOUND, "CPU %d does not exist or is offline", *cpu);
	return nullptr;
}

void target_set_workload(struct target *target, pid_t pid)
{
	VEC_PUSH(&target->processes, pid);
	VEC_PUSH(&target->tracked, pid);
}

size_t target_thread_count(const struct target *target)
{
	CLEANUP(id_list_release) struct id_list threads = {};
	VEC_FOR_EACH (pid, &target->tracked)
		system_threads(*pid, &threads);
	return threads.count;
}

struct attachment {
	const struct target *target;
	struct counters *counters;
	struct tracker *tracker;
	bool tracked_already;
	struct u64_map since; /* for each thread that has our events, the time from which its children inherit them */
};

static void note_inheritance(void *context, struct task_record fork)
{
	struct attachment *attachment = context;
	const uint64_t *since = u64_map_find(&attachment->since, (uint64_t)fork.ptid);
	if (since && fork.time >= *since)
		u64_map_ensure(&attachment->since, (uint64_t)fork.tid, 0);
}

static uint64_t event_time(const struct attachment *attachment)
{
	return clock_now(attachment->counters->selections->items[0].attr.clockid);
}

/* A child that starts between the opening of two events inherits only one, so then they are all opened anew. */
static struct error *open_counters(struct attachment *attachment, pid_t tid, uint64_t *since_ret)
{
	size_t opened_before = attachment->counters->opened.count;
	for (int tries = 1;; tries++) {
		uint64_t start = event_time(attachment);
		TRY(counters_attach(attachment->counters, tid));
		*since_ret = event_time(attachment);
		if (tries == MAX_OPENING_TRIES || !tracker_has_just_forked(attachment->tracker, tid, start, *since_ret))
			return nullptr;
		counters_truncate(attachment->counters, opened_before);
	}
}

static struct error *attach_thread(struct attachment *attachment, pid_t pid, pid_t tid)
{
	const struct target *target = attachment->target;
	struct error *err = attachment->tracked_already ? nullptr : tracker_attach(attachment->tracker, tid);
	uint64_t since = event_time(attachment);
	if (!err && (id_list_has(&target->processes, pid) || id_list_has(&target->threads, tid)))
		err = open_counters(attachment, tid, &since);
	u64_map_ensure(&attachment->since, (uint64_t)tid, since);
	if (!err || !target->by_user || err->kind != ERROR_UNSUPPORTED)
		return err;
	log_verbose("passing over thread %d: %s", tid, err->message);
	error_free(err);
	return nullptr;
}

/*
 * A thread that starts while we attach either inherits the events or was missed, and opening them for one that has
 * them would count it twice. The FORK records tell which is which.
 */
static struct error *attach_process(struct attachment *attachment, pid_t pid)
{
	for (int pass = 0, quiet = 0; pass < MAX_ATTACH_PASSES && quiet < QUIET_PASSES; pass++) {
		CLEANUP(id_list_release) struct id_list threads = {};
		system_threads(pid, &threads);
		quiet++;
		bool forks_known = pass == 0;
		VEC_FOR_EACH (tid, &threads) {
			if (!forks_known && !u64_map_find(&attachment->since, (uint64_t)*tid)) {
				usleep(FORK_RECORD_WAIT_US);
				tracker_peek_forks(attachment->tracker, note_inheritance, attachment);
				forks_known = true;
			}
			if (!u64_map_find(&attachment->since, (uint64_t)*tid)) {
				TRY(attach_thread(attachment, pid, *tid));
				quiet = 0;
			}
		}
	}
	return nullptr;
}

struct error *target_attach(const struct target *target, struct counters *counters, struct tracker *tracker,
			    bool tracked_already)
{
	struct attachment attachment = {
		.target = target, .counters = counters, .tracker = tracker, .tracked_already = tracked_already
	};
	struct error *err = target->kind == TARGET_CPUS ? counters_attach(counters, ANY_TASK) : nullptr;
	for (size_t i = 0; i < target->tracked.count && !err; i++) {
		pid_t pid = target->tracked.items[i];
		tracker_follow(tracker, pid);
		err = target->kind == TARGET_WORKLOAD ? attach_thread(&attachment, pid, pid) :
							attach_process(&attachment, pid);
	}
	u64_map_release(&attachment.since);
	if (err || counters->opened.count)
		return err;
	return error_new(ERROR_NOT_FOUND, "nothing to record: %s",
			 target->kind == TARGET_CPUS ? "none of these CPUs has the events" :
						       "the tasks have ended, or we may not watch them");
}

/* Adds the processes in `all` that descend from one in `ret`, which is sorted. */
static void add_descendants(const struct id_list *all, struct id_list *ret)
{
	CLEANUP(u64_map_release) struct u64_map parents = {};
	struct task_status task;
	VEC_FOR_EACH (pid, all)
		if (!id_list_has(ret, *pid) && system_task_status(*pid, &task))
			u64_map_ensure(&parents, (uint64_t)*pid, (uint64_t)task.parent);
	for (size_t before = 0; before < ret->count;) {
		before = ret->count;
		CLEANUP(id_list_release) struct id_list children = {};
		VEC_FOR_EACH (entry, &parents.entries)
			if (id_list_has(ret, (pid_t)entry->value))
				VEC_PUSH(&children, (pid_t)entry->key);
		VEC_FOR_EACH (child, &children)
			VEC_PUSH(ret, *child);
		id_list_sort(ret);
	}
}

void target_processes(const struct target *target, const struct tracker *tracker, bool with_descendants,
		      struct id_list *ret)
{
	if (target->kind == TARGET_CPUS) {
		system_processes(ret);
		return;
	}
	if (!system_proc_is_ours())
		return;
	tracker_followed(tracker, ret);
	if (with_descendants) {
		CLEANUP(id_list_release) struct id_list all = {};
		system_processes(&all);
		add_descendants(&all, ret);
	}
}
