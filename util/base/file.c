#include "base/file.h"

#include "base/alloc.h"
#include "base/proc.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void fd_closep(int *fd)
{
	int saved_errno = errno;
	if (*fd >= 0)
		close(fd_take(fd));
	errno = saved_errno;
}

bool fd_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
		if (written < 0)
			return false;
		done += (size_t)written;
	}
	return true;
}

ssize_t fd_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
	size_t done = 0;
	while (done < size) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done)));
		if (got < 0)
			return -1;
		if (got == 0)
			break;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

struct error *fd_read_all(int fd, const char *name, struct outbuf *ret)
{
	for (;;) {
		char *end = outbuf_reserve(ret, 4096);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, end, ret->capacity - ret->size - 1));
		if (got <= 0)
			return got ? error_errno(errno, "cannot read '%s'", name) : nullptr;
		ret->size += (size_t)got;
	}
}

struct error *file_read_all(const char *path, struct outbuf *ret)
{
	CLEANUP(fd_closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? error_errno(errno, "cannot open '%s'", path) : fd_read_all(fd, path, ret);
}

char *file_read_text(const char *path)
{
	CLEANUP(outbuf_release) struct outbuf contents = {};
	CLEANUP(error_freep) struct error *err = file_read_all(path, &contents);
	if (err)
		return nullptr;
	while (contents.size && isspace((unsigned char)contents.data[contents.size - 1]))
		contents.size--;
	return xstrdup(outbuf_text(&contents));
}

static int open_location(int root, const char *path)
{
	if (root < 0)
		return open(path, O_PATH | O_CLOEXEC);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

struct error *file_open_regular(int root, const char *path, int *fd_ret, struct stat *stat_ret)
{
	CLEANUP(fd_closep) int location = open_location(root, path);
	struct stat status;
	if (location < 0 || fstat(location, &status))
		return error_errno(errno, "cannot open '%s'", path);
	if (!S_ISREG(status.st_mode))
		return error_new(ERROR_UNSUPPORTED, "cannot open '%s': not a regular file", path);

	/* O_NONBLOCK: a lease on the file must not hold us up either. */
	int fd = open(proc_fd_path(location).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return error_errno(errno, errno == ENOENT ? "cannot open '%s' without /proc" : "cannot open '%s'",
				   path);
	*fd_ret = fd;
	if (stat_ret)
		*stat_ret = status;
	return nullptr;
}

int fd_from_memory(const char *label, const void *bytes, size_t size)
{
	CLEANUP(fd_closep) int fd = memfd_create(label, MFD_CLOEXEC);
	return fd >= 0 && fd_write_all(fd, bytes, size) ? fd_take(&fd) : -1;
}

const char *temporary_directory(void)
{
	const char *directory = getenv("TMPDIR");
	return directory && *directory ? directory : P_tmpdir;
}

struct error *make_directories(const char *path, mode_t mode)
{
	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return nullptr;
	CLEANUP(freep) char *prefix = xasprintf("%s/", path);
	for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (mkdir(prefix, mode) && errno != EEXIST)
			return error_errno(errno, "cannot create directory '%s'", prefix);
		*slash = '/';
	}
	return nullptr;
}

struct error *mapped_file_init(struct mapped_file *file, int fd, const char *name)
{
	*file = (struct mapped_file){};
	struct stat status;
	if (fstat(fd, &status))
		return error_errno(errno, "cannot read '%s'", name);
	if (!status.st_size)
		return nullptr;
	void *bytes = mmap(nullptr, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return error_errno(errno, "cannot map '%s'", name);
	*file = (struct mapped_file){ bytes, (size_t)status.st_size };
	return nullptr;
}

void mapped_file_release(struct mapped_file *file)
{
	if (file->bytes)
		munmap((void *)file->bytes, file->size);
	*file = (struct mapped_file){};
}
