/* prover: which build id did a mapped binary have, beyond doubt? It asks the look-up once for each binary. */
#pragma once

#include "cache/finder.h"

enum verdict_kind {
	VERDICT_PENDING,
	VERDICT_PROVEN,
	VERDICT_HAS_NO_ID, /* it is no ELF file, or was linked without one */
	VERDICT_REFUSED,
};

struct verdict {
	enum verdict_kind kind;
	struct build_id id; /* at its full length */
	uint64_t mapped_time; /* of the earliest mapping that it was reached for */
	char *refusal; /* until it has been told */
};

/* Borrows the catalog and the finder. */
struct prover {
	struct catalog *catalog;
	struct finder *finder;
	VEC(struct verdict) verdicts;
	size_t refusals_told;
};

void prover_release(struct prover *prover);

/* Valid until the next call. */
const struct verdict *prover_judge(struct prover *prover, uint32_t binary);

/* Says on standard error, once for each binary, why it was refused. */
void prover_tell_refusal(struct prover *prover, uint32_t binary);

/* Says how many refusals were left untold for being too many. */
void prover_tell_rest(const struct prover *prover);
