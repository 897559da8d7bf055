#include "event_open.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The highest kernel.perf_event_paranoid at which an ordinary user may do each. */
enum { PARANOID_FOR_CPUS = 0, PARANOID_FOR_KERNEL = 1, PARANOID_FOR_TASKS = 2 };

int event_open(const struct perf_event_attr *attr, struct event_place place)
{
	unsigned long flags = PERF_FLAG_FD_CLOEXEC | (place.cgroup_fd ? PERF_FLAG_PID_CGROUP : 0);
	int subject = place.cgroup_fd ? *place.cgroup_fd : place.tid;
	struct perf_event_attr copy = *attr; /* the kernel may write to it */
	int fd = (int)syscall(SYS_perf_event_open, &copy, subject, place.cpu, place.group_fd, flags);
	int number = errno;
	log_debug("sys_perf_event_open: pid %d  cpu %d  group_fd %d  flags %#lx %s %d", subject, place.cpu,
		  place.group_fd, flags, fd < 0 ? "failed, error" : "=", fd < 0 ? -number : fd);
	errno = number;
	return fd;
}

static void show_field([[maybe_unused]] void *context, const char *name, const char *value)
{
	log_debug("  %-32s %s", name, value);
}

void event_show_attr(const struct perf_event_attr *attr)
{
	static const char rule[] = "------------------------------------------------------------";
	if (log_level() < LOG_DEBUG)
		return;
	CLEANUP(event_list_release) struct event_list events = {};
	log_debug("%s\nperf_event_attr:", rule);
	event_attr_visit(event_list_add(&events, attr, attr->size, nullptr), show_field, nullptr);
	log_debug("%s", rule);
}

struct perf_event_attr dummy_attr(int32_t clock_id)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .size = PERF_ATTR_SIZE_VER7,
					 .config = PERF_COUNT_SW_DUMMY,
					 .exclude_kernel = true,
					 .exclude_hv = true,
					 .use_clockid = true,
					 .clockid = clock_id };
}

struct error *kernel_abilities_probe(pid_t tid, int cpu, int32_t clock_id, struct kernel_abilities *ret)
{
	*ret = (struct kernel_abilities){ true, true, true };
	bool *newest_first[] = { &ret->counts_lost, &ret->gives_ids, &ret->reports_ksymbols };
	struct event_place place = { tid, cpu, NO_GROUP, nullptr };
	for (size_t given_up = 0;; given_up++) {
		struct perf_event_attr attr = dummy_attr(clock_id);
		attr.disabled = true;
		attr.read_format = ret->counts_lost ? PERF_FORMAT_LOST : 0;
		attr.build_id = ret->gives_ids;
		attr.ksymbol = ret->reports_ksymbols;
		CLEANUP(fd_closep) int fd = event_open(&attr, place);
		if (fd >= 0)
			return nullptr;
		if (errno != EINVAL || given_up == ARRAY_SIZE(newest_first))
			return event_open_error(errno, nullptr, &attr, place);
		*newest_first[given_up] = false;
	}
}

static struct error *explain_denial(const struct perf_event_attr *attr, struct event_place place)
{
	int64_t paranoid = kernel_setting("perf_event_paranoid", INT64_MIN);
	int needed = PARANOID_FOR_TASKS;
	const char *activity = "profiling";
	if (place.tid == ANY_TASK) {
		needed = PARANOID_FOR_CPUS;
		activity = "profiling whole CPUs";
	} else if (!attr->exclude_kernel || attr->namespaces || attr->sample_type & PERF_SAMPLE_PHYS_ADDR ||
		   attr->branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV)) {
		needed = PARANOID_FOR_KERNEL;
		activity = "looking into the kernel";
	}
	struct task_status task;
	if (place.tid > 0 && geteuid() != 0 && system_task_status(place.tid, &task) && task.uid != getuid())
		return error_new(ERROR_UNSUPPORTED, "process %d belongs to another user: run idperf with sudo",
				 task.pid);

	CLEANUP(freep) char *status = system_read("/proc/self/status");
	const char *filter_advice = system_field_number(status, "Seccomp", 0) ?
					    "; a seccomp filter is in force too, so in a container add "
					    "'--cap-add PERFMON' or '--security-opt seccomp=unconfined'" :
					    "";
	if (paranoid > needed)
		return error_new(ERROR_UNSUPPORTED,
				 "%s is not permitted, as kernel.perf_event_paranoid is %jd: run idperf with sudo, or "
				 "allow it with 'sudo sysctl kernel.perf_event_paranoid=%d'%s",
				 activity, (intmax_t)paranoid, needed, filter_advice);
	return error_new(
		ERROR_UNSUPPORTED,
		"permission denied, though kernel.perf_event_paranoid allows %s: it takes root or CAP_PERFMON, "
		"or a security module forbids it%s",
		activity, filter_advice);
}

