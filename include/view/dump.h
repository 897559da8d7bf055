/* dump: every record as stored, in hex and decoded, followed by the statistics, as perf's report -D shows them. */
#pragma once

#include "data/reader.h"

/* A record in one line of safe text, without its newline: "PERF_RECORD_FORK(2:2):(1:1)". */
void record_describe(const struct record *record, struct outbuf *out);

/* The order in `input` is ignored. */
[[nodiscard]] struct error *dump_print(const struct reader_options *input, struct outbuf *out);
