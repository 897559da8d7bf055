/*
 * debug_scopes: the functions of one unit and the calls inlined in them. Functions are listed when the unit is first
 * hit, and the entries inside one are read when it is first hit.
 */
#pragma once

#include "debug_unit.h"

/* A function, or a call that was inlined in its parent. */
struct scope {
	const uint8_t *entry;
	const char *name; /* looked up by scopes_name() */
	uint32_t parent; /* its index, or NO_INDEX for the function */
	uint32_t call_file, call_line;
};

struct scopes;

struct scopes *scopes_new(struct unit *unit);
void scopes_free(struct scopes *scopes);

/* The index of the innermost scope at an address, or NO_INDEX. */
uint32_t scopes_find(struct scopes *scopes, uint64_t address);
/* The pointer lasts until the next scopes_find(). */
const struct scope *scopes_get(const struct scopes *scopes, uint32_t index);
/* The linkage name, or else the plain one, or null. */
const char *scopes_name(struct scopes *scopes, uint32_t index);
