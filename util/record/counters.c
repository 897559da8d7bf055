#include "counters.h"

#include "cgroups.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

void counters_truncate(struct counters *counters, size_t count)
{
	/* Members first: a leader's going would make each of them a group of its own. */
	while (counters->opened.count > count)
		close(counters->opened.items[--counters->opened.count].fd);
}

void counters_release(struct counters *counters)
{
	counters_truncate(counters, 0);
	VEC_FOR_EACH (fd, &counters->cgroup_fds)
		fd_closep(fd);
	VEC_RELEASE(&counters->opened);
	VEC_RELEASE(&counters->cgroup_fds);
}

struct error *counters_set_cgroups(struct counters *counters, const struct string_list *names)
{
	const struct selection_list *selections = counters->selections;
	uint32_t written = selections->items[selections->count - 1].position + 1;
	if (names->count > written)
		return error_new(ERROR_USAGE, "-G names %zu cgroups for %u events: give -e an event for each cgroup",
				 names->count, written);
	VEC_FOR_EACH (selection, selections) {
		size_t index = names->count == 1 ? 0 : selection->position;
		VEC_PUSH(&counters->cgroup_fds, -1);
		if (index < names->count && *names->items[index])
			TRY(cgroup_open(names->items[index],
					&counters->cgroup_fds.items[selection - selections->items]));
	}
	return nullptr;
}

static bool is_cycles(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE && (attr->config & PERF_HW_EVENT_MASK) == PERF_COUNT_HW_CPU_CYCLES;
}

static void fall_back_to_clock(struct selection *selection)
{
	struct perf_event_attr *attr = &selection->attr;
	if (selection->is_default)
		log_verbose("this machine cannot sample cycles: using cpu-clock");
	else
		log_warning("this machine cannot sample '%s': using cpu-clock", selection->name);
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_CPU_CLOCK;
	attr->precise_ip = 0;
	attr->exclude_guest &= selection->has_guest_choice;
	free(selection->name);
	selection->name = xasprintf("cpu-clock%s", attr->exclude_kernel ? ":u" : attr->exclude_user ? ":k" : "");
}

static void confine_to_user_space(struct selection *selection)
{
	selection->attr.exclude_kernel = selection->attr.exclude_hv = true;
	char *name = selection->name;
	selection->name = xasprintf("%s%su", name, strpbrk(name, "/:") ? "" : ":");
	free(name);
}

