/* swap: turns what a machine of the other byte order wrote into native order, in place and within bounds. */
#pragma once

#include "decoder.h"

void swap_words(void *bytes, size_t size);
void swap_attr(uint8_t *attr, size_t size);
void swap_feature(struct features *features, enum feature feature);

/* Swaps a whole record, header included. */
void swap_record(const struct decoder *decoder, uint8_t *bytes);
