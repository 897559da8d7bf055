/* search: one look-up in progress, and the parts that the rules for each kind of binary are made of. */
#pragma once

#include "base/table.h"
#include "cache/finder.h"
#include "cache/layout.h"
#include "download.h"
#include "ident/elf_file.h"

#include <pthread.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

enum { MAX_CACHES = 3 };

/* A tree in which recorded paths are looked up. */
struct root {
	int fd; /* -1 for our own */
	const char *name; /* a prefix for paths in messages */
};

struct finder {
	struct finder_options options;
	const char *caches[MAX_CACHES + 1]; /* in the order they are tried; ends with null */
	struct root root; /* --symfs, `options.root`, or our own */
	struct downloader *downloader; /* Null without servers */
	struct arena arena;
	pthread_mutex_t lock; /* of the rest */
	struct string_pool hashed_files;
	VEC(struct fingerprint) fingerprints; /* by hashed file */
	char *live_kallsyms;
	bool warned_of_vmlinux;
};

/* An open file that may be what is looked for. */
struct candidate {
	int fd;
	const char *path; /* in the arena of what is found */
	struct statx status;
	bool cached, foreign;
	/* The rest is for ELF files. */
	struct elf_file elf;
	struct build_id id;
	bool has_code, has_symbols, has_dwarf;
};

#define CANDIDATE(name) CLEANUP(candidate_release) struct candidate name = { .fd = -1 }

struct search {
	struct finder *finder;
	const struct identity *identity;
	const struct origin *origin;
	enum find_goal goal;
	struct found *found;
	struct build_id id; /* that candidates must have; size 0 if none can be trusted */
	bool has_fingerprint;
	struct fingerprint fingerprint;
	bool id_is_shared; /* other code than the recorded has been seen with this id */
	struct candidate code, debug; /* the best so far */
	struct root process_root; /* of the process, if it lives and has another; otherwise the fd is -1 */
};

extern const struct root OWN_ROOT;

#define SEARCH_PRINTF(search, ...) arena_printf(&(search)->found->arena, __VA_ARGS__)

/* candidate.c. Whatever cannot be opened is listed as an attempt; the caller accepts or refuses the others. */

bool open_file(struct search *search, const struct root *root, const char *path, struct candidate *ret);
/* A compressed module comes unpacked. */
bool open_elf(struct search *search, const struct root *root, const char *path, struct candidate *ret);
/* Takes over `fd`. */
bool adopt_elf(struct search *search, int fd, const char *path, struct candidate *ret);
bool download_elf(struct search *search, enum download_kind kind, struct candidate *ret);
void candidate_release(struct candidate *candidate);

/* These return false. */
PRINTF_LIKE(3) bool refuse(struct search *search, const char *path, const char *format, ...);
bool list_absent(struct search *search, const char *path, const char *reason);
/* Moves the candidate into `slot`, and returns true. */
bool accept_candidate(struct search *search, struct candidate *candidate, struct candidate *slot);
bool accept_file(struct search *search, struct candidate *candidate, struct found_file *slot);

/* Refuses a candidate that lacks the id. */
bool check_id(struct search *search, const struct candidate *candidate);

/* Hashes a file once, or not at all if it is `cached` and has a stamp. */
[[nodiscard]] struct error *finder_fingerprint(struct finder *finder, const struct found_file *file, bool cached,
					       struct fingerprint *ret);
bool candidate_fingerprint(struct search *search, const struct candidate *candidate, struct fingerprint *ret);

/* cached.c */

struct cached_file {
	const char *path;
	const char *entry; /* its directory */
	bool same_path; /* it was cached from the recorded path */
};
struct cached_files {
	struct cached_file *items;
	size_t count, capacity;
};

/* Where the caches may have a file in this role: under the key's content hash, if any, and then under its id. */
struct cached_files list_cached(struct search *search, const struct entry_key *key, enum store_role role);
bool caches_hold_files_without_id(struct search *search);
void cached_files_release(struct cached_files *files);
bool open_cached(struct search *search, const struct cached_file *file, bool is_elf, struct candidate *ret);

/* process.c */

struct live_process {
	int64_t start_ns; /* on the wall clock */
	int32_t inner_pid;
};
/* Whatever process has the identity's pid now. */
bool find_live_process(const struct search *search, struct live_process *ret);
/* Sets `process_root`, if there is one. */
bool open_process_root(struct search *search);

/* provenance.c: the rules for a file that the recording knows only by its place. */

/* Refuses the candidate, or may mark what is found as unverified. */
bool check_provenance(struct search *search, const struct candidate *candidate);
/* Does this file, from which perf read the late id, show that id to belong to other code than what was mapped? */
bool disproves_late_id(struct search *search, const struct candidate *candidate);

/* binary.c, debug.c, kernel.c and jit.c */

/* The recorded path without " (deleted)". */
const char *recorded_path(struct search *search);
/* Accepts a file with the search's id or fingerprint as the code, or as a debug file if it is one. */
bool offer_code(struct search *search, struct candidate *candidate);
bool find_code_in_caches(struct search *search, enum store_role role);
void find_binary(struct search *search);
void find_vdso(struct search *search);

bool goal_is_met(const struct search *search);
void offer_debug(struct search *search, struct candidate *candidate);
void find_local_debug(struct search *search);
void download_debug(struct search *search);
/* The dwz file's name, which the caller frees, and id; or null. */
char *read_supplement_link(const struct elf_file *elf, struct build_id *id_ret);
void search_supplement(struct search *search, const char *name, const char *debug_path);
void find_supplement(struct finder *finder, const struct build_id *id, const char *name, const char *debug_path,
		     struct found *ret);

bool is_running_kernel(const struct build_id *id);
void find_kernel(struct search *search);
void find_module(struct search *search);
void find_jit(struct search *search);
