/* directory: which folder is the cache. */
#pragma once

#include "base/config.h"

/*
 * The one that is `given`, else the configured one, else ~/.debug; an empty name counts as none. A name that starts
 * with "~/" or "$HOME/" lies under `home`. Null if the cache is turned off, or would need a home and there is none.
 * Each argument may be null. The caller frees the result.
 */
char *cache_directory_choose(const char *given, const struct config *config, const char *home);
