#include "jit_map.h"

#include "base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PATH_SIZE = 64, START_TIME_FIELD = 22, FIRST_FIELD_AFTER_NAME = 3 };

/* File times lag behind the clock by up to a tick. */
#define FILE_TIME_LAG_NS (NS_PER_SECOND / 100)

static bool last_number_of_line(const char *status, const char *heading, long *ret)
{
	const char *line = status ? strstr(status, heading) : NULL;
	if (!line)
		return false;
	const char *number = strchrnul(line + 1, '\n');
	while (number > line && number[-1] != '\t')
		number--;
	*ret = strtol(number, NULL, 10);
	return true;
}

static void read_status(struct jit_map_place *place)
{
	CLEANUP(freep) char *status = system_read("/proc/%d/status", place->pid);
	long number;
	if (last_number_of_line(status, "\nNStgid:", &number))
		place->inner_pid = (int32_t)number;
	if (last_number_of_line(status, "\nUid:", &number)) /* the last is the one that files get */
		place->uid = (uid_t)number;
}

static uint64_t read_start_time(int32_t pid)
{
	CLEANUP(freep) char *text = system_read("/proc/%d/stat", pid);
	const char *space = text ? strrchr(text, ')') : NULL;
	for (int field = FIRST_FIELD_AFTER_NAME; space && field <= START_TIME_FIELD; field++)
		space = strchr(space + 1, ' ');
	if (!space)
		return 0;
	uint64_t since_boot_ns = strtoull(space, NULL, 10) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
	return clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME) + since_boot_ns;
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
	snprintf(path, sizeof(path), "/proc/self/fd/%d", location);
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int jit_map_open(struct jit_map_place *place)
{
	int fd = open_in(place, place->directory, place->inner_pid);
	/* An agent outside a container writes the map under the pid that it knows. */
	if (fd < 0 && errno == ENOENT && (place->directory >= 0 || place->inner_pid != place->pid))
		return open_in(place, -1, place->pid);
	return fd;
}
