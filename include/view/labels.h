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

/* The room that perf gives the value, which is not always its length. */
size_t labels_key_width(struct labels *labels, uint32_t row, enum field key, bool is_last_column);

int labels_compare(struct labels *labels, uint32_t first_row, uint32_t second_row, enum field key);

void labels_write_node(struct labels *labels, const struct spot *spot, enum graph_key key, struct outbuf *out);