static struct error *explain_descriptors(void)
{
	struct rlimit limit = {};
	getrlimit(RLIMIT_NOFILE, &limit);
	return error_new(ERROR_LIMIT,
			 "each thread needs descriptors for each CPU, and the limit on open files (ulimit -n) is %ju: "
			 "raise it with 'sudo prlimit --pid $$ --nofile=%ju', or record with -a",
			 (uintmax_t)limit.rlim_cur, (uintmax_t)limit.rlim_cur * 4);
}

static struct error *explain(int number, const struct perf_event_attr *attr, struct event_place place)
{
	bool unsupported = number == EOPNOTSUPP || number == EINVAL;
	if (number == EACCES || number == EPERM)
		return explain_denial(attr, place);
	if (number == EMFILE)
		return explain_descriptors();
	if (number == ENOSYS)
		return error_new(ERROR_UNSUPPORTED,
				 "this kernel or sandbox has no perf_event_open (CONFIG_PERF_EVENTS)");
	if (number == EOVERFLOW && attr->sample_max_stack)
		return error_new(ERROR_LIMIT,
				 "kernel.perf_event_max_stack is %jd: raise it with 'sudo sysctl "
				 "kernel.perf_event_max_stack=%u'",
				 (intmax_t)kernel_setting("perf_event_max_stack", 0), attr->sample_max_stack);
	if ((unsupported || number == ENOENT) && attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return error_new(ERROR_UNSUPPORTED, "this machine cannot sample branch stacks of that kind with it "
						    "(-b, -j, --call-graph lbr); virtual machines seldom can");
	if (number == ENOENT || number == ENODEV || number == ENXIO)
		return error_new(ERROR_UNSUPPORTED, "it is not supported on this machine; 'idperf list' shows what is");
	if (unsupported && attr->precise_ip)
		return error_new(ERROR_UNSUPPORTED, "it is not supported with that precision: use fewer p, or P");
	if (unsupported)
		return error_new(ERROR_UNSUPPORTED, "the kernel does not support sampling it with these settings (%s)",
				 strerror(number));
	return error_errno(number, "perf_event_open failed");
}

struct error *event_open_error(int number, const char *name, const struct perf_event_attr *attr,
			       struct event_place place)
{
	struct error *cause = explain(number, attr, place);
	return name ? error_wrap(cause, "cannot open the event '%s'", name) : error_wrap(cause, "cannot record");
}

uint64_t event_read_lost(int fd, uint64_t read_format, uint64_t id)
{
	enum { MAX_WORDS = 2048, WORDS_PER_MEMBER = 3 }; /* the kernel limits a group's reading to 16 KB */
	if (!(read_format & PERF_FORMAT_LOST))
		return 0;
	uint64_t words[MAX_WORDS];
	ssize_t size = read(fd, words, sizeof(words));
	/* Alone or in a group, an event's part ends with its id and its losses. */
	for (ssize_t end = size / (ssize_t)sizeof(*words); end >= WORDS_PER_MEMBER; end -= WORDS_PER_MEMBER)
		if (words[end - 2] == id)
			return words[end - 1];
	return 0;
}

struct error *event_connect(int fd, int ring_fd, uint64_t *id_ret)
{
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) || ioctl(fd, PERF_EVENT_IOC_ID, id_ret))
		return error_errno(errno, "cannot connect an event to its ring");
	return nullptr;
}
