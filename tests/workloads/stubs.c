// Calls through every kind of PLT stub: bound lazily, bound through the GOT, and chosen by an IFUNC.
#include <stdio.h>
#include <stdlib.h>

typedef int choice(void);

static int one(void)
{
	return 1;
}

[[gnu::used]] static choice *pick(void)
{
	return one;
}

[[gnu::ifunc("pick")]] int picked(void);

static int (*volatile taken)(const char *);

int main(void)
{
	taken = system;
	return puts("") + picked() + rand() + system(nullptr);
}
