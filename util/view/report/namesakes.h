/* namesakes: suffixes for the binaries and functions among a histogram's rows that share a name. */
#pragma once

#include "view/histogram.h"

/* Suffixes such as " (1a2b3c4d)", or null, by number. */
struct namesakes {
	const char **binaries, **functions;
	struct arena arena;
};

/* Gives nothing a suffix. */
void namesakes_init(struct namesakes *namesakes, const struct profile *profile);
void namesakes_release(struct namesakes *namesakes);

/* `by_path`: binaries are shown by their paths, not their short names. */
void namesakes_find(struct namesakes *namesakes, const struct histogram *histogram, bool by_path);
