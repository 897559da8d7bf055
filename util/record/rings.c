#include "rings.h"

#include "base/log.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	KB = 1024,
	USUAL_SIZE = 512 * KB,
	LARGEST_CHOSEN_SIZE = 16 * KB * KB,
	LARGEST_CHOSEN_TOTAL = 256 * KB * KB,
	SMALLEST_TRACKING_SIZE = 16 * KB,
	SAMPLES_TO_TRACKING = 8, /* the ratio of their sizes when memory is short */
	/* A ring holds the samples of this part of a second. */
	RINGS_PER_SECOND = 4,
};

struct ring_sizes {
	uint64_t samples, tracking;
};

static struct error *open_anchors(struct ring_list *rings, const struct cpu_list *cpus,
				  const struct rings_request *request, bool wakes_at_once)
{
	struct perf_event_attr attr = dummy_attr(request->clock_id);
	attr.disabled = true;
	attr.wakeup_watermark = attr.watermark = wakes_at_once; /* otherwise when half full */
	VEC_FOR_EACH (cpu, cpus) {
		struct event_place place = { request->tid, *cpu, NO_GROUP, nullptr };
		int fd = event_open(&attr, place);
		if (fd < 0)
			return event_open_error(errno, nullptr, &attr, place);
		VEC_PUSH(rings, { .fd = fd, .cpu = *cpu });
	}
	return nullptr;
}

static bool map_rings(struct ring_list *rings, uint64_t size, int protection)
{
	size_t page_size = (size_t)getpagesize();
	VEC_FOR_EACH (ring, rings) {
		ring->size = MAX(size, page_size);
		uint8_t *start = mmap(nullptr, page_size + ring->size, protection, MAP_SHARED, ring->fd, 0);
		if (start == MAP_FAILED)
			return false;
		ring->page = (struct perf_event_mmap_page *)start;
		ring->data = start + page_size;
	}
	return true;
}

static void unmap_rings(struct ring_list *rings)
{
	VEC_FOR_EACH (ring, rings)
		if (ring->page)
			munmap(TAKE(ring->page), (size_t)getpagesize() + ring->size);
}

static uint64_t size_for_rate(const struct rings_request *request)
{
	uint64_t size = USUAL_SIZE;
	while (size < request->data_rate / RINGS_PER_SECOND && size < LARGEST_CHOSEN_SIZE &&
	       size * request->sampled_cpus->count < LARGEST_CHOSEN_TOTAL)
		size *= 2;
	return size;
}

/* Takes a step towards less memory; false when there is none to take. */
static bool shrink(struct ring_sizes *sizes, bool samples_are_fixed)
{
	bool tracking_can = sizes->tracking > SMALLEST_TRACKING_SIZE;
	bool samples_can = !samples_are_fixed && sizes->samples > (uint64_t)getpagesize();
	if (tracking_can && (!samples_can || sizes->tracking * SAMPLES_TO_TRACKING > sizes->samples))
		sizes->tracking /= 2;
	else if (samples_can)
		sizes->samples /= 2;
	return tracking_can || samples_can;
}

static uint64_t memory_needed(const struct rings *rings, struct ring_sizes sizes)
{
	uint64_t page_size = (uint64_t)getpagesize();
	return rings->samples.count * (page_size + sizes.samples) +
	       rings->tracking.count * (page_size + sizes.tracking) + rings->doorbells.count * 2 * page_size;
}

static uint64_t locked_memory_limit(void)
{
	struct rlimit limit = {};
	getrlimit(RLIMIT_MEMLOCK, &limit);
	return MIN(limit.rlim_cur, INT64_MAX);
}

static uint64_t lockable_memory(size_t cpus)
{
	if (kernel_setting("perf_event_paranoid", 0) < 0)
		return UINT64_MAX;
	return (uint64_t)kernel_setting("perf_event_mlock_kb", 0) * KB * cpus + locked_memory_limit();
}

static struct error *refuse_size(int number, const struct rings *rings, uint64_t size)
{
	if (number != EPERM)
		return error_errno(number, "cannot map rings of %s; try a smaller -m", format_size(size).text);
	int64_t allowed_kb = kernel_setting("perf_event_mlock_kb", 0);
	return error_new(ERROR_LIMIT,
			 "cannot lock %zu rings of %s in memory, as kernel.perf_event_mlock_kb is %jd for all of a "
			 "user's recordings and ulimit -l is %ju: use a smaller -m, or 'sudo sysctl "
			 "kernel.perf_event_mlock_kb=%ju'",
			 rings->samples.count, format_size(size).text, (intmax_t)allowed_kb,
			 (uintmax_t)locked_memory_limit() / KB, (uintmax_t)allowed_kb + (size + USUAL_SIZE) / KB);
}

struct error *rings_open(struct rings *rings, const struct rings_request *request)
{
	TRY(open_anchors(&rings->samples, request->sampled_cpus, request, request->wake_for_each_sample));
	TRY(open_anchors(&rings->tracking, request->online_cpus, request, false));
	TRY(open_anchors(&rings->doorbells, request->online_cpus, request, true));
	struct ring_sizes sizes = { .samples = request->size ? request->size : size_for_rate(request),
				    .tracking = MAX(USUAL_SIZE, MIN(request->size, LARGEST_CHOSEN_SIZE) / 4) };
	/* Mapping a ring a second time is slow, so start with what ought to fit. */
	uint64_t allowance = request->size || geteuid() == 0 ? UINT64_MAX : lockable_memory(rings->tracking.count);
	while (memory_needed(rings, sizes) > allowance && shrink(&sizes, false))
		continue;
	/* The allowance is shared with the user's other recordings, so in the end only trying tells. */
	while (!map_rings(&rings->samples, sizes.samples, PROT_READ | PROT_WRITE) ||
	       !map_rings(&rings->tracking, sizes.tracking, PROT_READ | PROT_WRITE) ||
	       !map_rings(&rings->doorbells, 0, PROT_READ) /* the kernel overwrites a ring that is read-only */) {
		int number = errno;
		unmap_rings(&rings->samples);
		unmap_rings(&rings->tracking);
		unmap_rings(&rings->doorbells);
		if ((number != EPERM && number != ENOMEM) || !shrink(&sizes, request->size != 0))
			return refuse_size(number, rings, sizes.samples);
	}
	log_verbose("rings on each CPU: %s for samples, %s for mappings and tasks", format_size(sizes.samples).text,
		    format_size(sizes.tracking).text);
	return nullptr;
}

void rings_mute_doorbells(const struct rings *rings, bool mute)
{
	VEC_FOR_EACH (ring, &rings->doorbells)
		ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, mute);
}

static void release_list(struct ring_list *rings)
{
	unmap_rings(rings);
	VEC_FOR_EACH (ring, rings)
		close(ring->fd);
	VEC_RELEASE(rings);
}

void rings_release(struct rings *rings)
{
	release_list(&rings->samples);
	release_list(&rings->tracking);
	release_list(&rings->doorbells);
}
