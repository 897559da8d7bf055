/* inject: one recording to another, with build ids added. */
#pragma once

#include "cache/finder.h"

enum inject_ids {
	INJECT_NO_IDS,
	INJECT_HIT_IDS, /* -b */
	INJECT_ALL_IDS, /* --buildid-all */
};

/* With no transform at all, the output is also converted to the records that perf 6.1 knows. */
struct inject_options {
	struct reader_options input; /* its order is ignored */
	struct finder_options finder; /* nothing is downloaded */
	const char *output; /* "-" is standard output; it may be the input's own path */
	enum inject_ids id_records;
	struct string_list known_ids; /* "ID PATH", which `id_records` takes on trust */
	bool repair; /* --buildid-mmap2 */
	bool upgrade_mmaps; /* `repair` also makes an MMAP2 of each MMAP whose id it can prove */
	bool drop_unhit_mappings;
	bool keep_old; /* keep an earlier file at `output` as OUTPUT.old */
	bool decompress; /* otherwise a file is compressed as the input was */
};

struct inject_result {
	uint64_t fixed, remaining; /* mappings of programs and libraries */
};

/* Names on standard error each file that it refuses an id, with the reason. */
[[nodiscard]] struct error *inject_run(const struct inject_options *options, struct inject_result *ret);
