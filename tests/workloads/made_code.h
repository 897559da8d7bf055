/* A loop in anonymous memory, as a JIT compiler would make it. */
#pragma once

#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

extern const char made_code_start[] __asm__("__start_made_code"), made_code_end[] __asm__("__stop_made_code");

[[gnu::used, gnu::section("made_code"), gnu::no_stack_protector]] static void template(void)
{
	volatile long sum = 0;
	while (sum < 500000)
		sum++;
}

static inline size_t code_size(void)
{
	return (size_t)(made_code_end - made_code_start);
}

/* Puts the loop at `address`, or anywhere for null. */
static inline char *make_code(char *address)
{
	size_t lead = (uintptr_t)address % (uintptr_t)getpagesize();
	char *page = mmap(address ? address - lead : nullptr, lead + code_size(), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
	if (page == MAP_FAILED)
		err(1, "cannot map memory for code");
	memcpy(page + lead, made_code_start, code_size());
	__builtin___clear_cache(page, page + lead + code_size());
	mprotect(page, lead + code_size(), PROT_READ | PROT_EXEC);
	return page + lead;
}

static inline void run_code(char *code, long milliseconds)
{
	for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
		((void (*)(void))code)(); // NOLINT(clang-analyzer-core.CallAndMessage): mmap gives no nullptr
}
