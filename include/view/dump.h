/* dump: every record as stored, in hex and decoded, followed by the statistics, as perf's report -D shows them. */
#pragma once

#include "data/reader.h"

/* The order in `input` is ignored. */
MUST_CHECK struct error *dump_print(const struct reader_options *input, struct outbuf *out);
