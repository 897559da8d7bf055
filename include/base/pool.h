/* pool: work spread over the processors. IDPERF_THREADS overrides their number; results never depend on it. */
#pragma once

#include "base/compiler.h"

#include <pthread.h>

unsigned pool_thread_count(void);

/*
 * Calls work(context, i) once for each i below `count`, starting them in order, on up to `threads` threads of which
 * the caller's is one, and returns when all are done.
 */
void pool_run_on(unsigned threads, size_t count, void (*work)(void *context, size_t index), void *context);

static inline void pool_run(size_t count, void (*work)(void *context, size_t index), void *context)
{
	pool_run_on(pool_thread_count(), count, work, context);
}

enum { CACHE_LINE_SIZE = 64 };

/* Between the members of a structure that different threads write. */
#define CACHE_LINE_GAP char gap[CACHE_LINE_SIZE]

/*
 * For a thread that is writing `size` bytes into a buffer that another one read last: takes the bytes that it will
 * write a little later back from that thread's processor, so that those writes do not wait.
 */
static inline void handover_reclaim(const void *at, size_t size)
{
	enum { DISTANCE = 1024 };
	for (size_t done = 0; done < size; done += CACHE_LINE_SIZE) {
		const char *line = (const char *)at + DISTANCE + done;
#ifdef __x86_64__
		/* Compilers leave the intent to write out unless they are told of a newer processor. */
		__asm__("prefetchw (%0)" : : "r"(line));
#else
		__builtin_prefetch(line, 1);
#endif
	}
}

/* Jobs that run in the background, in the order they were added, on up to `threads` threads started on demand. */
struct job_queue;

struct job_queue *job_queue_new(unsigned threads);
/* With only as many threads as there are spare processors, if any: a job may wait for job_queue_finish(). */
struct job_queue *job_queue_new_spare(unsigned threads);
/* No two of its jobs ever run at once. */
struct job_queue *job_queue_new_serial(void);
bool job_queue_is_working(struct job_queue *queue);
void job_queue_add(struct job_queue *queue, void (*run)(void *context), void *context);
/* Helps with the jobs that have not started, unless the queue is serial, and waits for the others. */
void job_queue_finish(struct job_queue *queue);
/* Finishes first. */
void job_queue_free(struct job_queue *queue);
DEFINE_FREEP(job_queue);
