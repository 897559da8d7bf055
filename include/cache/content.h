/* content: does a file hold what its place in a cache, or in an archive of one, claims? */
#pragma once

#include "cache/layout.h"

/*
 * `stamped` is the content hash in the file's stamp, or unset. `fingerprint_ret` gets what store_add() needs for this
 * role: for a debug file just the key. ERROR_SYSTEM means that the file could not be read.
 */
[[nodiscard]] struct error *content_check(int fd, enum store_role role, const struct entry_key *key,
					  struct hash128 stamped, struct fingerprint *fingerprint_ret);
