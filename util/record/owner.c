#include "record/owner.h"

#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { UNCHANGED = -1 };

static const struct passwd *find_user(const char *user)
{
	const struct passwd *entry = getpwnam(user);
	uint64_t number;
	return !entry && parse_u64(user, &number) && number < UINT32_MAX ? getpwuid((uid_t)number) : entry;
}

struct error *owner_new(const char *user, struct owner **ret)
{
	*ret = NULL;
	user = user ? user : getenv("SUDO_USER");
	user = user ? user : getenv("SUDO_UID");
	if (!user)
		return error_new(ERROR_USAGE, "not started by sudo, so name the user: --owner=USER");
	const struct passwd *entry = find_user(user);
	if (!entry)
		return error_new(ERROR_NOT_FOUND, "there is no user '%s'", user);
	if (entry->pw_uid == geteuid())
		return NULL;
	if (geteuid() != 0)
		return error_new(ERROR_UNSUPPORTED, "only root can record for '%s': use sudo", user);

	struct owner *owner = xmalloc(sizeof(*owner));
	*owner = (struct owner){ .uid = entry->pw_uid,
				 .gid = entry->pw_gid,
				 .home = xstrdup(entry->pw_dir),
				 .own_uid = geteuid(),
				 .own_gid = getegid() };
	CLEANUP(freep) char *name = xstrdup(entry->pw_name);
	do
		owner->groups = xreallocarray(owner->groups, (size_t)owner->group_count + 1, sizeof(gid_t));
	while (getgrouplist(name, owner->gid, owner->groups, &owner->group_count) < 0);
	int own_count = getgroups(0, NULL);
	owner->own_groups = xcalloc((size_t)own_count + 1, sizeof(gid_t));
	owner->own_group_count = getgroups(own_count, owner->own_groups);
	*ret = owner;
	return NULL;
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
