/* inject: one recording to another, with build ids added. */
#pragma once

#include "cache/finder.h"

enum inject_ids {
	INJECT_NO_IDS,
	INJECT_HIT_IDS, /* -b */
	INJECT_ALL_IDS, /* --buildid-all */
};

struct inject_options {
	struct reader_options input;
	struct finder_options finder;
	const char *output; /* "-" is standard output; it may be the input's own path */
	enum inject_ids id_records;
	bool repair; /* --buildid-mmap2 */
	bool keep_old; /* keep an earlier file at `output` as OUTPUT.old */
};

struct inject_result {
	uint64_t fixed, remaining; /* MMAP2 records */
};

MUST_CHECK struct error *inject_run(const struct inject_options *options, struct inject_result *ret);
