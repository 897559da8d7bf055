/* alloc: allocation that cannot fail (the process ends with a message instead), and growable arrays. */
#pragma once

#include "base/compiler.h"

#include <stdarg.h>
#include <stdlib.h>

/* Passes on what a library allocated, unless that is null. */
[[gnu::returns_nonnull]] void *alloc_checked(void *memory);
/* For a size that the input claims: null if there is not that much. */
void *try_malloc(size_t size);
[[gnu::returns_nonnull]] void *xmalloc(size_t size);
[[gnu::returns_nonnull]] void *xcalloc(size_t count, size_t size);
[[gnu::returns_nonnull]] void *xreallocarray(void *memory, size_t count, size_t size);
[[gnu::returns_nonnull]] void *xmemdup(const void *memory, size_t size);
[[gnu::returns_nonnull]] char *xstrdup(const char *text);
[[gnu::returns_nonnull]] char *xstrndup(const char *text, size_t max_length);
[[gnu::returns_nonnull]] PRINTF_LIKE(1) char *xasprintf(const char *format, ...);
[[gnu::returns_nonnull]] char *xvasprintf(const char *format, va_list arguments);

/* For CLEANUP on any pointer from malloc. */
static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

/* A growable array; all zeros is empty. Growing moves the items. The macros evaluate `vec` more than once. */
#define VEC(type) \
	struct { \
		type *items; \
		size_t count, capacity; \
	}

[[gnu::returns_nonnull]] void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `extra` more items. */
#define VEC_RESERVE(vec, extra) \
	((void)(UNLIKELY(!(vec)->items || (vec)->count + (extra) > (vec)->capacity) && \
		((vec)->items = \
			 vec_grow((vec)->items, &(vec)->capacity, (vec)->count + (extra), sizeof(*(vec)->items)))))

/* Appends an uninitialized item and yields its address. */
#define VEC_ADD(vec) (VEC_RESERVE(vec, 1), &(vec)->items[(vec)->count++])

#define VEC_PUSH(vec, ...) \
	({ \
		typeof(*(vec)->items) pushed_ = __VA_ARGS__; \
		(void)(*VEC_ADD(vec) = pushed_); \
	})

#define VEC_FOR_EACH(item, vec) \
	for (typeof(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define VEC_SORT(vec, compare) \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define VEC_RELEASE(vec) (free((vec)->items), (vec)->items = nullptr, (void)((vec)->count = (vec)->capacity = 0))
