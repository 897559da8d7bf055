/*
 * testimony: what a recording says about its binaries outside the mapping records: notes and late build ids.
 * Taking the same records in twice, in the same order, changes nothing. All zeros is empty.
 */
#pragma once

#include "base/table.h"
#include "ident/catalog.h"

/* Which of the recorder's files a mapping is of. Number 0 is none. */
struct file_claim {
	uint32_t number;
	bool has_no_id;
};

struct file_account {
	enum file_fate fate;
	int32_t error_number;
	struct fingerprint fingerprint;
};

struct jit_account {
	uint64_t time;
	int32_t inner_pid;
	uint32_t earlier; /* the account before this one for the same pid and format, or NO_INDEX */
	struct jit_capture capture;
};

struct testimony {
	bool has_stats;
	struct fault_stats stats;
	struct origin_evidence origin;
	struct string_pool strings;

	struct string_pool claim_keys; /* a mapping_key, or identity bytes and a name */
	VEC(struct file_claim) claims; /* by key */
	bool has_bindings;
	struct u64_map file_by_number;
	VEC(struct file_account) files;
	struct u64_map latest_jit;
	VEC(struct jit_account) jits;
	struct string_pool moved_texts;
	VEC(struct time_span) gaps; /* in order, and apart */
	struct string_pool late_names;
	VEC(struct build_id) late_ids; /* by name; size 0 where entries disagree */
};

void testimony_release(struct testimony *testimony);

/* False if the record is neither a note nor a build id. */
bool testimony_add(struct testimony *testimony, const struct record *record);
void testimony_add_late_ids(struct testimony *testimony, const void *entries, size_t size);

struct file_claim testimony_file_claim(const struct testimony *testimony, const uint8_t *identity, const char *name);
struct file_claim testimony_binding(const struct testimony *testimony, const struct record *mapping);
bool testimony_is_moved_text(const struct testimony *testimony, const struct record *mapping);
bool testimony_in_gap(const struct testimony *testimony, uint64_t time);

/* These give null when nothing was said. */
const struct file_account *testimony_file(const struct testimony *testimony, uint32_t number);
const struct jit_account *testimony_jit(const struct testimony *testimony, int32_t pid, enum jit_format format,
					struct time_span life);
/* `name` is a user file's path, or the short name of a kernel or module. */
const struct build_id *testimony_late_id(const struct testimony *testimony, const char *name, bool guest);
