#include "backend.h"

#include "base/alloc.h"

void symbols_free(struct symbols *symbols)
{
	if (symbols)
		symbols->backend->free(symbols);
}

uint32_t symbols_version_at(struct symbols *symbols, uint64_t offset, uint64_t time)
{
	return symbols->backend->version_at ? symbols->backend->version_at(symbols, offset, time) : 0;
}

bool symbols_jit_code(struct symbols *symbols, uint32_t version, struct jit_code *ret)
{
	return symbols->backend->jit_code && symbols->backend->jit_code(symbols, version, ret);
}

bool symbols_find(struct symbols *symbols, uint64_t offset, uint32_t version, struct symbol *ret)
{
	return symbols->backend->find(symbols, offset, version, ret);
}

size_t symbols_count(struct symbols *symbols)
{
	return symbols->backend->count(symbols);
}

struct symbol symbols_get(struct symbols *symbols, size_t index)
{
	return symbols->backend->get(symbols, index);
}

struct symbol_list symbols_search(struct symbols *symbols, const char *part)
{
	struct symbol_list found = {};
	if (symbols->backend->search && symbols->backend->search(symbols, part, &found))
		return found;
	found.count = 0;
	for (size_t i = 0, count = symbols_count(symbols); i < count; i++) {
		struct symbol symbol = symbols_get(symbols, i);
		if (strstr(symbol.name, part))
			VEC_PUSH(&found, symbol);
	}
	return found;
}

const char *symbols_source(const struct symbols *symbols)
{
	return symbols->source;
}

size_t symbols_source_frames(struct symbols *symbols, uint64_t offset, uint32_t version, enum source_detail detail,
			     struct source_frame *frames, size_t max_frames)
{
	if (!max_frames || !symbols->backend->source_frames)
		return 0;
	return symbols->backend->source_frames(symbols, version,
					       (struct source_query){ offset, detail, frames, max_frames });
}
