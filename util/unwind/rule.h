/* rule: how to get from a frame at one address to its caller. The CFA is the stack pointer before the call. */
#pragma once

#include "machine.h"

enum recovery_kind : uint8_t {
	RECOVER_SAME,
	RECOVER_UNDEFINED,
	RECOVER_AT_OFFSET, /* stored at CFA + offset */
	RECOVER_IS_OFFSET,
	RECOVER_REGISTER, /* `source` + offset */
	RECOVER_AT_EXPRESSION,
	RECOVER_IS_EXPRESSION,
};

/* Where the caller's value of one register is. */
struct recovery {
	enum recovery_kind kind;
	uint8_t target, source;
	int32_t offset; /* the length, for an expression */
	const uint8_t *expression;
};

/* A rule while it is worked out. All zeros has no CFA. */
struct row {
	struct recovery cfa; /* RECOVER_REGISTER or RECOVER_IS_EXPRESSION */
	struct recovery registers[REGISTER_COUNT];
	uint8_t return_column;
	bool is_signal_frame;
};

static inline struct recovery recover_at(int32_t offset)
{
	return (struct recovery){ .kind = RECOVER_AT_OFFSET, .offset = offset };
}

static inline struct recovery recover_from(uint8_t source, int32_t offset)
{
	return (struct recovery){ .kind = RECOVER_REGISTER, .source = source, .offset = offset };
}

enum rule_kind : uint8_t {
	RULE_FRAME_POINTER,
	RULE_PLAIN, /* the CFA is a register plus an offset, and every recovery is RECOVER_AT_OFFSET */
	RULE_GENERAL,
	RULE_OUTERMOST,
	RULE_STOP,
};

struct rule {
	uint64_t key; /* the offset in the file, doubled, plus 1 for a return address */
	enum rule_kind kind;
	uint8_t return_column;
	uint8_t count;
	bool is_signal_frame;
	bool follows_no_call; /* the code shows that this is not a return address */
	struct recovery cfa;
	struct recovery recoveries[]; /* of the registers that differ in the caller */
};
