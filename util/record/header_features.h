/* header_features: what a recording's header says of the machine and of how it was made. */
#pragma once

#include "base/cpu_list.h"
#include "data/features.h"

void features_describe_machine(struct features *features, const struct cpu_list *online_cpus);
void features_describe_run(struct features *features, char *const *command_line, const struct event_list *events);
