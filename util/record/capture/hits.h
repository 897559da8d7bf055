/* hits: finding the binaries that a sample touches for the first time. This runs for every sample. */
#pragma once

#include "kernel.h"
#include "processes.h"

void hits_find(struct processes *processes, struct kernel *kernel, const struct event *event,
	       const struct record *record);
