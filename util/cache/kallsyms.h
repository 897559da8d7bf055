/* kallsyms: the little that the cache must know of the kernel's list of symbols. */
#pragma once

#include "base/outbuf.h"

#define LIVE_KALLSYMS "/proc/kallsyms"

/* False when the kernel has hidden them behind zeros, or this is no list of symbols. */
bool kallsyms_has_addresses(int fd);

/*
 * Appends a module's lines of `text`, after a first line that tells where the module starts. `name` is "[name]".
 * Returns the address of its lowest function, or 0 if it has none.
 */
uint64_t kallsyms_extract_module(const char *text, const char *name, uint64_t start, struct outbuf *out);

/* The start that such an extract tells, or 0. */
uint64_t kallsyms_extract_start(int fd);
