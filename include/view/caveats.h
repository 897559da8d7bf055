/* caveats: what a reader of a profile must be told: binaries without names, unverified names, losses, cut stacks. */
#pragma once

#include "view/profile.h"

/* How many samples have their ip at each frame. All zeros is empty. */
struct sample_shares {
	VEC(uint64_t) by_frame;
};

static inline void sample_shares_add(struct sample_shares *shares, uint32_t leaf, uint64_t samples)
{
	while (shares->by_frame.count <= leaf)
		VEC_PUSH(&shares->by_frame, 0);
	shares->by_frame.items[leaf] += samples;
}

void sample_shares_release(struct sample_shares *shares);

/* Appends one sentence for each caveat, safe to print; binaries with the largest shares come first. */
void caveats_collect(struct replay *replay, struct names *names, const struct sample_shares *shares,
		     struct string_list *ret);
void caveats_of_profile(const struct profile *profile, struct string_list *ret);

/* Prints them as warnings, unless the log is quiet. */
void caveats_print(const struct string_list *caveats);
