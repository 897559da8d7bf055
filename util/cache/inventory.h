/*
 * inventory: what in a cache's folder is an entry, and how one is checked and removed. An entry is PATH/KEY, a
 * directory of files named for their roles (or in perf's old layout one file), that a link leads to or whose content
 * has that key. Locations are relative to the cache, and no symbolic link is followed to reach one.
 */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "cache/layout.h"

#include <dirent.h>
#include <time.h>

/* location.c */

/* These return -1 or null with errno set. Reading a file leaves its access time alone where that is allowed. */
int location_open(int root, const char *location, int flags);
int location_open_file(int root, const char *location);
DIR *directory_open(int root, const char *location);

/* Skips "." and "..", and always knows `d_type`. */
struct dirent *directory_next(DIR *directory);
void directory_closep(DIR **directory);

/* Leaves -1 for a cache that does not exist. */
[[nodiscard]] struct error *cache_open_root(const char *directory, int *root_ret);

/* The path that the entry at a location was cached from, as perf shows it. */
const char *location_origin(const char *location, struct arena *arena);

/* links.c */

struct entry_link {
	const char *name; /* of the link, as a location */
	const char *location; /* that it leads to */
	const char *label; /* the id or the content hash that it stands for, in hex */
};

/* Links that lead elsewhere than to a PATH/KEY in the cache are left out. All zeros is empty. */
struct link_list {
	VEC(struct entry_link) links;
	struct arena arena;
};

/* One link for each id, in perf's 256 directories, and one more bucket for the entries that have no id. */
enum { ID_BUCKETS = 256, BUCKETS };

/* Stops once the list has `limit` links. */
void links_read_bucket(int root, unsigned bucket, size_t limit, struct link_list *list);
void links_read_all(int root, struct link_list *list);
void link_list_release(struct link_list *list);

/* entry.c */

struct entry_usage {
	uint64_t size;
	time_t last_used;
	unsigned files;
};

struct entry_usage entry_measure(int root, const char *location);

struct cache_entry {
	const char *location, *path;
	struct entry_key key;
	const char *label; /* its id, or else its content hash, in hex */
	const struct entry_link *links; /* those that lead to it */
	size_t link_count;
	struct entry_usage usage; /* without files, its links dangle */
};

/* Reads the entry's files and tells what is wrong with them. ERROR_SYSTEM means that they could not be read. */
[[nodiscard]] struct error *entry_check(int root, const struct cache_entry *entry);

/* The id of the dwz file that it refers to; size 0 if there is none. */
struct build_id entry_supplement(int root, const struct cache_entry *entry);

/* Links go first, so that no reader is led to half an entry; then files, then the directories left empty. */
[[nodiscard]] struct error *entry_remove(int root, const struct cache_entry *entry);

/* usage.c */

/* Drops the running figures of cache_warn_if_large(), which a removal has made too high. */
void usage_forget(int root);

/* inventory.c */

struct inventory {
	int root; /* -1 when there is no cache yet */
	VEC(struct cache_entry) entries; /* by path, then by key */
	struct link_list links;
};

#define INVENTORY(name) CLEANUP(inventory_release) struct inventory name = { .root = -1 }

[[nodiscard]] struct error *inventory_read(const char *directory, struct inventory *ret);
void inventory_release(struct inventory *inventory);
