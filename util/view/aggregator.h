/*
 * aggregator: adds samples up into a profile's distinct stacks and entries. Those tables outgrow the processor's
 * caches, so samples are handled in batches, with their memory fetched ahead, and stacks on a thread of their own
 * while the replay goes on.
 */
#pragma once

#include "view/profile.h"

struct aggregator;

/* The profile's `entries`, `stacks` and `arena` are the aggregator's until aggregator_finish(). */
struct aggregator *aggregator_new(struct profile *profile);

/* Counts one sample with this stack. The caller sets the event, task, leaf, cpu, cgroup and period of the result. */
struct profile_entry *aggregator_add(struct aggregator *aggregator, struct stack stack);

/* Completes the profile and frees the aggregator. */
void aggregator_finish(struct aggregator *aggregator);
