/*
 * unwind: registers and a copy of the stack to return addresses, for x86 and aarch64 recordings on any host.
 * It knows neither names nor processes: the caller says which file is behind an address.
 */
#pragma once

#include "base/compiler.h"

/* One binary's CFI, compiled into small rules as addresses ask for them. Use it from one thread at a time. */
struct unwind_table;

/* Returns a debug file for the binary, which is borrowed until the table is freed, or -1. */
typedef int unwind_debug_finder(void *context);

/*
 * Borrows the binary until the table is freed. `find_debug`, which may be null, is called at most once: when the
 * binary's own CFI leaves out an address. What no CFI covers is left to frame pointers.
 */
struct unwind_table *unwind_table_new(int code_fd, unwind_debug_finder *find_debug, void *context);
/*
 * For one function of a jitdump: the .eh_frame bytes of its unwinding record, which are borrowed, and the address
 * that their pointers count from. Offsets in this table are run-time addresses.
 */
struct unwind_table *unwind_table_new_jit(uint16_t machine, const uint8_t *eh_frame, size_t size, uint64_t address);
void unwind_table_free(struct unwind_table *table);
DEFINE_FREEP(unwind_table);

/* The offset of the first function above `offset` that .eh_frame describes, or UINT64_MAX. */
uint64_t unwind_table_next_function(struct unwind_table *table, uint64_t offset);

/* Bytes are in the recording's sample, at any alignment. */
struct unwind_input {
	uint16_t machine; /* ELF e_machine of the recording */
	bool is_32_bit; /* the sample's register ABI */
	uint64_t register_mask; /* perf's numbering */
	const uint8_t *registers; /* a u64 for each bit of the mask */
	const uint8_t *stack; /* from the stack pointer up */
	size_t stack_size;
	size_t requested_size; /* when `stack_size` is less, a larger copy would not have helped */
};

struct unwind_location {
	struct unwind_table *table; /* Null for code without one: follow frame pointers */
	uint64_t offset; /* in its file */
};

/* False when no code is mapped at `address`. */
typedef bool unwind_locator(void *context, uint64_t address, struct unwind_location *ret);

struct unwound_frame {
	uint64_t address;
	bool is_return_address; /* false for the first frame, a signal trampoline, and the frame that it interrupted */
};

enum unwind_end {
	UNWIND_COMPLETE, /* reached the outermost frame */
	UNWIND_OUT_OF_STACK, /* needed bytes past the copy */
	UNWIND_OUT_OF_ROOM, /* `max_frames` */
	UNWIND_LOST,
	UNWIND_UNSUPPORTED, /* the machine, or the registers at hand */
};

struct unwind_result {
	size_t frame_count;
	enum unwind_end end;
};

/* Fills `frames` from the leaf outwards. */
struct unwind_result unwind_stack(const struct unwind_input *input, unwind_locator *locate, void *context,
				  struct unwound_frame *frames, size_t max_frames);

/* The attr.sample_regs_user that unwinding needs on a machine, as perf sets it; 0 if we cannot unwind there. */
uint64_t unwind_register_mask(uint16_t machine);
