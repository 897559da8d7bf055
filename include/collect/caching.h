/* caching: the actions of buildid-cache that take files or recordings. Each goes on after a file that fails. */
#pragma once

#include "cache/upkeep.h"
#include "replay/replay.h"

struct caching {
	struct upkeep upkeep;
	struct replay_options replay; /* for any recording: its input path is ignored */
	int root; /* of the mount namespace that files are taken from, or -1 for our own */
};

/* ELF files, or a recording, or a recording and the word "all". */
[[nodiscard]] struct error *caching_add(const struct caching *caching, const struct string_list *files);
[[nodiscard]] struct error *caching_update(const struct caching *caching, const struct string_list *files);

/* By the ids that the files have now. A key may stand for a file. */
[[nodiscard]] struct error *caching_remove(const struct caching *caching, const struct string_list *files);

/* Every build that was cached from these paths. */
[[nodiscard]] struct error *caching_purge(const struct caching *caching, const struct string_list *paths);

/* Lists the binaries of a recording that have an id and are not cached. */
[[nodiscard]] struct error *caching_list_missing(const struct caching *caching, const char *recording);

/* Selects every entry that a recording may need. */
[[nodiscard]] struct error *caching_select_needed(const struct caching *caching, const char *recording,
						  struct entry_selection *selection);
