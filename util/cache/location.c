#include "inventory.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A step at a time, since kernels before 5.6 have no openat2. */
int location_open(int root, const char *location, int flags)
{
	CLEANUP(freep) char *copy = xstrdup(location);
	CLEANUP(fd_closep) int parent = -1;
	char *rest = copy;
	for (char *name = strsep(&rest, "/");; name = strsep(&rest, "/")) {
		int fd = openat(parent < 0 ? root : parent, name[0] ? name : ".",
				(rest ? O_PATH | O_DIRECTORY : flags) | O_NOFOLLOW | O_CLOEXEC);
		if (fd < 0 || !rest)
			return fd;
		fd_closep(&parent);
		parent = fd;
	}
}

int location_open_file(int root, const char *location)
{
	CLEANUP(fd_closep) int place = location_open(root, location, O_PATH);
	struct stat status;
	if (place < 0 || fstat(place, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = ENOENT;
		return -1;
	}
	bool ours = geteuid() == 0 || geteuid() == status.st_uid;
	int fd = ours ? location_open(root, location, O_RDONLY | O_NONBLOCK | O_NOATIME) : -1;
	return fd >= 0 ? fd : location_open(root, location, O_RDONLY | O_NONBLOCK);
}

DIR *directory_open(int root, const char *location)
{
	int fd = location_open(root, location, O_RDONLY | O_DIRECTORY);
	DIR *directory = fd < 0 ? nullptr : fdopendir(fd);
	if (!directory)
		fd_closep(&fd);
	return directory;
}

struct dirent *directory_next(DIR *directory)
{
	struct dirent *item;
	do
		item = directory ? readdir(directory) : nullptr;
	while (item && (text_equal(item->d_name, ".") || text_equal(item->d_name, "..")));
	struct stat status;
	if (item && item->d_type == DT_UNKNOWN &&
	    !fstatat(dirfd(directory), item->d_name, &status, AT_SYMLINK_NOFOLLOW))
		item->d_type = IFTODT(status.st_mode);
	return item;
}

void directory_closep(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}

struct error *cache_open_root(const char *directory, int *root_ret)
{
	*root_ret = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return *root_ret < 0 && errno != ENOENT ? error_errno(errno, "cannot open the cache '%s'", directory) : nullptr;
}

const char *location_origin(const char *location, struct arena *arena)
{
	size_t slash = location[0] != '[';
	size_t length = (size_t)(path_base(location) - location);
	length -= length > 0;
	char *path = arena_alloc(arena, slash + length + 1);
	path[0] = '/';
	memcpy(path + slash, location, length);
	path[slash + length] = '\0';
	return path;
}
