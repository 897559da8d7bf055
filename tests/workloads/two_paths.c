/* Spends 3/4 of its time in main > heavy > burn > step and 1/4 in main > light > burn > step, with step inlined. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#ifndef HEAVY_ROUNDS
#define HEAVY_ROUNDS 3
#endif

static volatile long sink;

[[gnu::always_inline]] static inline void step(void)
{
	for (long i = 0; i < 200000; i++)
		sink += i;
}

[[gnu::noinline]] static void burn(void)
{
	step();
	sink += clock(); /* a call, so that the compiler gives this function a frame */
}

[[gnu::noinline]] static void heavy(void)
{
	for (int i = 0; i < HEAVY_ROUNDS; i++)
		burn();
	sink++;
}

[[gnu::noinline]] static void light(void)
{
	burn();
	sink--;
}

/* argv[1], if given, is the name that the thread takes. */
int main(int argc, char **argv)
{
	if (argc > 1)
		prctl(PR_SET_NAME, argv[1]);
	while (clock() < CLOCKS_PER_SEC / 3) {
		heavy();
		light();
	}
	return EXIT_SUCCESS;
}
