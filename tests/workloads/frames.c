/*
 * Calls through every kind of frame: a PLT stub, a realigned stack, alloca, a callback from libc, a signal handler,
 * the vdso and a call that never returns. With an argument it repeats them for that many milliseconds of CPU time.
 * Without one it prints its mappings and a few addresses, stops for a debugger, and goes through them once.
 */
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FRAME [[gnu::noinline]]

static volatile long sink;
static volatile long rounds = 1;
static jmp_buf escape;

FRAME static void leaf(volatile char *bytes)
{
	for (long i = 0; i < rounds; i++)
		sink += *bytes;
}

FRAME static void realigned(size_t size)
{
	alignas(64) volatile char aligned[64] = { 1 };
	volatile char *extra = alloca(size);
	*extra = 1;
	leaf(aligned);
	leaf(extra);
	sink++;
}

FRAME static int compare(const void *a, const void *b)
{
	realigned(sink % 2 ? 16 : 48);
	return *(const char *)a - *(const char *)b;
}

FRAME static void handler(int number)
{
	char letters[] = { (char)number, 1 };
	qsort(letters, sizeof(letters), 1, compare);
	sink++;
}

FRAME static void read_clock(void)
{
	struct timespec now;
	for (long i = 0; i <= rounds / 20; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
	sink++;
}

FRAME [[noreturn]] static void jump_back(void)
{
	longjmp(escape, 1);
}

FRAME [[noreturn]] static void leave(void)
{
	leaf(&(char){});
	jump_back();
}

FRAME static void tour(void)
{
	read_clock();
	sink += kill(getpid(), SIGUSR1);
	leave();
}

#ifdef __aarch64__
/* The kernel's trampoline, which has no CFI either, is in the vdso. qemu's is in memory that no file backs. */
void trampoline(void);
__asm__(".pushsection .text; .type trampoline, %function; trampoline: mov x8, #139; svc #0; .size trampoline, 8; "
	".popsection");

static void install_handler(void)
{
	const unsigned long has_restorer = 0x04000000;
	unsigned long action[] = { (unsigned long)handler, has_restorer, (unsigned long)trampoline, 0 };
	syscall(SYS_rt_sigaction, SIGUSR1, action, nullptr, sizeof(action[0]));
}
#else
static void install_handler(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, nullptr);
}
#endif

static void stop_for_debugger(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	for (int letter; maps && (letter = getc(maps)) != EOF;)
		putchar(letter);
	printf("marks %p %p %p\n", (void *)tour, (void *)handler, (void *)jump_back);
	fflush(stdout);
	raise(SIGUSR2);
}

int main(int argc, char **argv)
{
	install_handler();
	if (argc > 1)
		rounds = 20000;
	else
		stop_for_debugger();
	do {
		if (!setjmp(escape))
			tour();
	} while (argc > 1 && clock() / (CLOCKS_PER_SEC / 1000) < strtol(argv[1], nullptr, 10));
	return 0;
}
