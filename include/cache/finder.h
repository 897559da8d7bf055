/*
 * finder: the one verified look-up. It tries the cache, the recorded path, debug directories and debuginfod, and
 * accepts a candidate only by the rules in Documentation/identity.md. Any number of threads may use one finder.
 */
#pragma once

#include "base/arena.h"
#include "ident/catalog.h"

/* Strings are borrowed, and null when not set. */
struct finder_options {
	const char *cache_directory; /* Null: there is no cache */
	const char *archive_directory; /* an unpacked archive: a second cache, tried first and never written */
	const char *root; /* where recorded paths start from, in place of "/"; unlike `symfs`, it vouches for nothing */
	const char *symfs, *vmlinux, *kallsyms;
	const char *debuginfod_urls; /* Null or empty: the network is never touched */
	bool ignore_vmlinux;
	bool cache_vmlinux;
	bool hush_absent; /* -v leaves out the places where there was no file */
};

enum find_goal {
	FIND_CODE, /* the binary itself: to cache it, or to repair a mapping */
	FIND_SYMBOLS, /* and a debug file, when the binary has no full symbol table */
	FIND_DEBUG_INFO, /* and a debug file, when the binary has no DWARF */
};

struct found_file {
	int fd; /* -1 when there is none. A compressed module comes unpacked */
	const char *path;
};

/* A candidate that was tried. */
struct attempt {
	const char *path;
	const char *refusal; /* why not, as a phrase; null if it was accepted */
	bool absent; /* there was no such file */
};

struct found {
	struct found_file code; /* the ELF file that was mapped, or its twin; vmlinux; a JIT map */
	struct found_file debug; /* a richer file for the same code; a jitdump */
	struct found_file kallsyms; /* kernel and modules, when there is no ELF file with symbols */
	uint64_t module_start; /* where the module lies in `kallsyms` */
	bool cached; /* `code`, or else `kallsyms`, or else `debug`, is the cache's */
	bool foreign; /* `code` came from another mount namespace */
	bool unverified; /* nothing in the recording could prove it */
	struct build_id id; /* of what was accepted */
	struct build_id kernel_id; /* of a vdso that is known by its kernel alone */
	struct hash128 process_key; /* of JIT files that the recorder did not capture */
	const char *cause, *advice; /* for found_explain(); either may be null */
	VEC(struct attempt) attempts;
	struct arena arena;
};

/* A setting's list of servers: for "system" the environment's, and for "off" and its like null, not a host so named. */
const char *finder_servers_meant(const char *setting);

struct finder;

struct finder *finder_new(const struct finder_options *options);
void finder_free(struct finder *finder);
DEFINE_FREEP(finder);

/* Finding nothing is an ordinary answer. Each attempt is logged for -v. */
void finder_find(struct finder *finder, const struct identity *identity, const struct origin *origin,
		 enum find_goal goal, struct found *ret);
void found_release(struct found *found);

/* Appends, as one line without its newline, why nothing was accepted and what to do about it. */
void found_explain(const struct found *found, const struct identity *identity, struct outbuf *out);

/*
 * The dwz file with this id that the debug file at `debug_path` calls `name`. Returns a descriptor that the caller
 * closes, or -1.
 */
int finder_open_supplement(struct finder *finder, const struct build_id *id, const char *name, const char *debug_path);

/* A source file of the binary with this id, from debuginfod. Returns a descriptor that the caller closes, or -1. */
int finder_download_source(struct finder *finder, const struct build_id *id, const char *path);
