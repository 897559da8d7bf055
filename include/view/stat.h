/* stat: how many records of each type a recording has, in perf's layout. */
#pragma once

#include "data/reader.h"

/* The order in `input` is ignored. */
[[nodiscard]] struct error *stat_print(const struct reader_options *input, struct outbuf *out);
