/* scratch: a private directory that disappears when the process ends, even by SIGKILL or a crash. */
#pragma once

#include "base/error.h"

/*
 * Makes it inside `parent`, or for null under $TMPDIR. The path lives until the process ends. It forks, so call it
 * while no other thread runs.
 */
[[nodiscard]] struct error *scratch_directory_new(const char *parent, const char **path_ret);

/* Takes over a path within it, which then lives as long. */
const char *scratch_keep(char *path);
