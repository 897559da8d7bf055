/*
 * id_list: the ids that a recording gives by path, in its BUILD_ID feature and records. perf applies such an id to
 * every mapping of that path that has none, so a path that stood for two builds gets no entry.
 */
#pragma once

#include "base/table.h"
#include "data/writer.h"
#include "prover.h"

struct path_entry {
	struct build_id_entry entry; /* its id has size 0 while there is none */
	bool is_in_input_record, is_new;
};

/* All zeros is empty. */
struct id_list {
	struct string_pool paths;
	VEC(struct path_entry) entries; /* by the number of the path */
	struct string_pool known_paths;
	VEC(struct build_id) known_ids;
};

void id_list_release(struct id_list *list);

/* Takes the user's "ID PATH" lines, which id_list_propose() prefers to any look-up. */
MUST_CHECK struct error *id_list_trust(struct id_list *list, const struct string_list *lines);

/* Takes in what the input has: the body of its feature, or one of its records. */
void id_list_read(struct id_list *list, struct cursor entries, bool is_record);

/* A binary that might get an entry. */
struct id_candidate {
	uint32_t binary;
	bool needs_entry; /* false when the output's mappings of it have the id */
};

/* Adds an entry for each path whose candidates all prove to be one build. */
void id_list_propose(struct id_list *list, struct prover *prover, const struct id_candidate *candidates, size_t count);

/* Writes a record for each new entry, and with `also_old` for those of the input's feature as well. */
void id_list_write_records(const struct id_list *list, bool also_old, struct writer *writer);

/* Sets the feature, if there is more to say than it had. */
void id_list_update_feature(const struct id_list *list, struct features *features);
