#include "perf_clock.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { THREAD_NAME_SIZE = 16 };

static bool measured;
static int64_t measured_offset;

static void measure(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.sample_type = PERF_SAMPLE_TIME,
					.exclude_kernel = 1,
					.exclude_hv = 1,
					.comm = 1,
					.sample_id_all = 1 };
	CLEANUP(fd_closep) int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	size_t page = (size_t)getpagesize();
	struct perf_event_mmap_page *ring = mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return;

	/* The wall clock is read first, so that a delay can only make a record seem earlier than it was. */
	char name[THREAD_NAME_SIZE] = {};
	prctl(PR_GET_NAME, name);
	uint64_t wall_ns = clock_now(CLOCK_REALTIME);
	prctl(PR_SET_NAME, name);

	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	measured = head >= sizeof(uint64_t) && head <= page;
	if (measured) {
		uint64_t time = load_u64((const char *)ring + page + head - sizeof(time));
		measured_offset = (int64_t)(wall_ns - time);
	}
	munmap(ring, 2 * page);
}

bool perf_clock_offset(int64_t *ret)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, measure);
	*ret = measured_offset;
	return measured;
}
