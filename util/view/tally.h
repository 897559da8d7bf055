/* tally: a count of a recording's records, by type and by event. */
#pragma once

#include "ident/catalog.h"

enum { TALLIED_TYPES = 128 };

struct event_tally {
	uint64_t samples, lost_samples;
};

struct tally {
	struct reader *reader;
	struct catalog *catalog;
	uint64_t by_type[TALLIED_TYPES]; /* types beyond these count as type 0 */
	VEC(struct event_tally) by_event;
	bool ids_asked_for; /* without that, no mapping is a fault */
};

/* Opens the input in file order. Release the tally whatever the result. */
[[nodiscard]] struct error *tally_open(struct tally *tally, const struct reader_options *input);
void tally_release(struct tally *tally);

/* Reads and counts the next records; none at the end. */
[[nodiscard]] struct error *tally_next(struct tally *tally, struct record_batch *ret);

void tally_print(const struct tally *tally, struct outbuf *out);
