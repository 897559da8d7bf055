#include "sink.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
	BUFFER_SIZE = 256 << 10,
	DIRECT_WRITE_SIZE = 32 << 10, /* from here on, a system call costs less than a copy */
	OUTPUT_MODE = 0600,
};

static struct error *open_descriptor(struct sink *sink, const struct writer_options *options)
{
	const char *path = options->path;
	struct stat status;
	bool is_stdout = text_equal(path, "-"), exists = !is_stdout && stat(path, &status) == 0;
	if (exists && S_ISDIR(status.st_mode))
		return error_errno(EISDIR, "cannot create '%s'", path);
	/* Renaming /dev/stdout away would be no way to write to a file that it stands for. */
	sink->is_pipe = is_stdout || (exists && !S_ISREG(status.st_mode)) || starts_with(path, "/dev/fd/") ||
			starts_with(path, "/proc/self/fd/") || text_equal(path, "/dev/stdout");
	if (sink->is_pipe) {
		sink->file.fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) :
					    open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
	} else if (options->atomic) {
		return atomic_file_create(&sink->file, path, OUTPUT_MODE);
	} else {
		TRY(file_keep_as_old(path));
		/* What is left is empty or a dangling link, and its mode and target are not ours to trust. */
		unlink(path);
		sink->file.fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, OUTPUT_MODE);
	}
	return sink->file.fd < 0 ? error_errno(errno, "cannot create '%s'", path) : nullptr;
}

static bool is_input(const struct sink *sink, int directory, const char *path, int flags)
{
	const struct statx *input = sink->input;
	struct statx status;
	return input && statx(directory, path, flags, STATX_INO | STATX_TYPE, &status) == 0 &&
	       S_ISREG(status.stx_mode) && status.stx_ino == input->stx_ino &&
	       status.stx_dev_major == input->stx_dev_major && status.stx_dev_minor == input->stx_dev_minor;
}

struct error *sink_open(struct sink *sink, const struct writer_options *options)
{
	*sink = (struct sink){ .name = xstrdup(options->path),
			       .file = ATOMIC_FILE_INIT,
			       .keep_old = !options->replace,
			       .modified = options->modified,
			       .input = options->input };
	TRY(open_descriptor(sink, options));
	if (is_input(sink, sink->file.fd, "", AT_EMPTY_PATH))
		return error_new(ERROR_UNSUPPORTED, "will not write a recording over its own input");
	if (isatty(sink->file.fd))
		return error_new(ERROR_UNSUPPORTED, "will not write a recording to a terminal; name a file with -o");
	return nullptr;
}

void sink_release(struct sink *sink)
{
	atomic_file_release(&sink->file);
	outbuf_release(&sink->waiting);
	free(TAKE(sink->name));
}

static void write_out(struct sink *sink, const void *bytes, size_t size)
{
	if (!sink->failure && !fd_write_all(sink->file.fd, bytes, size))
		sink->failure = errno;
}

static void drain(struct sink *sink)
{
	write_out(sink, sink->waiting.data, sink->waiting.size);
	sink->waiting.size = 0;
}

void sink_append(struct sink *sink, const void *bytes, size_t size)
{
	sink->size += size;
	if (size >= DIRECT_WRITE_SIZE) {
		drain(sink);
		write_out(sink, bytes, size);
		return;
	}
	outbuf_write(&sink->waiting, bytes, size);
	if (sink->waiting.size >= BUFFER_SIZE)
		drain(sink);
}

void sink_overwrite(struct sink *sink, uint64_t offset, const void *bytes, size_t size)
{
	drain(sink);
	/* Tried even after a failure: a full disk still takes bytes in place of others. */
	ssize_t written = TEMP_FAILURE_RETRY(pwrite(sink->file.fd, bytes, size, (off_t)offset));
	if (written != (ssize_t)size && !sink->failure)
		sink->failure = written < 0 ? errno : ENOSPC;
}

void sink_rewind(struct sink *sink, uint64_t size)
{
	sink->waiting.size = 0;
	sink->size = size;
	sink->failure = lseek(sink->file.fd, (off_t)size, SEEK_SET) < 0 ? errno : 0;
}

struct error *sink_flush(struct sink *sink)
{
	drain(sink);
	if (sink->failure == EPIPE)
		return error_new(ERROR_FINISHED, "the reader of '%s' went away", sink->name);
	return sink->failure ? error_errno(sink->failure, "cannot write '%s'", sink->name) : nullptr;
}

static struct error *keep_earlier_file(const struct sink *sink)
{
	CLEANUP(freep) char *old_path = xasprintf("%s.old", sink->name);
	if (!is_input(sink, AT_FDCWD, old_path, AT_SYMLINK_NOFOLLOW))
		return file_keep_as_old(sink->name);
	/* PATH.old is what we are reading, so the earlier file goes one step further. */
	CLEANUP(freep) char *older_path = xasprintf("%s.old", old_path);
	if (rename(sink->name, older_path) && errno != ENOENT)
		return error_errno(errno, "cannot rename '%s' to '%s'", sink->name, older_path);
	return nullptr;
}

struct error *sink_commit(struct sink *sink)
{
	TRY(sink_flush(sink));
	if (!sink->file.path)
		return nullptr;
	if (sink->modified.tv_sec)
		futimens(sink->file.fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, sink->modified });
	if (sink->keep_old)
		TRY(keep_earlier_file(sink));
	return atomic_file_commit(&sink->file);
}
