#include "ident/origin.h"

#include "base/clock.h"
#include "base/file.h"
#include "perf_clock.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

/* 73 years, which is far from overflow. */
constexpr int64_t MAX_TIME_NS = INT64_MAX / 4;
/* How far perf's clock may be from CLOCK_MONOTONIC at boot. */
constexpr int64_t CLOCK_SLACK_NS = 5 * (int64_t)NS_PER_SECOND;
/* A file's times lag the wall clock by up to a timer tick. */
constexpr int64_t TICK_NS = (int64_t)NS_PER_SECOND / 100;
constexpr int64_t DAY_NS = 86400 * (int64_t)NS_PER_SECOND;

enum {
	DRIFT_DIVISOR = 10000, /* clocks drift apart by less than 100 parts in a million */
	READ_SIZE = 4096,
	EARLY_KALLSYMS_BYTES = 256 * 1024,
};

struct boot_id boot_id_current(void)
{
	struct boot_id boot = {};
	CLEANUP(freep) char *text = file_read_text("/proc/sys/kernel/random/boot_id");
	if (!text)
		return boot;
	char *end = text;
	for (const char *at = text; *at; at++)
		if (*at != '-')
			*end++ = *at;
	*end = '\0';
	struct build_id bytes;
	if (build_id_parse(text, &bytes))
		memcpy(boot.bytes, bytes.bytes, sizeof(boot.bytes));
	return boot;
}

uint64_t kallsyms_early_address(int fd, const char *symbol)
{
	CLEANUP(freep) char *ending = xasprintf(" %s\n", symbol);
	CLEANUP(outbuf_release) struct outbuf text = {};
	while (text.size < EARLY_KALLSYMS_BYTES) {
		size_t searched = text.size - MIN(text.size, strlen(ending));
		ssize_t got = fd_read_at(fd, outbuf_reserve(&text, READ_SIZE), READ_SIZE, text.size);
		if (got <= 0)
			break;
		text.size += (size_t)got;
		const char *start = outbuf_text(&text);
		const char *found = strstr(start + searched, ending);
		if (found) {
			const char *newline = memrchr(start, '\n', (size_t)(found - start));
			return strtoull(newline ?: start, nullptr, 16);
		}
	}
	return 0;
}

static int64_t bounded(uint64_t time)
{
	return (int64_t)MIN(time, MAX_TIME_NS);
}

static bool is_set(const struct boot_id *boot)
{
	return memcmp(boot, &(struct boot_id){}, sizeof(*boot)) != 0;
}

static bool differs(const char *recorded, const char *actual)
{
	return recorded && !text_equal(recorded, actual);
}

/* perf takes the description from this line, with runs of blanks made single. */
static bool processor_differs(const char *recorded)
{
	char text[READ_SIZE] = {};
	CLEANUP(fd_closep) int fd = recorded ? open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC) : -1;
	const char *line = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "model name\t:") : nullptr;
	if (!line)
		return false;
	for (const char *actual = strchr(line, ':') + 1;; actual++, recorded++) {
		actual += strspn(actual, " ");
		recorded += strspn(recorded, " ");
		if (!*recorded || *recorded != *actual)
			return *recorded || *actual != '\n';
	}
}

/* The input was created before its first record and last written after its last, unless it is a copy. */
static void bound_by_file_times(const struct statx *status, struct origin *origin)
{
	bool stored = S_ISREG(status->stx_mode) || S_ISDIR(status->stx_mode);
	origin->end_ns =
		(S_ISREG(status->stx_mode) ? statx_time_ns(status->stx_mtime) : (int64_t)clock_now(CLOCK_REALTIME)) +
		TICK_NS;
	origin->most_offset_ns = origin->end_ns - bounded(origin->span.last);
	if (stored && (status->stx_mask & STATX_BTIME)) {
		origin->start_ns = statx_time_ns(status->stx_btime);
		origin->least_offset_ns = origin->start_ns - bounded(origin->span.first);
		/* Writing a recording takes as long as its records span, and some time to set up and to finish. */
		origin->start_known = origin->least_offset_ns + 2 * TICK_NS < origin->most_offset_ns;
	}
}

static bool bound_by_reference(const struct recording *recording, const struct origin_evidence *evidence,
			       struct origin *origin)
{
	struct clock_reference reference = { .wall_ns = evidence->wall_ns, .clock_ns = evidence->clock_ns };
	/* With `-k`, the recorder's instant and the feature's may be on different clocks; the feature names its own. */
	if (!features_clock(&recording->features, &reference) && !evidence->wall_ns)
		return false;
	origin->least_offset_ns = origin->most_offset_ns = bounded(reference.wall_ns) - bounded(reference.clock_ns);
	origin->start_ns = bounded(reference.wall_ns);
	origin->start_known = true;
	return true;
}

static bool kernel_differs(const struct origin_evidence *evidence, bool check_address)
{
	struct build_id running = {};
	if (evidence->kernel_id.size)
		error_free(build_id_of_kernel(&running));
	if (running.size && !build_id_matches(&evidence->kernel_id, &running))
		return true;
	if (!check_address || !evidence->kernel_symbol || !evidence->kernel_address)
		return false;
	CLEANUP(fd_closep) int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	uint64_t address = fd < 0 ? 0 : kallsyms_early_address(fd, evidence->kernel_symbol);
	return address && address != evidence->kernel_address;
}

