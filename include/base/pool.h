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

/* Jobs that run in the background, in the order they were added, on up to `threads` threads started on demand. */
struct job_queue;

struct job_queue *job_queue_new(unsigned threads);
void job_queue_add(struct job_queue *queue, void (*run)(void *context), void *context);
/* Helps with the jobs that have not started, then waits for the others. */
void job_queue_finish(struct job_queue *queue);
/* Finishes first. */
void job_queue_free(struct job_queue *queue);
DEFINE_FREEP(job_queue);
