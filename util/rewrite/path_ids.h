/*
 * path_ids: the ids that a recording gives by path, in its BUILD_ID feature and records. perf applies such an id to
 * every mapping of that path that has none, so a path that stood for two builds gets no entry.
 */
#pragma once

#include "base/table.h"
#include "data/writer.h"
#include "prover.h"

struct path_entry {
	struct build_id_entry entry; /* its id has size 0 while there is none */
	bool is_in_input_record, is_new, is_in_feature;
};

/* All zeros is empty. */
struct path_ids {
	struct string_pool paths;
	VEC(struct path_entry) entries; /* by the number of the path */
	struct string_pool known_paths;
	VEC(struct build_id) known_ids;
};

void path_ids_release(struct path_ids *list);

/* Takes the user's "ID PATH" lines, which path_ids_propose() prefers to any look-up. */
[[nodiscard]] struct error *path_ids_trust(struct path_ids *list, const struct string_list *lines);

/* Takes in what the input has: the body of its feature, or one of its records. */
void path_ids_read(struct path_ids *list, struct cursor entries, bool is_record);

/* A binary that might get an entry. */
struct id_candidate {
	uint32_t binary;
	bool needs_entry; /* false when the output's mappings of it have the id */
};

/* Adds an entry for each path whose candidates all prove to be one build. */
void path_ids_propose(struct path_ids *list, struct prover *prover, const struct id_candidate *candidates,
		      size_t count);

/* Writes a record for each new entry, and with `also_old` for those of the input's feature as well. */
void path_ids_write_records(const struct path_ids *list, bool also_old, struct writer *writer);

/* Sets the feature, if there is more to say than it had. */
void path_ids_update_feature(struct path_ids *list, struct features *features);
