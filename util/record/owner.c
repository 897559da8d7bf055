#include "record/owner.h"

#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { UNCHANGED = -1, NO_GROUP = 65534 };

static bool parse_id(const char *text, uint32_t *ret)
{
	uint64_t number;
	if (!text || !parse_u64(text, &number) || number >= UINT32_MAX)
		return false;
	*ret = (uint32_t)number;
	return true;
}

static void read_groups(struct owner *owner, const char *user)
{
	CLEANUP(freep) char *name = xstrdup(user); /* looking up groups may overwrite it */
	do
		owner->groups = xreallocarray(owner->groups, (size_t)owner->group_count + 1, sizeof(gid_t));
	while (getgrouplist(name, owner->gid, owner->groups, &owner->group_count) < 0);
}

/* In a container a user may be a number and no more. */
static bool identify(struct owner *owner, const char *user)
{
	const struct passwd *entry = getpwnam(user);
	if (!entry && !parse_id(user, &owner->uid))
		return false;
	entry = entry ? entry : getpwuid(owner->uid);
	if (entry) {
		*owner = (struct owner){ .uid = entry->pw_uid, .gid = entry->pw_gid, .home = xstrdup(entry->pw_dir) };
		read_groups(owner, entry->pw_name);
		return true;
	}
	uid_t sudo_uid;
	if (!parse_id(getenv("SUDO_UID"), &sudo_uid) || sudo_uid != owner->uid ||
	    !parse_id(getenv("SUDO_GID"), &owner->gid))
		owner->gid = NO_GROUP;
	return true;
}

struct error *owner_new(const char *user, struct owner **ret)
{
	*ret = nullptr;
	user = user ? user : getenv("SUDO_UID");
	user = user ? user : getenv("SUDO_USER");
	if (!user)
		return error_new(ERROR_USAGE, "not started by sudo, so name the user: --owner=USER");
	CLEANUP(owner_freep) struct owner *owner = xcalloc(1, sizeof(*owner));
	if (!identify(owner, user))
		return error_new(ERROR_NOT_FOUND, "there is no user '%s'", user);
	if (owner->uid == geteuid())
		return nullptr;
	if (geteuid() != 0)
		return error_new(ERROR_UNSUPPORTED, "only root can record for '%s': use sudo", user);
	owner->own_uid = geteuid();
	owner->own_gid = getegid();
	int own_count = getgroups(0, nullptr);
	owner->own_groups = xcalloc((size_t)own_count + 1, sizeof(gid_t));
	owner->own_group_count = getgroups(own_count, owner->own_groups);
	*ret = TAKE(owner);
	return nullptr;
}

void owner_free(struct owner *owner)
{
	if (!owner)
		return;
	free(owner->home);
	free(owner->groups);
	free(owner->own_groups);
	free(owner);
}

static void require(long result)
{
	if (result == 0)
		return;
	log_error("cannot change between our rights and the owner's: %s", strerror(errno));
	_exit(EXIT_FAILURE);
}

/*
 * Bare system calls, since the C library's change every thread. The effective id and not just the file system id:
 * /proc/sys goes by the former, and changing it also drops every capability.
 */
void owner_enter(const struct owner *owner)
{
	if (!owner)
		return;
	require(syscall(SYS_setgroups, owner->group_count, owner->groups));
	require(syscall(SYS_setresgid, UNCHANGED, owner->gid, UNCHANGED));
	require(syscall(SYS_setresuid, UNCHANGED, owner->uid, UNCHANGED));
}

void owner_leave(const struct owner *owner)
{
	if (!owner)
		return;
	require(syscall(SYS_setresuid, UNCHANGED, owner->own_uid, UNCHANGED));
	require(syscall(SYS_setresgid, UNCHANGED, owner->own_gid, UNCHANGED));
	require(syscall(SYS_setgroups, owner->own_group_count, owner->own_groups));
}
