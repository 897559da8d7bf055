#include "sieve.h"

#include "lookup.h"

#include "base/keyed.h"

/* A binary's samples all pass while its symbols load in the background. This often, the sieve sees if they have. */
constexpr int SAMPLES_PER_LOOK = 64;
/* After this many it is cheaper to wait for them. */
constexpr int MAX_SAMPLES_UNSIFTED = 65536;

struct span {
	uint64_t start, end;
};

struct sifted_binary {
	uint64_t samples;
	bool ready, was_hit;
	VEC(struct span) spans; /* of the symbols that may be the one, rising and apart */
};

struct sieve {
	char *identifier;
	VEC(struct sifted_binary) binaries;
	bool wants_lines, turned_any_away;
};

struct sieve *sieve_new(const char *symbol, bool wants_lines)
{
	return xmemdup(&(struct sieve){ .identifier = lookup_identifier(symbol), .wants_lines = wants_lines },
		       sizeof(struct sieve));
}

void sieve_free(struct sieve *sieve)
{
	if (!sieve)
		return;
	VEC_FOR_EACH (binary, &sieve->binaries)
		VEC_RELEASE(&binary->spans);
	VEC_RELEASE(&sieve->binaries);
	free(sieve->identifier);
	free(sieve);
}

static void find_spans(const struct sieve *sieve, struct symbols *symbols, struct sifted_binary *binary)
{
	struct symbol_list like = symbols ? symbols_search(symbols, sieve->identifier) : (struct symbol_list){};
	VEC_FOR_EACH (symbol, &like) {
		struct span span = { symbol->offset, symbol->offset + symbol->size };
		struct span *last = binary->spans.count ? &binary->spans.items[binary->spans.count - 1] : nullptr;
		if (last && span.start <= last->end)
			last->end = MAX(last->end, span.end);
		else
			VEC_PUSH(&binary->spans, span);
	}
	VEC_RELEASE(&like);
	binary->ready = true;
}

/* The names of JIT code can still change, and code that the kernel made has no table of symbols. */
static bool can_be_sifted(const struct profile *profile, uint32_t number)
{
	enum binary_kind kind = catalog_identity(replay_catalog(profile->replay), number)->kind;
	return kind != BINARY_JIT && kind != BINARY_KSYMBOL && replay_recording(profile->replay)->seekable;
}

bool sieve_passes(void *context, const struct profile *profile, const struct replay_sample *sample)
{
	struct sieve *sieve = context;
	struct frame at = replay_locate(profile->replay, sample);
	if (at.binary == NO_INDEX)
		return true;
	while (sieve->binaries.count <= at.binary)
		VEC_PUSH(&sieve->binaries, {});
	struct sifted_binary *binary = &sieve->binaries.items[at.binary];
	if (UNLIKELY(!binary->ready)) {
		if (++binary->samples % SAMPLES_PER_LOOK || !can_be_sifted(profile, at.binary) ||
		    (binary->samples < MAX_SAMPLES_UNSIFTED && !names_are_loaded(profile->names, at.binary)))
			return true;
		find_spans(sieve, names_symbols(profile->names, at.binary), binary);
	}
	const struct span *span = KEYED_FLOOR(&binary->spans, at.offset);
	if (span && at.offset < span->end) {
		if (!binary->was_hit && sieve->wants_lines)
			names_prefetch_lines(profile->names, at.binary, at.offset);
		binary->was_hit = true;
		return true;
	}
	sieve->turned_any_away = true;
	return false;
}

bool sieve_kept_whole(const struct sieve *sieve, const struct function *function)
{
	return !sieve->turned_any_away || (function && strstr(function->symbol.name, sieve->identifier));
}
