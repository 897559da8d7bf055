/*
 * sieve: with a symbol to annotate, most samples are of no interest. The sieve turns away those that are certainly in
 * a function of another name, so that they are neither given frames nor named.
 */
#pragma once

#include "view/profile.h"

struct sieve;

/* With `wants_lines`, a binary's debug info is read in the background from the first sample that may be the symbol's.
 */
struct sieve *sieve_new(const char *symbol, bool wants_lines);
void sieve_free(struct sieve *sieve);
DEFINE_FREEP(sieve);

/* For profile_options; its context is the sieve. */
profile_sieve sieve_passes;

/* Did every sample of this function pass? For null, of every function. */
bool sieve_kept_whole(const struct sieve *sieve, const struct function *function);
