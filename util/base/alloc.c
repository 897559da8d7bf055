#include "base/alloc.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

void *alloc_checked(void *memory)
{
	if (!memory) {
		fputs("idperf: out of memory\n", stderr);
		_exit(EXIT_FAILURE);
	}
	return memory;
}

void *xmalloc(size_t size)
{
	return alloc_checked(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
	return alloc_checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
	return alloc_checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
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
	return alloc_checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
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