static int64_t offset_now(int32_t clock_id)
{
	return (int64_t)(clock_now(CLOCK_REALTIME) - clock_now(clock_id < 0 ? CLOCK_MONOTONIC : clock_id));
}

static int64_t clock_slack(void)
{
	return CLOCK_SLACK_NS + (int64_t)clock_now(CLOCK_BOOTTIME) / DRIFT_DIVISOR;
}

/* The offset grows by this, and by nothing else. */
static int64_t time_suspended(void)
{
	return (int64_t)(clock_now(CLOCK_BOOTTIME) - clock_now(CLOCK_MONOTONIC));
}

/* Without a boot id: could this boot's clocks have given the recording its times? */
static bool clocks_fit_this_boot(struct origin *origin, bool exact)
{
	int64_t slack = clock_slack();
	int64_t offset = offset_now(origin->clock_id);
	if (origin->start_known && origin->least_offset_ns > offset + slack) {
		if (exact)
			return false;
		origin->start_known = false; /* a copy that took long to make */
	}
	return origin->end_ns >= boot_time_ns() && offset - time_suspended() - slack <= origin->most_offset_ns &&
	       bounded(origin->span.last) + offset <= (int64_t)clock_now(CLOCK_REALTIME) + slack;
}

static void compare_with_this_machine(const struct recording *recording, const struct origin_evidence *evidence,
				      bool exact, struct origin *origin)
{
	struct boot_id boot = boot_id_current();
	struct utsname system;
	if (is_set(&boot) && memcmp(&boot, &evidence->boot_id, sizeof(boot)) == 0) {
		origin->same_machine = origin->same_boot = true;
		return;
	}
	if (uname(&system) || differs(origin->hostname, system.nodename) || differs(origin->arch, system.machine) ||
	    processor_differs(features_string(&recording->features, FEATURE_CPUDESC)))
		return;
	origin->same_boot = !is_set(&evidence->boot_id) && clocks_fit_this_boot(origin, exact) &&
			    (origin->hostname || origin->start_known) && !differs(origin->release, system.release) &&
			    !kernel_differs(evidence, !origin->start_known);
	/* What began since this boot, but under another, began on another machine. */
	bool elsewhere = exact && origin->start_ns > boot_time_ns();
	origin->same_machine = origin->same_boot || (origin->hostname && !elsewhere);
	if (origin->same_boot)
		origin->boot_id = boot;
}

void origin_deduce(const struct recording *recording, const struct origin_evidence *evidence, struct origin *ret)
{
	const struct perf_event_attr *attr = &recording->events.items[0].attr;
	*ret = (struct origin){
		.hostname = features_string(&recording->features, FEATURE_HOSTNAME) ?: evidence->hostname,
		.release = features_string(&recording->features, FEATURE_OSRELEASE) ?: evidence->release,
		.arch = features_string(&recording->features, FEATURE_ARCH) ?: evidence->arch,
		.by_idperf = evidence->by_idperf,
		.boot_id = evidence->boot_id,
		.kernel_id = evidence->kernel_id,
		.owner = recording->status.stx_uid,
		.span = evidence->span,
		.clock_id = attr->use_clockid && attr->clockid >= 0 ? attr->clockid : CLOCK_OF_PERF,
	};
	bound_by_file_times(&recording->status, ret);
	compare_with_this_machine(recording, evidence, bound_by_reference(recording, evidence, ret), ret);
}

/* Bounds on the offset from this boot's clocks as they are now. False if they cannot tell, as after a suspend. */
static bool measure_offset(const struct origin *origin, int64_t time, int64_t *least_ret, int64_t *most_ret)
{
	int64_t offset = offset_now(origin->clock_id);
	if (origin->clock_id == CLOCK_OF_PERF && !perf_clock_offset(&offset))
		return false;
	int64_t drift = llabs((int64_t)clock_now(CLOCK_REALTIME) - offset - time) / DRIFT_DIVISOR;
	*least_ret = offset - drift;
	*most_ret = offset + drift;
	return *least_ret <= origin->most_offset_ns;
}

enum time_order origin_order(const struct origin *origin, int64_t wall_ns, uint64_t record_time)
{
	int64_t time = bounded(record_time ?: origin->span.first);
	bool before = origin->start_known && wall_ns <= MAX(origin->start_ns, time + origin->least_offset_ns);
	bool exact = origin->start_known && origin->least_offset_ns == origin->most_offset_ns;
	if (!before && wall_ns > time + origin->most_offset_ns)
		return TIME_AFTER;
	/* The file's times may be those of a copy made moments later, so this boot's clocks have the first word. */
	if (origin->same_boot && !exact && time) {
		/* Measuring takes milliseconds, and most files are older than the clocks can be wrong. */
		int64_t latest_sure = time + offset_now(origin->clock_id) - clock_slack() - time_suspended();
		if (wall_ns < latest_sure - (before ? 0 : DAY_NS))
			return TIME_BEFORE;
		int64_t least;
		int64_t most;
		if (measure_offset(origin, time, &least, &most)) {
			if (wall_ns <= time + least || wall_ns > time + most)
				return wall_ns > time + most ? TIME_AFTER : TIME_BEFORE;
			return before && most >= origin->least_offset_ns ? TIME_BEFORE : TIME_TOO_CLOSE;
		}
	}
	if (before)
		return TIME_BEFORE;
	return origin->start_known ? TIME_TOO_CLOSE : TIME_PERHAPS_BEFORE;
}
