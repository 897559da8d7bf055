/* arena: memory that is freed all at once. All zeros is empty. Allocations never move. Not thread-safe. */
#pragma once

#include "base/compiler.h"

struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left, block_size;
};

/* Uninitialized, aligned to 8. */
[[gnu::returns_nonnull]] void *arena_alloc(struct arena *arena, size_t size);
void *arena_memdup(struct arena *arena, const void *memory, size_t size);
/* Copies exactly `length` bytes and adds a NUL. */
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_strdup(struct arena *arena, const char *text);
PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);
void arena_release(struct arena *arena);
