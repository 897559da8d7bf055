/*
 * Parks argv[1] threads, says "ready", and goes on starting threads, some to park and some to end at once, until its
 * input ends. Then each parked thread causes exactly one page fault in touch_page(), and their number is printed.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_THREADS = 8000, LATE_THREADS = 400, STACK_SIZE = 128 << 10, PAGE = 64 << 10, PACE_US = 500 };

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static pthread_attr_t small_stack;
static pthread_t parked[MAX_THREADS + LATE_THREADS];
static size_t parked_count;
static atomic_int input_ended;

[[gnu::noinline]] static void touch_page(volatile char *page)
{
	*page = 1;
}

static void *park(void *page)
{
	pthread_rwlock_rdlock(&gate);
	touch_page(page);
	return nullptr;
}

static void *leave(void *nothing)
{
	return nothing;
}

static void add_parked(void)
{
	void *page = mmap(nullptr, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pthread_create(&parked[parked_count++], &small_stack, park, page))
		abort();
}

static void *spawn(void *nothing)
{
	for (int late = 0; !input_ended; late++) {
		pthread_t passing;
		if (pthread_create(&passing, &small_stack, leave, nullptr) == 0)
			pthread_join(passing, nullptr);
		if (late < LATE_THREADS)
			add_parked();
		usleep(PACE_US);
	}
	return nothing;
}

int main(int argc, char **argv)
{
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, STACK_SIZE);
	pthread_rwlock_wrlock(&gate);
	for (long i = argc > 1 ? strtol(argv[1], nullptr, 10) : 0; i > 0 && parked_count < MAX_THREADS; i--)
		add_parked();
	pthread_t spawner;
	pthread_create(&spawner, nullptr, spawn, nullptr);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	input_ended = 1;
	pthread_join(spawner, nullptr);
	pthread_rwlock_unlock(&gate);
	for (size_t i = 0; i < parked_count; i++)
		pthread_join(parked[i], nullptr);
	printf("%zu\n", parked_count);
	return 0;
}
