/*
 * Spends a fifth of a second in main > generated > callback. generated() is x86-64 code made at run time, without a
 * frame pointer, and only the unwinding record in its jitdump tells how to get past it.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, CODE_LOAD = 0, UNWINDING_INFO = 4 };

/* sub $24, %rsp; call *%rdi; pause; add $24, %rsp; ret. Without a slow instruction, a run may get no sample here. */
static const uint8_t code[16] = { 0x48, 0x83, 0xec, 24, 0xff, 0xd7, 0xf3, 0x90, 0x48, 0x83, 0xc4, 24, 0xc3 };

// clang-format off
/* As if it followed the code, whose start the FDE gives as a distance. */
static const uint8_t eh_frame[] = {
	20, 0, 0, 0,  0, 0, 0, 0,  1, 'z', 'R', 0,  1, 0x78, 16, 1,  0x1b, 0x0c, 7, 8,  0x90, 1, 0, 0,
	20, 0, 0, 0,  28, 0, 0, 0,  0xd0, 0xff, 0xff, 0xff,  16, 0, 0, 0,  0, 0x44, 0x0e, 32,  0x48, 0x0e, 8, 0,
};
// clang-format on

static void put_words(FILE *dump, const uint64_t *words, size_t size)
{
	fwrite(words, size, 1, dump);
}

#define PUT(dump, ...) put_words(dump, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))
#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))

static void describe(FILE *dump, uintptr_t address)
{
	const char name[] = "generated";
	const uint64_t magic = 0x4a695444, x86_64 = 62, header_size = 40, unwinding_size = 40, load_size = 56;
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	uint64_t time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
	PUT(dump, PAIR(magic, 1), PAIR(header_size, x86_64), PAIR(0, getpid()), time, 0);
	PUT(dump, PAIR(UNWINDING_INFO, unwinding_size + sizeof(eh_frame)), time, sizeof(eh_frame), 0, sizeof(eh_frame));
	fwrite(eh_frame, sizeof(eh_frame), 1, dump);
	PUT(dump, PAIR(CODE_LOAD, load_size + sizeof(name) + sizeof(code)), time, PAIR(getpid(), getpid()), address,
	    address, sizeof(code), 1);
	fwrite(name, sizeof(name), 1, dump);
	fwrite(code, sizeof(code), 1, dump);
	fflush(dump);
}

static void callback(void)
{
	for (volatile int i = 0; i < 3; i++)
		continue;
}

int main(void)
{
	char path[32];
	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	FILE *dump = fopen(path, "w+");
	void *memory = mmap(nullptr, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!dump || memory == MAP_FAILED ||
	    mmap(nullptr, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		return 1;
	memcpy(memory, code, sizeof(code));
	describe(dump, (uintptr_t)memory);
	while (clock() < CLOCKS_PER_SEC / 5)
		for (int i = 0; i < 100000; i++)
			((void (*)(void (*)(void)))memory)(callback);
	return 0;
}
