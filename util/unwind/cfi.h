/*
 * cfi: call frame information in the .eh_frame or .debug_frame format. libdw reads the latter only after inflating
 * every debug section, the former without an index only from end to end, and neither from a jitdump.
 */
#pragma once

#include "rule.h"

#include "base/alloc.h"
#include "base/cursor.h"

/* Bytes, and the address that they have in their program. */
struct region {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
};

struct cfi_index_entry {
	uint64_t start;
	size_t offset;
};

/* Fill in the first four fields and leave the rest zero. */
struct cfi {
	struct region frames;
	struct region header; /* .eh_frame_hdr, if there is one */
	uint8_t address_size;
	bool is_debug_frame;
	bool indexed;
	VEC(struct cfi_index_entry) index; /* made on first need when the header has none */
};

/* An FDE, with what it takes from its CIE. */
struct cfi_function {
	uint64_t start, size;
	uint64_t code_alignment, data_alignment, return_column;
	uint8_t pointer_encoding;
	bool has_augmentation, is_signal_frame;
	struct cursor initial_program, program;
};

bool cfi_find_function(struct cfi *cfi, uint64_t address, struct cfi_function *ret);

/* The start of the first function above `address`, or UINT64_MAX. */
uint64_t cfi_next_function(struct cfi *cfi, uint64_t address);

/* False when the function's program is damaged. Expressions point into `cfi->frames`. */
bool cfi_compute_row(const struct cfi *cfi, const struct cfi_function *function, uint64_t address, struct row *ret);

/* Where `cfi->header` says that the frames are; 0 when it does not. */
uint64_t cfi_frames_address(const struct cfi *cfi);

/* Reads a DW_EH_PE value from a cursor over `region`. An encoding that we cannot follow counts as an overrun. */
uint64_t cfi_read_pointer(const struct cfi *cfi, const struct region *region, struct cursor *cursor, uint8_t encoding);

void cfi_release(struct cfi *cfi);