/* Asks for less after a refusal, where that keeps the event's meaning. False when there is nothing left to try. */
static bool relax(struct selection *selection, int number)
{
	struct perf_event_attr *attr = &selection->attr;
	bool invalid = number == EINVAL || number == EOPNOTSUPP;
	bool absent = number == ENOENT || number == ENODEV || number == ENXIO || number == EOPNOTSUPP;
	bool denied = number == EACCES || number == EPERM;
	if (denied && !attr->exclude_kernel && !attr->exclude_user && !selection->has_privilege) {
		confine_to_user_space(selection);
	} else if (denied && attr->exclude_kernel && attr->sample_type & PERF_SAMPLE_CALLCHAIN &&
		   !attr->exclude_callchain_kernel) {
		attr->exclude_callchain_kernel = true; /* new kernels want that said as well */
	} else if (invalid && !attr->exclude_guest && !selection->has_guest_choice &&
		   attr->type != PERF_TYPE_SOFTWARE) {
		attr->exclude_guest = true; /* some PMUs insist, above all for precise events */
	} else if (invalid && selection->most_precise && attr->precise_ip) {
		attr->precise_ip--;
		attr->exclude_guest &= selection->has_guest_choice;
	} else if (number == EINVAL && attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) {
		attr->branch_sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_HW_INDEX; /* before Linux 5.7 */
	} else if (number == EINVAL && attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT) {
		attr->sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT; /* before Linux 5.12 */
	} else if (number == EINVAL && attr->inherit && attr->sample_type & PERF_SAMPLE_READ) {
		attr->inherit = false; /* before Linux 6.12 */
	} else if (absent && is_cycles(attr) && !(attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
		   (selection->is_default || !attr->precise_ip || number != EOPNOTSUPP)) {
		fall_back_to_clock(selection);
	} else {
		return false;
	}
	return true;
}

static void tell_concessions(struct counters *counters, const struct perf_event_attr *asked,
			     const struct selection *selection)
{
	if (selection->attr.exclude_kernel && !asked->exclude_kernel && !counters->said_user_only) {
		counters->said_user_only = true;
		log_info("[ idperf record: user space only, as kernel.perf_event_paranoid is %jd; "
			 "'sudo sysctl kernel.perf_event_paranoid=1' adds the kernel ]",
			 (intmax_t)kernel_setting("perf_event_paranoid", 0));
	}
	if (asked->inherit && !selection->attr.inherit && selection->member_count)
		log_warning("this kernel cannot follow new threads and processes with :S");
}

/* Opens an event for the first time, when its attr may still change. */
static int negotiate(struct counters *counters, struct selection *selection, struct event_place place)
{
	if (!counters->abilities.counts_lost)
		selection->attr.read_format &= ~(uint64_t)PERF_FORMAT_LOST;
	struct perf_event_attr asked = selection->attr;
	int fd;
	do {
		event_show_attr(&selection->attr);
		fd = event_open(&selection->attr, place);
	} while (fd < 0 && relax(selection, errno));
	selection->settled = fd >= 0;
	if (fd >= 0)
		tell_concessions(counters, &asked, selection);
	return fd;
}

static bool runs_on(const struct selection *selection, int cpu)
{
	return !selection->cpus.count || cpu_list_has(&selection->cpus, cpu);
}

static struct error *attach_on_cpu(struct counters *counters, pid_t tid, uint32_t ring_index)
{
	const struct ring *ring = &counters->rings->items[ring_index];
	int leader_fd = NO_GROUP;
	for (uint32_t i = 0; i < counters->selections->count; i++) {
		struct selection *selection = &counters->selections->items[i];
		bool leads = selection->leader == i;
		if (!runs_on(selection, ring->cpu) ||
		    !runs_on(&counters->selections->items[selection->leader], ring->cpu))
			continue;
		struct event_place place = { tid, ring->cpu, leads ? NO_GROUP : leader_fd, nullptr };
		if (counters->cgroup_fds.count && counters->cgroup_fds.items[i] >= 0)
			place.cgroup_fd = &counters->cgroup_fds.items[i];
		int fd = selection->settled ? event_open(&selection->attr, place) :
					      negotiate(counters, selection, place);
		if (fd < 0)
			return errno == ESRCH ? nullptr :
						event_open_error(errno, selection->name, &selection->attr, place);
		leader_fd = leads ? fd : leader_fd;
		struct counter *counter = VEC_ADD(&counters->opened);
		*counter = (struct counter){ .fd = fd, .event = i, .ring = ring_index, .tid = tid };
		TRY(event_connect(fd, ring->fd, &counter->id));
	}
	return nullptr;
}

struct error *counters_attach(struct counters *counters, pid_t tid)
{
	for (uint32_t ring = 0; ring < counters->rings->count; ring++)
		TRY(attach_on_cpu(counters, tid, ring));
	return nullptr;
}

static void switch_leaders(const struct counters *counters, bool on)
{
	VEC_FOR_EACH (counter, &counters->opened)
		if (counters->selections->items[counter->event].leader == counter->event)
			ioctl(counter->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void counters_switch(const struct counters *counters, bool on)
{
	enum { FORK_WAIT_US = 2000 };
	switch_leaders(counters, on);
	if (counters->opened.items[0].tid == ANY_TASK)
		return;
	/* A task that is being forked meanwhile keeps the old state, and can hand it on to many more. */
	usleep(FORK_WAIT_US);
	switch_leaders(counters, on);
}

void counters_stop(const struct counters *counters)
{
	switch_leaders(counters, false);
}
