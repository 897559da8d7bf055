#include "base/atomic_file.h"

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

/* A file called `name` in the directory that holds `path`. */
static char *sibling_path(const char *path, const char *name)
{
	return xasprintf("%.*s%s", (int)(path_base(path) - path), path, name);
}

static char *temporary_sibling(const char *path)
{
	uint64_t random;
	if (getrandom(&random, sizeof(random), 0) < 0)
		random = (uint64_t)gettid();
	char name[32];
	snprintf(name, sizeof(name), ".idperf-%016" PRIx64, random);
	return sibling_path(path, name);
}

struct error *atomic_file_create(struct atomic_file *file, const char *path, mode_t mode)
{
	CLEANUP(freep) char *directory = sibling_path(path, ".");
	CLEANUP(freep) char *temporary_path = nullptr;
	int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (fd < 0 && errno == EOPNOTSUPP) {
		temporary_path = temporary_sibling(path);
		fd = open(temporary_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	}
	if (fd < 0)
		return error_errno(errno, "cannot create '%s'", path);
	*file = (struct atomic_file){ fd, xstrdup(path), TAKE(temporary_path) };
	return nullptr;
}

struct error *atomic_file_commit(struct atomic_file *file)
{
	if (!file->temporary_path) {
		struct fd_path link = proc_fd_path(file->fd);
		if (linkat(AT_FDCWD, link.text, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW) == 0)
			return nullptr;
		/* Only rename replaces a file, and it needs a name to start from. */
		file->temporary_path = temporary_sibling(file->path);
		if (errno != EEXIST || linkat(AT_FDCWD, link.text, AT_FDCWD, file->temporary_path, AT_SYMLINK_FOLLOW))
			return error_errno(errno, "cannot create '%s'", file->path);
	}
	if (rename(file->temporary_path, file->path))
		return error_errno(errno, "cannot create '%s'", file->path);
	free(TAKE(file->temporary_path));
	return nullptr;
}

void atomic_file_release(struct atomic_file *file)
{
	if (file->temporary_path)
		unlink(file->temporary_path);
	fd_closep(&file->fd);
	free(TAKE(file->temporary_path));
	free(TAKE(file->path));
}

struct error *file_keep_as_old(const char *path)
{
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size)
		return nullptr;
	CLEANUP(freep) char *old_path = xasprintf("%s.old", path);
	return rename(path, old_path) ? error_errno(errno, "cannot rename '%s' to '%s'", path, old_path) : nullptr;
}
