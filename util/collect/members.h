/* members: the useful files of an archive, extracted into a private directory under names of our own choosing. */
#pragma once

#include "base/table.h"
#include "cache/layout.h"

/* perf's --all keeps the entries in an archive of this name beside the recording. */
#define NESTED_ARCHIVE "perf.symbols.tar.bz2"

/* "data", or "data.N" */
bool is_part_of_directory_recording(const char *name);

/* A file that the archive says belongs to a cache entry. Nothing about it has been verified. */
struct member {
	const char *name; /* in the archive */
	const char *saved_as; /* a full path, with any stamp beside it; null if its name is no good */
	const char *origin; /* the path that it claims to come from */
	struct entry_key key;
	enum store_role role;
	mode_t mode;
};

struct members {
	const char *directory;
	bool wants_recording;

	VEC(struct member) files;
	const char *recording; /* its name in the archive, or null */
	const char *saved_recording; /* with `wants_recording` */

	struct string_pool names; /* a file is saved under the number of its name */
	struct arena arena;
};

/* Set `directory` and `wants_recording` first. Errors do not name the archive. */
[[nodiscard]] struct error *members_extract(struct members *members, int archive);
void members_release(struct members *members);
