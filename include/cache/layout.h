/*
 * layout: where things lie in the cache; Documentation/cache.md has the picture. An entry is a directory PATH/KEY of
 * files named for their roles, and is reached through relative symbolic links. Paths here are relative to the cache's
 * root, and the caller frees them.
 */
#pragma once

#include "ident/fingerprint.h"

#include <sys/stat.h>

#define LAYOUT_ID_LINKS ".build-id" /* perf's: XX/REST */
#define LAYOUT_CONTENT_LINKS ".idperf/content" /* ours: ID/HASH, with "none" for no id */
#define LAYOUT_KERNEL "[kernel.kallsyms]"
#define LAYOUT_STAMP_SUFFIX ".stamp"

enum store_role {
	STORE_ELF, /* a program, library, module or vmlinux */
	STORE_DEBUG,
	STORE_VDSO,
	STORE_KALLSYMS,
	STORE_KERNEL_VDSO, /* in a kernel's entry, for recordings that give the vdso no id */
	STORE_JIT, /* a JIT map or jitdump that the recorder captured, keyed by its content hash alone */
	STORE_LATE_MAP, /* ones that were found afterwards, keyed by a hash that stands for their process */
	STORE_LATE_DUMP,
	STORE_ROLE_COUNT,
};

/* The file's name in its entry: "elf", "debug"... */
const char *layout_role_name(enum store_role role);
bool layout_parse_role(const char *name, enum store_role *ret);

/* An entry's directory is called ID, ID.HASH or none.HASH. The id is cut to 20 bytes; either part may be unset. */
struct entry_key {
	struct build_id id;
	struct hash128 content;
};
bool layout_parse_key(const char *name, struct entry_key *ret);

/* The entry for a file from `path`, which may be any text: the result stays inside the cache and off its links. */
char *layout_entry(const char *path, const struct entry_key *key);

char *layout_id_link(const struct build_id *id);
/* Without a content hash, the directory that holds all the links for this id. */
char *layout_content_link(const struct entry_key *key);

/* What a link must say to lead to an entry, and the reverse, which points into `target` or is null. */
char *layout_link_target(const char *link, const char *entry);
const char *layout_link_entry(const char *link, const char *target);

/* The entry that a link names, whether it exists or not. Null if there is no such link or it leads out of the cache. */
char *layout_read_link(const char *root, const char *link);
/* Points a link at an entry, atomically. An existing link is left alone unless `replace` is set. */
[[nodiscard]] struct error *layout_write_link(const char *root, const char *link, const char *entry, bool replace);

/* Keeps others from adding or removing entries until the descriptor is closed. It gives up waiting after a while. */
int layout_lock(const char *root);

/* Creates a directory and its parents, refusing to pass through a symbolic link below the root. */
[[nodiscard]] struct error *layout_make_directory(const char *root, const char *directory);

/* FILE.stamp vouches for a file that we copied in, so that it need not be hashed again. These take full paths. */
struct stamp {
	struct hash128 content, code;
	bool foreign; /* see struct store_entry */
};
/* False unless the stamp was made for this very file as it is now. Even then `foreign` is set if it can be read. */
bool layout_read_stamp(const char *path, const struct stat *status, struct stamp *ret);
[[nodiscard]] struct error *layout_write_stamp(const char *path, const struct stat *status, const struct stamp *stamp);

/* An entry's last use is the latest access time of its files; their modification times are their originals'. */
void layout_mark_used(int fd);
