/* jitdump: the code that a runtime logged, by address and time. Pieces of code are numbered from 0 in time order. */
#pragma once

#include "backend.h"

struct jitdump;

[[nodiscard]] struct error *jitdump_open(int fd, const char *path, struct jitdump **ret);
void jitdump_free(struct jitdump *dump);
DEFINE_FREEP(jitdump);

uint32_t jitdump_count(const struct jitdump *dump);

/* The piece at an address at a time (as for symbols_version_at), or NO_INDEX. */
uint32_t jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time);

const char *jitdump_name(const struct jitdump *dump, uint32_t piece);
const struct jit_code *jitdump_code(const struct jitdump *dump, uint32_t piece);

/* False if the piece has no line for the address. */
bool jitdump_frame(struct jitdump *dump, uint32_t piece, uint64_t address, struct source_frame *ret);
