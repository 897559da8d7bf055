#include "base/alloc.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_ALLOCATION = 4 << 20 };

void *alloc_checked(void *memory)
{
	if (!memory) {
		fputs("idperf: out of memory\n", stderr);
		quick_exit(EXIT_FAILURE);
	}
	return memory;
}

/* Large tables are read at random, where huge pages spare most TLB misses, and most page faults too. */
static void *prefer_huge_pages(void *memory, size_t size)
{
	if (size >= HUGE_ALLOCATION) {
		/* Advice for only a part of malloc's mapping would split it, and realloc could then no longer move it.
		 */
		size_t before = (uintptr_t)memory % (size_t)getpagesize();
		madvise((char *)memory - before, before + malloc_usable_size(memory), MADV_HUGEPAGE);
	}
	return memory;
}

void *try_malloc(size_t size)
{
	void *memory = malloc(MAX(size, 1));
	return memory ? prefer_huge_pages(memory, size) : nullptr;
}

void *xmalloc(size_t size)
{
	return alloc_checked(try_malloc(size));
}

void *xcalloc(size_t count, size_t size)
{
	return prefer_huge_pages(alloc_checked(calloc(MAX(count, 1), MAX(size, 1))), count * size);
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
	return prefer_huge_pages(alloc_checked(reallocarray(memory, MAX(count, 1), MAX(size, 1))), count * size);
}

void *xmemdup(const void *memory, size_t size)
{
	void *copy = xmalloc(size);
	return size ? memcpy(copy, memory, size) : copy;
}

char *xstrdup(const char *text)
{
	return alloc_checked(strdup(text));
}

char *xstrndup(const char *text, size_t max_length)
{
	return alloc_checked(strndup(text, max_length));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;
	return alloc_checked(vasprintf(&text, format, arguments) < 0 ? nullptr : text);
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	return text;
}

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	*capacity = MAX(MAX(needed, 8), *capacity * 2);
	return xreallocarray(items, *capacity, item_size);
}
