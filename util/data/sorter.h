/*
 * sorter: a recording's records by time. When a round ends, all that is older than the end of the round before may
 * go. The next stretch of a file is scanned on another thread while the caller works on this one.
 */
#pragma once

#include "lanes.h"

struct sorter;

/* Borrows both. Until the sorter is freed, nothing else may use the lanes or change the decoder. */
struct sorter *sorter_new(struct lanes *lanes, struct decoder *decoder);
void sorter_free(struct sorter *sorter);

/* The next records, valid until the next call; none at the end. Sets only the batch's records and count. */
[[nodiscard]] struct error *sorter_next(struct sorter *sorter, struct stream_batch *ret);

struct lanes_position sorter_position(const struct sorter *sorter);
