#include "base/file.h"
#include "search.h"

#include "base/proc.h"

#include <fcntl.h>

bool find_live_process(const struct search *search, struct live_process *ret)
{
	int32_t pid = search->identity->pid;
	if (!search->origin->same_boot || pid <= 0 || !proc_start_time(pid, &ret->start_ns))
		return false;
	struct proc_identity identity = { .inner_pid = pid };
	proc_read_identity(pid, &identity);
	ret->inner_pid = identity.inner_pid;
	return true;
}

static bool is_own_root(int fd)
{
	struct statx own;
	struct statx other;
	return statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &own) == 0 &&
	       statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &other) == 0 && (own.stx_mask & STATX_MNT_ID) &&
	       own.stx_mnt_id == other.stx_mnt_id && own.stx_ino == other.stx_ino;
}

bool open_process_root(struct search *search)
{
	struct live_process process;
	if (search->process_root.fd >= 0)
		return true;
	if (search->finder->root.fd >= 0 || !find_live_process(search, &process) ||
	    process.start_ns > search->origin->end_ns)
		return false;
	const char *name = SEARCH_PRINTF(search, "/proc/%d/root", search->identity->pid);
	CLEANUP(fd_closep) int fd = open(name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || is_own_root(fd))
		return false;
	search->process_root = (struct root){ fd_take(&fd), name };
	return true;
}
