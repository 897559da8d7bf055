/*
 * upkeep: listing, checking and shrinking the cache. Only entries are ever removed, whatever else the folder holds,
 * and no symbolic link is followed. Recorders may be adding entries meanwhile. A cache that does not exist is empty.
 */
#pragma once

#include "base/table.h"
#include "base/text.h"
#include "ident/fingerprint.h"

struct upkeep {
	const char *directory;
	bool dry_run;
	struct outbuf *out; /* gets the results, safe for a terminal */
};

/* "ID PATH" for each id, and "HASH PATH" for each entry that has none. */
[[nodiscard]] struct error *upkeep_list(const struct upkeep *upkeep);

/* The size, builds and last use of each program. */
[[nodiscard]] struct error *upkeep_stats(const struct upkeep *upkeep);

/* Lists dangling links and entries that no longer match their key, and fails if there are any. */
[[nodiscard]] struct error *upkeep_verify(const struct upkeep *upkeep);

/* Entries by their labels (build ids or content hashes, in hex) and by the paths that they were cached from. */
struct entry_selection {
	struct string_pool labels, paths;
	bool all;
};

/* Either may be unset. */
void entry_selection_add(struct entry_selection *selection, const struct build_id *id, struct hash128 content);
bool entry_selection_has(const struct entry_selection *selection, const struct build_id *id, struct hash128 content);
void entry_selection_release(struct entry_selection *selection);

/* `removed_ret`, which may be null, gets the labels and paths of what was removed. */
[[nodiscard]] struct error *upkeep_remove(const struct upkeep *upkeep, const struct entry_selection *selection,
					  struct entry_selection *removed_ret);

constexpr uint64_t NO_LIMIT = UINT64_MAX;

struct prune_limits {
	uint64_t max_size, max_idle_seconds; /* or NO_LIMIT */
	bool damaged; /* also remove what upkeep_verify() lists */
	struct entry_selection keep; /* gains the dwz files of what it selects */
};

/* Removes dangling links, and then the least recently used entries until the limits hold. */
[[nodiscard]] struct error *upkeep_prune(const struct upkeep *upkeep, struct prune_limits *limits);
