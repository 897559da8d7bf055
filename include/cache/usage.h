/* usage: noticing that the cache has grown large, without the cost of measuring it. */
#pragma once

/*
 * Says in one line when the cache has passed 10 GB. Each call measures a bounded number of entries, and for a cache
 * that has more it keeps the running figures in a small file there. `directory` may be null.
 */
void cache_warn_if_large(const char *directory);
