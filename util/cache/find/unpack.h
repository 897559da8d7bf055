/* unpack: kernel modules as distributions ship them. */
#pragma once

#include "base/error.h"

/* If the file is compressed with gzip, xz or zstd, replaces `*fd` with a nameless file that holds its content. */
[[nodiscard]] struct error *unpack_file(int *fd);
