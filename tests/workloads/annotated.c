/* Spends a fifth of a second, mostly in hot_loop(), whose lines the annotate tests know. */
#include <stdlib.h>
#include <time.h>

long never_called(long value);
long warm_loop(long rounds);
long hot_loop(long rounds);

volatile long counter;

static inline long scramble(long value)
{
	return value * 31 + (value >> 3);
}

[[gnu::noinline]] long never_called(long value)
{
	return value * counter;
}

[[gnu::noinline]] long warm_loop(long rounds)
{
	while (rounds--)
		counter ^= rounds;
	return counter;
}

[[gnu::noinline]] long hot_loop(long rounds)
{
	long sum = 0;
	for (long i = 0; i < rounds; i++) {
		sum += scramble(i) / (counter | 1);
		if (sum == -1)
			sum = never_called(sum) + rand();
	}
	return sum;
}

#ifdef ALIAS
[[gnu::alias("hot_loop")]] long also(long rounds);
#endif

int main(void)
{
	while (clock() < CLOCKS_PER_SEC * 3 / 20)
		counter = hot_loop(300000);
	while (clock() < CLOCKS_PER_SEC * 4 / 20)
		warm_loop(300000);
	return 0;
}
