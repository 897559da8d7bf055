/* Loads no more of a recording than the symbol needs. */
#include "lookup.h"
#include "sieve.h"

#include "base/table.h"
#include "view/annotate.h"

/* Are all of the symbol's samples there? To explain that it has none takes the whole profile too. */
static bool is_enough(const struct profile *profile, const struct sieve *sieve, const char *symbol)
{
	if (sieve_kept_whole(sieve, nullptr))
		return true;
	struct function_list functions = {};
	CLEANUP(u64_map_release) struct u64_map seen = {};
	VEC_FOR_EACH (entry, &profile->entries) {
		uint32_t function = entry->filtered ? NO_INDEX : names_symbol(profile->names, entry->leaf);
		if (function != NO_INDEX && !(*u64_map_ensure(&seen, function, 0))++)
			VEC_PUSH(&functions, function);
	}
	CLEANUP(error_freep) struct error *err = lookup_keep_named(profile, symbol, &functions);
	bool enough = !err;
	VEC_FOR_EACH (function, &functions)
		enough &= sieve_kept_whole(sieve, names_function(profile->names, *function));
	VEC_RELEASE(&functions);
	return enough;
}

struct error *annotate_load(const struct profile_options *options, const struct annotate_options *annotate,
			    struct profile **ret)
{
	const char *symbol = annotate->symbol;
	if (!symbol)
		return profile_load(options, ret);
	CLEANUP(sieve_freep) struct sieve *sieve = sieve_new(symbol, !annotate->annotator.no_lines);
	CLEANUP(profile_freep) struct profile *profile = nullptr;
	TRY(profile_load_sifted(options, sieve_passes, sieve, &profile));
	if (!is_enough(profile, sieve, symbol)) {
		profile_free(TAKE(profile));
		return profile_load(options, ret);
	}
	*ret = TAKE(profile);
	return nullptr;
}
