/*
 * labels: what a histogram's rows and call graph nodes are called, and how names order them. All text is safe to
 * print. Binaries and functions that would look alike are given a suffix that tells them apart.
 */
#pragma once

#include "view/call_tree.h"

struct label_options {
	bool verbose; /* whole paths, and addresses before symbols */
	bool full_source_path;
	bool plain; /* no suffixes */
};

struct labels;

/* Borrows the histogram. */
struct labels *labels_new(const struct histogram *histogram, const struct label_options *options);
void labels_free(struct labels *labels);
DEFINE_FREEP(labels);

/* Appends a row's value for one of the histogram's keys, without padding. */
void labels_write_key(struct labels *labels, uint32_t row, enum field key, struct outbuf *out);

/* The room that perf gives a key's values, which is not always the longest one's length. */
size_t labels_key_width(struct labels *labels, enum field key, bool is_last_column);

/* Rows are in the order of a key when they are in the order of its words, the first of which is the same for equal
 * names. */
enum { KEY_WORDS = 2 };
uint64_t labels_key_word(struct labels *labels, uint32_t row, enum field key, unsigned word);

void labels_write_node(struct labels *labels, const struct spot *spot, enum graph_key key, struct outbuf *out);
