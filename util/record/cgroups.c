#include "cgroups.h"

#include "base/cursor.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <mntent.h>

/* The controller is in the unified hierarchy unless an old one has claimed it. The caller frees the path. */
static char *find_mount_point(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *path = nullptr;
	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		bool claims = text_equal(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");
		if (claims || (!path && text_equal(mount->mnt_type, "cgroup2"))) {
			free(path);
			path = xstrdup(mount->mnt_dir);
		}
		if (claims)
			break;
	}
	if (mounts)
		endmntent(mounts);
	return path;
}

struct error *cgroup_open(const char *name, int *fd_ret)
{
	CLEANUP(freep) char *root = find_mount_point();
	if (!root)
		return error_new(ERROR_NOT_FOUND, "cannot open the cgroup '%s': no cgroup file system is mounted",
				 name);
	CLEANUP(freep) char *path = starts_with(name, root) ? xstrdup(name) : xasprintf("%s/%s", root, name);
	*fd_ret = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return *fd_ret < 0 ? error_errno(errno, "cannot open the cgroup '%s' at '%s'", name, path) : nullptr;
}

/* A cgroup's id is its file handle. */
static bool read_id(const char *path, uint64_t *ret)
{
	CLEANUP(freep) struct file_handle *handle = xmalloc(sizeof(*handle) + sizeof(*ret));
	handle->handle_bytes = sizeof(*ret);
	int mount_id;
	if (name_to_handle_at(AT_FDCWD, path, handle, &mount_id, 0))
		return false;
	*ret = load_u64(handle->f_handle);
	return true;
}

void cgroups_walk(void (*visit)(void *context, uint64_t id, const char *name), void *context)
{
	CLEANUP(freep) char *root = find_mount_point();
	FTS *walk = root ? fts_open((char *[]){ root, nullptr }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, nullptr) :
			   nullptr;
	if (!walk)
		return;
	uint64_t id;
	for (const FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_info == FTS_D && read_id(entry->fts_path, &id))
			visit(context, id, entry->fts_level ? entry->fts_path + strlen(root) : "/");
	fts_close(walk);
}
