/* For LD_PRELOAD: perf_event_open refuses what Linux 5.10 does not know. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#endif
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

long syscall(long number, ...);

long syscall(long number, ...)
{
	va_list list;
	va_start(list, number);
	void *first = va_arg(list, void *);
	long rest[5];
	for (int i = 0; i < 5; i++)
		rest[i] = va_arg(list, long);
	va_end(list);
	const struct perf_event_attr *attr = first;
	if (number == SYS_perf_event_open && (attr->build_id || attr->read_format & PERF_FORMAT_LOST ||
					      (attr->inherit && attr->sample_type & PERF_SAMPLE_READ))) {
		errno = EINVAL;
		return -1;
	}
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	return real(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
