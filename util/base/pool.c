#include "base/pool.h"

#include "base/log.h"
#include "base/text.h"

#include <sched.h>
#include <signal.h>

enum { MAX_THREADS = 16 };

unsigned pool_thread_count(void)
{
	const char *setting = getenv("IDPERF_THREADS");
	uint64_t count;
	if (!setting || !parse_u64(setting, &count)) {
		cpu_set_t allowed;
		count = sched_getaffinity(0, sizeof(allowed), &allowed) ? MAX_THREADS : (uint64_t)CPU_COUNT(&allowed);
	}
	return (unsigned)MIN(MAX(count, 1), MAX_THREADS);
}

/* Starts a thread that takes no asynchronous signals. */
static bool thread_start(void *(*run)(void *context), void *context, pthread_t *ret)
{
	sigset_t blocked;
	sigset_t previous;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_BLOCK, &blocked, &previous);
	int failure = pthread_create(ret, nullptr, run, context);
	pthread_sigmask(SIG_SETMASK, &previous, nullptr);
	if (failure)
		log_debug("cannot start a thread: %s", strerror(failure));
	return !failure;
}

struct loop {
	void (*work)(void *context, size_t index);
	void *context;
	size_t count;
	_Atomic size_t next;
};

static void *run_loop(void *context)
{
	struct loop *loop = context;
	for (size_t index; (index = loop->next++) < loop->count;)
		loop->work(loop->context, index);
	return nullptr;
}

void pool_run_on(unsigned threads, size_t count, void (*work)(void *context, size_t index), void *context)
{
	struct loop loop = { work, context, count, 0 };
	pthread_t helpers[MAX_THREADS];
	size_t started = 0;
	while (started + 1 < MIN(MIN(threads, count), MAX_THREADS) && thread_start(run_loop, &loop, &helpers[started]))
		started++;
	run_loop(&loop);
	while (started)
		pthread_join(helpers[--started], nullptr);
}

struct job {
	struct job *next;
	void (*run)(void *context);
	void *context;
};

struct job_queue {
	pthread_mutex_t lock;
	pthread_cond_t work_added, all_done;
	struct job *first, **last;
	size_t unfinished;
	unsigned max_threads, thread_count;
	pthread_t threads[MAX_THREADS];
	bool closing, is_spare, is_serial;
};

struct job_queue *job_queue_new(unsigned threads)
{
	struct job_queue *queue = xmalloc(sizeof(*queue));
	*queue = (struct job_queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
				     .work_added = PTHREAD_COND_INITIALIZER,
				     .all_done = PTHREAD_COND_INITIALIZER,
				     .last = &queue->first,
				     .max_threads = MIN(threads, MAX_THREADS) };
	return queue;
}

struct job_queue *job_queue_new_spare(unsigned threads)
{
	struct job_queue *queue = job_queue_new(MIN(threads, pool_thread_count() - 1));
	queue->is_spare = true;
	return queue;
}

struct job_queue *job_queue_new_serial(void)
{
	struct job_queue *queue = job_queue_new(1);
	queue->is_serial = true;
	return queue;
}

bool job_queue_is_working(struct job_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	bool is_working = queue->unfinished && queue->thread_count;
	pthread_mutex_unlock(&queue->lock);
	return is_working;
}

/* Called with the lock held, which it gives up while each job runs. */
static void run_waiting_jobs(struct job_queue *queue)
{
	while (queue->first) {
		struct job *job = queue->first;
		queue->first = job->next;
		if (!queue->first)
			queue->last = &queue->first;
		pthread_mutex_unlock(&queue->lock);
		job->run(job->context);
		free(job);
		pthread_mutex_lock(&queue->lock);
		if (--queue->unfinished == 0)
			pthread_cond_broadcast(&queue->all_done);
	}
}

static void *serve_queue(void *context)
{
	struct job_queue *queue = context;
	pthread_mutex_lock(&queue->lock);
	for (run_waiting_jobs(queue); !queue->closing; run_waiting_jobs(queue))
		pthread_cond_wait(&queue->work_added, &queue->lock);
	pthread_mutex_unlock(&queue->lock);
	return nullptr;
}

static void add_thread(struct job_queue *queue)
{
	if (thread_start(serve_queue, queue, &queue->threads[queue->thread_count])) {
		queue->thread_count++;
	} else if (queue->thread_count || queue->is_spare) {
		queue->max_threads = queue->thread_count;
	} else {
		log_error("cannot start a thread: raise the limit on processes or on memory (ulimit -u, -v)");
		quick_exit(EXIT_FAILURE);
	}
}

void job_queue_add(struct job_queue *queue, void (*run)(void *context), void *context)
{
	struct job *job = xmalloc(sizeof(*job));
	*job = (struct job){ .run = run, .context = context };
	pthread_mutex_lock(&queue->lock);
	*queue->last = job;
	queue->last = &job->next;
	if (++queue->unfinished > queue->thread_count && queue->thread_count < queue->max_threads)
		add_thread(queue);
	pthread_cond_signal(&queue->work_added);
	pthread_mutex_unlock(&queue->lock);
}

void job_queue_finish(struct job_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->unfinished) {
		if (queue->first && !queue->is_serial)
			run_waiting_jobs(queue);
		else
			pthread_cond_wait(&queue->all_done, &queue->lock);
	}
	pthread_mutex_unlock(&queue->lock);
}

void job_queue_free(struct job_queue *queue)
{
	if (!queue)
		return;
	job_queue_finish(queue);
	pthread_mutex_lock(&queue->lock);
	queue->closing = true;
	pthread_cond_broadcast(&queue->work_added);
	pthread_mutex_unlock(&queue->lock);
	for (unsigned i = 0; i < queue->thread_count; i++)
		pthread_join(queue->threads[i], nullptr);
	free(queue);
}
