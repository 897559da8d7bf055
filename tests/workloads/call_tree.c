/*
 * A known call tree with shared callees, recursion and an inlined call, run for argv[1] rounds:
 *
 *	main > left > shared > leaf (4)	main > right > shared > leaf (2)	main > descend > ... > leaf (3)
 *	main > left (1)			main > right > shared (1)		main > wrapper > [folded] (5)
 */
#include <stdlib.h>

#define STEP [[gnu::noinline]] static void

enum { UNIT = 400000 };

static volatile long counter;

/* The array gives even a leaf function a frame of its own. */
#define BURN(units) \
	do { \
		volatile long frame[32]; \
		for (frame[0] = 0; frame[0] < (units) * UNIT; frame[0]++) \
			counter++; \
	} while (0)

STEP leaf(long units)
{
	BURN(units);
}

STEP shared(long below, long own)
{
	leaf(below);
	BURN(own);
}

STEP left(void)
{
	shared(4, 0);
	BURN(1);
}

STEP right(void)
{
	shared(2, 1);
	counter++;
}

STEP descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		leaf(3);
	counter++;
}

[[gnu::always_inline]] static inline void folded(void)
{
	BURN(5);
}

STEP wrapper(void)
{
	folded();
	counter++;
}

int main(int argc, char **argv)
{
	for (long round = argc > 1 ? strtol(argv[1], nullptr, 10) : 30; round > 0; round--) {
		left();
		right();
		descend(2);
		wrapper();
	}
	return 0;
}
