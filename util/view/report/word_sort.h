/*
 * word_sort: a stable sort of numbered items by a series of 64-bit words, the most significant first. A word is asked
 * for once per item, and only of items that tie so far, which beats comparing rows scattered all over memory.
 */
#pragma once

#include "base/compiler.h"

typedef uint64_t word_source(void *context, uint32_t item, unsigned word);

void sort_by_words(uint32_t *items, size_t count, unsigned word_count, word_source *source, void *context);
