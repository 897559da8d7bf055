/* lookup: the functions that a name typed by the user stands for. */
#pragma once

#include "view/profile.h"

struct function_list {
	uint32_t *items;
	size_t count, capacity;
};

/* The last identifier of a name, which its mangled form nearly always holds as it is. The caller frees it. */
char *lookup_identifier(const char *name);

/*
 * Keeps the functions of `sampled` that have this name, as it is shown, mangled, with its parameters, or as an alias.
 * When there is none, the error says whether the symbol has no samples or is unknown, and gives near names.
 */
[[nodiscard]] struct error *lookup_keep_named(const struct profile *profile, const char *name,
					      struct function_list *sampled);

/* For messages: " with build id ID" and "; tried PLACES", or else nothing. The caller frees them. */
char *lookup_describe_id(const struct identity *identity, const struct found *found);
char *lookup_describe_attempts(const struct found *found);
