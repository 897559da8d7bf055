/*
 * store: adding to perf's build-id cache. Entries are copies (reflinks where possible), never hard links, appear
 * whole or not at all, and are never more readable than their originals. Paths from recordings cannot lead outside
 * the cache. Any number of threads and processes may share one cache.
 */
#pragma once

#include "ident/notes.h"

enum store_role {
	STORE_ELF, /* a program, library, module or vmlinux */
	STORE_DEBUG,
	STORE_VDSO,
	STORE_KALLSYMS,
	STORE_JIT, /* a JIT map or jitdump, keyed by its content hash alone */
};

struct store_entry {
	enum store_role role;
	const char *path; /* that it was mapped from */
	/*
	 * Of the bytes to store. A file without an id, or whose id other content already has in the cache, is kept
	 * under its content hash, where perf never looks. For kallsyms only the kernel's id is set.
	 */
	struct fingerprint fingerprint;
	mode_t mode; /* the original's permissions, less any that its directories withhold */
};

/* Is this very content cached? Cheap: it does not read the entry. */
bool store_has(const char *directory, const struct store_entry *entry);

/*
 * Copies `fd` in, unless it is already there. Fails without a trace if the bytes copied do not have the entry's
 * content hash, and with ENOSPC before it would fill the disk.
 */
MUST_CHECK struct error *store_add(const char *directory, const struct store_entry *entry, int fd);

/*
 * Copies a file to a nameless one on the cache's file system, for bytes that may be gone before we know whether we
 * want them. store_add_staged() links it in without a second copy; closing it drops it.
 */
MUST_CHECK struct error *store_stage(const char *directory, int fd, int *staged_ret);
MUST_CHECK struct error *store_add_staged(const char *directory, const struct store_entry *entry, int staged);
