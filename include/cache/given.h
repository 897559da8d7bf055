/* given: an ELF file that the user names for the cache, rather than one that a recording leads to. */
#pragma once

#include "cache/finder.h"

struct given_file {
	int fd; /* a compressed module comes unpacked */
	char *path; /* absolute and without links, as its own namespace sees it */
	struct fingerprint fingerprint;
	mode_t mode;
	bool foreign;
};

#define GIVEN_FILE(name) CLEANUP(given_file_release) struct given_file name = { .fd = -1 }

/* `root` is the directory that `path` starts from, or -1 for our own. */
[[nodiscard]] struct error *given_file_open(int root, const char *path, struct given_file *ret);
void given_file_release(struct given_file *file);

/* Stores it in the finder's cache, with whatever debug file the finder has for it. */
[[nodiscard]] struct error *given_file_store(const struct given_file *file, struct finder *finder);

/* The path that the cache knows a file by, whether or not it still exists. The caller frees it. */
char *given_path_resolve(int root, const char *path);
