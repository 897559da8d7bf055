/* engine: the state of a replay, shared by the files that implement it. */
#pragma once

#include "binaries.h"
#include "machine.h"

enum {
	FRAME_CACHE_SIZE = 1 << 15,
	MAX_UNWOUND_FRAMES = 8192,
	FETCH_DISTANCE = 16,
	PAGE_CACHE_SIZE = 2048,
	MAPPING_CACHE_SIZE = 512
};

/* So few stay in the processor without being asked for. */
enum { FEW_FRAMES = 2048 };

/* Direct-mapped, in front of the address spaces and the frame table. */
struct cached_frame {
	uint64_t address;
	uint32_t tag; /* twice the version of the address space, plus one for a return address; 0 when unused */
	uint32_t frame;
};

/* A frame of the present stack that the cache did not have. */
struct missed_frame {
	uint32_t position;
	enum frame_mode mode;
	bool is_return_address;
};

/* A copy, since a space's own may move. */
struct cached_mapping {
	struct mapping mapping;
	uint32_t version;
};

struct cached_page {
	uint64_t page;
	uint32_t version, binary;
};

struct replay {
	struct reader *reader;
	const struct recording *recording;
	struct catalog *catalog;
	struct finder *finder;
	struct machine machine;
	struct binaries binaries;
	uint32_t max_stack;
	bool merge_unmapped_callers;
	uint16_t architecture; /* ELF e_machine, once unwinding has needed it */

	/* The process of the sample being handled; one without mappings while those are in doubt. */
	const struct process *process;

	VEC(struct frame) frames;
	struct index_table frame_table;
	struct cached_frame *frame_cache;
	struct cached_mapping mapping_cache[MAPPING_CACHE_SIZE];
	uint32_t fetched_hashes[FETCH_DISTANCE / 2], fetch_step;
	size_t leaves_asked; /* during this batch of records */
	VEC(uint32_t) stack; /* what replay_stack() returned last */
	VEC(uint64_t) stack_addresses;
	VEC(struct missed_frame) misses;
	struct unwound_frame *unwound;

	VEC(struct binary_hits) hits; /* by binary */
	struct cached_page page_cache[PAGE_CACHE_SIZE];

	struct replay_totals totals;
};

/* Asks for the memory that a record, FETCH_DISTANCE ahead of the present one, will need to find its leaf. */
void replay_fetch_ahead(struct replay *replay, const struct record *record);
