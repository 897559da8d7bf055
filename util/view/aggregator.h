/*
 * aggregator: adds samples up into a profile's distinct stacks and entries. Those tables outgrow the processor's
 * caches, so samples are handled in batches, with their memory fetched ahead, on a thread of their own while the replay
 * goes on.
 */
#pragma once

#include "view/profile.h"

struct aggregator;

/* The profile's `entries`, `stacks` and `arena` are the aggregator's until aggregator_finish(). */
struct aggregator *aggregator_new(struct profile *profile);

/* `sample` has every field but `stack`. Both arguments are copied. */
void aggregator_add(struct aggregator *aggregator, const struct profile_entry *sample, struct stack stack);

/* Completes the profile and frees the aggregator. */
void aggregator_finish(struct aggregator *aggregator);
