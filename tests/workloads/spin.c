/* Spends argv[1] milliseconds of CPU time in a function that is named at build time: cc -DHOT=name spin.c */
#include <stdlib.h>
#include <time.h>

#ifndef HOT
#define HOT hot
#endif

void spin(long milliseconds);

[[gnu::noinline]] static void HOT(void)
{
	volatile long sum = 0;
	while (sum < 500000)
		sum++;
}

[[gnu::noinline]] void spin(long milliseconds)
{
	clock_t start = clock();
	do
		HOT();
	while ((clock() - start) / (CLOCKS_PER_SEC / 1000) < milliseconds);
}

int main(int argc, char **argv)
{
	spin(argc > 1 ? strtol(argv[1], nullptr, 10) : 150);
	return 0;
}
