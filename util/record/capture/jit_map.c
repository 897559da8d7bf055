#include "jit_map.h"

#include "base/alloc.h"
#include "base/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PATH_SIZE = 64 };

/* File times lag behind the clock by up to a tick. */
constexpr uint64_t FILE_TIME_LAG_NS = NS_PER_SECOND / 100;

static void read_status(struct jit_map_place *place)
{
	struct proc_identity identity = { place->inner_pid, place->uid };
	proc_read_identity(place->pid, &identity);
	place->inner_pid = identity.inner_pid;
	place->uid = identity.file_uid;
}

static uint64_t read_start_time(int32_t pid)
{
	int64_t start_ns;
	return proc_start_time(pid, &start_ns) ? (uint64_t)start_ns : 0;
}

static int open_private_tmp(int32_t pid)
{
	CLEANUP(fd_closep) int root = process_open_root(pid);
	struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	CLEANUP(fd_closep) int directory = root < 0 ? -1 : (int)syscall(SYS_openat2, root, "tmp", &how, sizeof(how));
	struct stat theirs;
	struct stat ours;
	if (directory < 0 || fstat(directory, &theirs) ||
	    (stat("/tmp", &ours) == 0 && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino))
		return -1;
	return fd_take(&directory);
}

void jit_map_place_init(struct jit_map_place *place, int32_t pid, int32_t tid, uint64_t forked_wall_ns)
{
	*place = (struct jit_map_place){ .pid = pid,
					 .inner_pid = pid,
					 .directory = open_private_tmp(tid),
					 .uid = geteuid(),
					 .started_wall_ns = forked_wall_ns ? forked_wall_ns : read_start_time(pid) };
	read_status(place);
}

void jit_map_place_release(struct jit_map_place *place)
{
	fd_closep(&place->directory);
}

static bool is_by_process(struct jit_map_place *place, const struct stat *status)
{
	if (status->st_uid != 0 && status->st_uid != place->uid)
		read_status(place); /* it may have changed its user since */
	return status->st_uid == 0 || status->st_uid == place->uid;
}

static int open_in(struct jit_map_place *place, int directory, int32_t pid)
{
	char path[PATH_SIZE];
	snprintf(path, sizeof(path), "%sperf-%d.map", directory < 0 ? "/tmp/" : "", pid);
	CLEANUP(fd_closep) int location = openat(directory, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	if (location < 0 || fstat(location, &status))
		return -1;
	/* A link, hard or symbolic, could lead to a file that the process may not read. */
	if (!S_ISREG(status.st_mode) || status.st_nlink > 1 || !place->started_wall_ns ||
	    file_version_of(&status).modified_ns + FILE_TIME_LAG_NS < place->started_wall_ns ||
	    !is_by_process(place, &status)) {
		errno = ENOENT;
		return -1;
	}
	return open(proc_fd_path(location).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int jit_map_open(struct jit_map_place *place)
{
	int fd = open_in(place, place->directory, place->inner_pid);
	/* An agent outside a container writes the map under the pid that it knows. */
	if (fd < 0 && errno == ENOENT && (place->directory >= 0 || place->inner_pid != place->pid))
		return open_in(place, -1, place->pid);
	return fd;
}
