/* fetch: bringing a recording's binaries into the cache, from this machine or else from debuginfod. */
#pragma once

#include "collect/collection.h"

/* One file, however many identities the recording has for it. */
struct fetched {
	const struct collected *binary;
	size_t identities; /* from `binary` on */
	uint64_t samples;
	struct string_list entries; /* the cache's directories that hold it */
	char *problem; /* why it is not cached, or null */
};

/* In the collection's order. All zeros is empty. */
struct fetched_list {
	struct fetched *items;
	size_t count, capacity;
};

/* Lists the files, leaving out memory that no file could name. */
void fetched_list_init(struct fetched_list *list, const struct collection *collection);
void fetched_list_release(struct fetched_list *list);

/* Works on several at a time, with progress on a terminal. */
void fetch_all(struct fetched_list *list, const struct finder_options *options);
