/*
 * claims: keeps the recorder's notes true while mappings are repaired. A NOTE_FILE finds its mappings by their name
 * and identity bytes, and a repair changes those: to a pair that has no note yet, or to one that another file has.
 */
#pragma once

#include "base/table.h"
#include "data/writer.h"
#include "ident/notes.h"

struct file_number {
	uint32_t number; /* 0 when there is no claim */
	bool has_no_id;
};

struct pair_claims {
	struct file_number read, written; /* what the input and the output say */
};

/* All zeros is empty. */
struct claims {
	struct string_pool pairs; /* identity bytes, then a name */
	VEC(struct pair_claims) by_pair;
	struct string_pool bound; /* the mappings that came with a NOTE_BINDING */
	struct outbuf key;
};

void claims_release(struct claims *claims);

/* Takes in a note of the input. False if it must be left out, because the output says otherwise already. */
bool claims_take_note(struct claims *claims, const struct note *note);

/* Writes the note, if any, that must precede an MMAP2 that is about to be written with these identity bytes. */
void claims_follow_mapping(struct claims *claims, const struct record *original, const uint8_t *identity,
			   struct writer *writer);
