/*
 * binaries: the files behind a catalog's binaries, looked up and loaded on first need. Everything here is for the
 * replay's own thread, except binary_load() and binary_load_ahead().
 */
#pragma once

#include "base/pool.h"
#include "base/table.h"
#include "cache/finder.h"
#include "symbol/symbols.h"
#include "unwind/unwind.h"

struct binary {
	/* Copied from the replay when the binary is first needed, so that any thread can load it. */
	struct identity identity;
	struct origin origin;
	struct finder *finder;
	enum find_goal goal;

	bool lines_prefetched;
	pthread_mutex_t lock; /* held while loading */
	_Atomic bool loaded;
	struct found found;
	struct symbols *symbols; /* Null when it has none */
	char *problem; /* why it has none; null for memory that is not expected to have names */

	struct binary *with_debug_info; /* the same binary under a richer goal; null until needed */

	struct found unwind_found, unwind_debug_found;
	struct unwind_table *unwind_table;
	bool unwind_tried, unwind_debug_tried;
	struct u64_map jit_table_of_version;
	VEC(struct unwind_table *) jit_tables;
};

struct binaries {
	struct catalog *catalog;
	struct finder *finder;
	enum find_goal goal; /* how rich a file to look for */
	VEC(struct binary *) by_number; /* Null until needed */
};

void binaries_release(struct binaries *binaries);

/* Its state, which never moves. The first call may survey the recording. */
struct binary *binaries_get(struct binaries *binaries, uint32_t number);

/* Null if binaries_get() has not been called for it. */
struct binary *binaries_peek(const struct binaries *binaries, uint32_t number);

/* Looks the binary up and loads its symbols, unless that is done; waits for a thread that is doing it. */
void binary_load(struct binary *binary);

/* As binary_load(), and also reads the debug info around `offset`, which is most of the cost of using it. */
void binary_load_ahead(struct binary *binary, uint64_t offset, enum source_detail detail);

/* The binary, loaded with the richest debug info that can be found, whatever the goal was. */
struct binary *binary_with_debug_info(struct binary *binary);

/* For one version of a loaded binary's JIT code; null when its jitdump has no unwinding record for that. */
struct unwind_table *binary_jit_unwind_table(struct binary *binary, uint16_t machine, uint32_t version);

/* Null when no verified file is at hand. */
struct unwind_table *binaries_unwind_table(struct binaries *binaries, uint32_t number);
