/*
 * owner: the user to whom `record --owner` hands the recording and its cache entries. Everything that touches a path
 * of theirs does so between owner_enter() and owner_leave(), with their rights alone, so that a link which they
 * planted leads nowhere that they could not write themselves.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct owner {
	uid_t uid;
	gid_t gid;
	char *home; /* Null if the user has no entry in passwd */
	gid_t *groups, *own_groups; /* theirs, and ours to return to */
	int group_count, own_group_count;
	uid_t own_uid;
	gid_t own_gid;
};

/* `user` is a name or a number; null is whoever ran sudo. Gives null when that is who we are already. */
[[nodiscard]] struct error *owner_new(const char *user, struct owner **ret);
void owner_free(struct owner *owner);
DEFINE_FREEP(owner);

/*
 * These change the calling thread only, do not nest, keep errno, and do nothing for null. Descriptors stay usable.
 * A thread that is started in between has the owner's rights for good.
 */
void owner_enter(const struct owner *owner);
void owner_leave(const struct owner *owner);
