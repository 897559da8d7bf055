/* interleave: puts source lines among a function's instructions. */
#pragma once

#include "sources.h"

/* `annotation` holds instructions only. `offset` and `version` are those of its first, for `symbols`. */
void interleave_source(struct annotation *annotation, struct sources *sources, struct symbols *symbols, uint64_t offset,
		       uint32_t version);
