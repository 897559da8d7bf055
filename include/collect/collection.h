/* collection: the binaries of one recording, with their hits. Listing, caching and archiving all start from it. */
#pragma once

#include "replay/replay.h"

enum collection_scope {
	COLLECT_HIT, /* those that hold a sample's ip or any frame of its stack */
	COLLECT_LISTED, /* and those that the header lists */
	COLLECT_MAPPED,
};

struct collected {
	uint32_t binary; /* in the replay's catalog */
	struct identity identity; /* complete, so any thread may look it up */
	struct origin origin;
	struct binary_hits hits;
};

/* All zeros is empty. */
struct collection {
	struct replay *replay;
	VEC(struct collected) binaries; /* by path, then by id. One file may come under several identities */
	uint64_t samples;
};

/* Reads a recording, or the one in an archive. */
[[nodiscard]] struct error *collection_open(const struct replay_options *options, struct collection *ret);
[[nodiscard]] struct error *collection_gather(struct collection *collection, enum collection_scope scope);
[[nodiscard]] struct error *collection_read(const struct replay_options *options, enum collection_scope scope,
					    struct collection *ret);
void collection_release(struct collection *collection);

/* The id as perf shows it and keys its cache: at most 20 bytes, and size 0 when the recording has none. */
struct build_id collected_id(const struct collected *binary);

/* Do the two stand for one file, as far as the recording can tell them apart by path, id and fingerprint? */
bool collected_same(const struct collected *a, const struct collected *b);
