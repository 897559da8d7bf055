/* store_replace: for a file that the look-up preferred to the one in the cache. */
#pragma once

#include "cache/store.h"

/* As store_add(), but it takes the place of what the entry has in that role. */
[[nodiscard]] struct error *store_replace(const char *directory, const struct store_entry *entry, int fd);
