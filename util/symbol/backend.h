/* backend: what each source of names implements. Its own struct starts with a `struct symbols`. */
#pragma once

#include "symbol/symbols.h"

struct source_query {
	uint64_t address;
	enum source_detail detail;
	struct source_frame *frames;
	size_t max_frames; /* not 0 */
};

struct symbols_backend {
	void (*free)(struct symbols *symbols);
	bool (*find)(struct symbols *symbols, uint64_t offset, uint32_t version, struct symbol *ret);
	size_t (*count)(struct symbols *symbols);
	struct symbol (*get)(struct symbols *symbols, size_t index);
	/* These may be null. The query's address is the caller's offset. */
	size_t (*source_frames)(struct symbols *symbols, uint32_t version, struct source_query query);
	bool (*search)(struct symbols *symbols, const char *part, struct symbol_list *ret); /* false: try each one */
	uint32_t (*version_at)(struct symbols *symbols, uint64_t offset, uint64_t time);
	bool (*jit_code)(struct symbols *symbols, uint32_t version, struct jit_code *ret);
};

struct symbols {
	const struct symbols_backend *backend;
	const char *source;
};
