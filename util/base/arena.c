#include "base/arena.h"

#include "base/alloc.h"

#include <string.h>

enum { FIRST_BLOCK_SIZE = 4096, LAST_BLOCK_SIZE = 16 << 20 };

struct arena_block {
	struct arena_block *previous;
	char bytes[];
};

static char *add_block(struct arena *arena, size_t size)
{
	struct arena_block *block = xmalloc(sizeof(*block) + size);
	block->previous = arena->blocks;
	arena->blocks = block;
	return block->bytes;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size = ALIGN_UP(MIN(MAX(size, 1), SIZE_MAX / 4), 8);
	if (size > arena->left) {
		arena->block_size = MIN(MAX(arena->block_size * 2, FIRST_BLOCK_SIZE), LAST_BLOCK_SIZE);
		if (size > arena->block_size / 4)
			return add_block(arena, size);
		arena->next = add_block(arena, arena->block_size);
		arena->left = arena->block_size;
	}
	void *memory = arena->next;
	arena->next += size;
	arena->left -= size;
	return memory;
}

void *arena_memdup(struct arena *arena, const void *memory, size_t size)
{
	void *copy = arena_alloc(arena, size);
	return size ? memcpy(copy, memory, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
	char *copy = arena_alloc(arena, length + 1);
	if (length)
		memcpy(copy, text, length);
	copy[length] = '\0';
	return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_strndup(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	CLEANUP(freep) char *text = xvasprintf(format, arguments);
	va_end(arguments);
	return arena_strdup(arena, text);
}

void arena_release(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;
		arena->blocks = block->previous;
		free(block);
	}
	*arena = (struct arena){};
}
