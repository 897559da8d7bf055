/* origin: where and when a recording was made, and whether that was here. */
#pragma once

#include "data/reader.h"
#include "ident/build_id.h"

struct boot_id {
	uint8_t bytes[16]; /* all zeros when unknown */
};

/* Of the running kernel. */
struct boot_id boot_id_current(void);

enum { CLOCK_OF_PERF = -1 }; /* the kernel's scheduler clock, which records have unless told otherwise */

/* Wall-clock times are in nanoseconds since 1970. Strings may be null. */
struct origin {
	const char *hostname, *release, *arch;
	bool same_machine;
	bool same_boot;
	bool by_idperf;
	struct boot_id boot_id; /* the running kernel's with `same_boot` */
	struct build_id kernel_id; /* size 0 when unknown */
	uid_t owner; /* of the recording's file */
	struct time_span span; /* on the recording's clock; it may leave out records that are not samples */
	int32_t clock_id;
	/* Wall-clock time is record time plus an offset, which for most of perf's files lies between two bounds. */
	int64_t least_offset_ns, most_offset_ns;
	int64_t start_ns, end_ns; /* no later than the first record, and no earlier than the last */
	bool start_known; /* false for a pipe or a copy: then `least_offset_ns` and `start_ns` mean nothing */
};

/* What a recording's records say of its origin. */
struct origin_evidence {
	const char *hostname, *release, *arch; /* these stand in for missing features */
	bool by_idperf;
	struct boot_id boot_id;
	uint64_t wall_ns, clock_ns; /* one instant on both clocks; 0 when there is none */
	struct time_span span;
	struct build_id kernel_id;
	const char *kernel_symbol; /* or null */
	uint64_t kernel_address;
};

void origin_deduce(const struct recording *recording, const struct origin_evidence *evidence, struct origin *ret);

enum time_order {
	TIME_BEFORE, /* or at the same moment */
	TIME_PERHAPS_BEFORE, /* nothing speaks against it, but the recording's start is not known */
	TIME_TOO_CLOSE, /* during the recording, and too near the record to tell */
	TIME_AFTER,
};

/* Does a wall-clock time come before a record's? A `record_time` of 0 stands for the start of the recording. */
enum time_order origin_order(const struct origin *origin, int64_t wall_ns, uint64_t record_time);

/* The address of a symbol near the start of a kallsyms file, such as "_text". 0 if it is absent or hidden. */
uint64_t kallsyms_early_address(int fd, const char *symbol);
