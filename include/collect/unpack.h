/*
 * unpack: reading archives, ours and perf's. An archive is untrusted: its names are never used as paths, its links are
 * never made, and an entry is kept only if its content has the id or hash that its name claims.
 */
#pragma once

#include "cache/finder.h"
#include "data/reader.h"

/*
 * If the input is an archive, unpacks it to a private place that disappears when the process ends, and points `input`
 * at its recording and `finder`, which may be null, at its binaries. The user's cache is not written to. Any other
 * input is left alone, at the cost of one short read. Call it before any thread is started.
 */
[[nodiscard]] struct error *archive_open_input(struct reader_options *input, struct finder_options *finder);

/*
 * Adds an archive's entries to the cache, and fails if one was refused. A damaged archive adds nothing. With a null
 * `path` it takes the one perf*.tar.* in the current directory, as perf does.
 */
[[nodiscard]] struct error *archive_unpack(const char *path, const char *cache_directory);

bool path_is_archive(const char *path);
