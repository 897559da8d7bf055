/* clock: the kernel's clocks and the times of files, in nanoseconds. */
#pragma once

#include "base/compiler.h"

#include <sys/stat.h>
#include <time.h>

/* Times further than 73 years from 1970 are cut to that, so that sums and differences cannot overflow. */
static inline int64_t timespec_ns(struct timespec time)
{
	const int64_t limit = INT64_MAX / 4 / (int64_t)NS_PER_SECOND;
	return MAX(-limit, MIN(time.tv_sec, limit)) * (int64_t)NS_PER_SECOND + time.tv_nsec;
}

static inline int64_t statx_time_ns(struct statx_timestamp time)
{
	return timespec_ns((struct timespec){ time.tv_sec, time.tv_nsec });
}

/* 0 for a clock that does not exist. */
static inline uint64_t clock_now(clockid_t clock)
{
	struct timespec now = {};
	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t monotonic_ns(void)
{
	return clock_now(CLOCK_MONOTONIC);
}

/* By the wall clock. */
static inline int64_t boot_time_ns(void)
{
	return (int64_t)(clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME));
}
