/*
 * store: adding to perf's build-id cache. Entries are copies (reflinks where possible), never hard links, appear
 * whole or not at all, and are never more readable than their originals. Paths from recordings cannot lead outside
 * the cache. Any number of threads and processes may share one cache.
 */
#pragma once

#include "cache/finder.h"
#include "cache/layout.h"

struct store_entry {
	enum store_role role;
	const char *path; /* that it was mapped from */
	/*
	 * Of the bytes to store. A file without an id, or whose id other content already has in the cache, is kept
	 * under its content hash, where perf never looks. For kallsyms only the id is set. For a debug file it is the
	 * fingerprint of its binary, or only the id; for a late JIT file the content hash is its process's key.
	 */
	struct fingerprint fingerprint;
	mode_t mode; /* see store_mode() */
	/*
	 * It came from a container or from memory, so its id is only its own claim: it lends its names to no other
	 * file, and gives up perf's link to the first file with that id that is not foreign.
	 */
	bool foreign;
	struct timespec modified; /* the copy's modification time; zero for that of the descriptor */
};

/* The permissions of the file at `path`, less any that its directories withhold. */
mode_t store_mode(const char *path, const struct stat *status);

/* Is this very content cached? Cheap: it does not read the entry. */
bool store_has(const char *directory, const struct store_entry *entry);

/* The directory that holds it, relative to the cache, or null. The caller frees it. */
char *store_locate(const char *directory, const struct store_entry *entry);

/*
 * Copies `fd` in, unless it is already there. Fails without a trace if the bytes copied do not have the entry's
 * content hash, or are a kallsyms with hidden addresses, and with ENOSPC before it would fill the disk.
 */
[[nodiscard]] struct error *store_add(const char *directory, const struct store_entry *entry, int fd);

/*
 * Copies a file, up to its present end, to a nameless one on the cache's file system, for bytes that may be gone
 * before we know whether we want them. store_add_staged() links it in without a second copy, trusting the entry's
 * fingerprint; closing it drops it.
 */
[[nodiscard]] struct error *store_stage(const char *directory, int fd, int *staged_ret);
[[nodiscard]] struct error *store_add_staged(const char *directory, const struct store_entry *entry, int staged);

/* Drops a STORE_JIT entry that a later copy has superseded. */
void store_remove(const char *directory, const struct store_entry *entry);

/*
 * Stores all that a look-up found and verified in the finder's cache: the binary, its debug file and their dwz file,
 * the vdso, JIT files, a vmlinux (if `cache_vmlinux`) and kallsyms. Appends the directory of each entry that now
 * holds some of it, relative to the cache, to `entries_ret`, which may be null.
 */
[[nodiscard]] struct error *store_found(struct finder *finder, const struct identity *identity,
					const struct found *found, struct string_list *entries_ret);
