/*
 * known: the fingerprints that earlier recordings computed, by file version, so that an unchanged file is never read
 * again. It is one small table in the cache directory, which any number of threads and recorders share and anyone may
 * delete. A slot that is torn, foreign or taken by another file is just a miss.
 */
#pragma once

#include "ident/fingerprint.h"
#include "opener.h"

/* Gives a descriptor, or -1, which the other calls accept. */
int known_open(const char *cache_directory, bool writable);

bool known_find(int table, const struct file_version *version, const struct build_id *id, struct fingerprint *ret);
void known_add(int table, const struct file_version *version, const struct fingerprint *fingerprint);
