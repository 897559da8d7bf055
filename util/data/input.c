#include "input.h"

#include "base/signals.h"
#include "file_header.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { SPOOL_CHUNK_SIZE = 256 << 10 };

static const char directory_header_name[] = "data";

void input_release(struct input *input)
{
	VEC_FOR_EACH (file, &input->files) {
		fd_closep(&file->fd);
		free(file->name);
	}
	VEC_RELEASE(&input->files);
	free(TAKE(input->name));
}

struct stream input_stream(const struct input *input, size_t index, struct block_pool *pool,
			   const struct decoder *decoder)
{
	const struct input_file *file = &input->files.items[index];
	const struct recording *recording = decoder->recording;
	struct source source = recording->seekable ?
				       source_of_file(pool, file->fd, file->first, file->limit, recording->swapped) :
				       source_of_pipe(pool, file->fd, file->first);
	return stream_over(source, decoder, file->name);
}

static struct error *describe(int fd, const char *name, struct statx *ret)
{
	if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, ret))
		return error_errno(errno, "cannot read '%s'", name);
	return nullptr;
}

static bool stdin_is_pipe(void)
{
	struct stat status;
	return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

/* Adds the member of a directory; `absent_ret` tells that there is none of that name. */
static struct error *add_member(struct input *input, const char *member, bool *absent_ret)
{
	CLEANUP(freep) char *path = xasprintf("%s/%s", input->name, member);
	int fd;
	struct stat status;
	struct error *err = file_open_regular(-1, path, &fd, &status);
	*absent_ret = err && err->kind == ERROR_SYSTEM && err->number == ENOENT;
	if (!err)
		VEC_PUSH(&input->files, (struct input_file){ fd, TAKE(path), 0, (uint64_t)status.st_size });
	return err;
}

static struct error *open_directory(struct input *input, struct recording *recording)
{
	bool absent;
	struct error *err = add_member(input, directory_header_name, &absent);
	if (absent) {
		error_free(err);
		return error_new(ERROR_UNSUPPORTED, "cannot read '%s': it is a directory without a recording in it",
				 input->name);
	}
	while (!err) {
		CLEANUP(freep) char *member = xasprintf("%s.%zu", directory_header_name, input->files.count - 1);
		err = add_member(input, member, &absent);
	}
	if (!absent)
		return err;
	error_free(err);
	recording->directory_mode = input->files.count > 1;
	return describe(input->files.items[0].fd, input->name, &recording->status);
}

static struct error *open_files(struct input *input, const struct reader_options *options, struct recording *recording)
{
	const char *path = options->path ?: stdin_is_pipe() ? "-" : "perf.data";
	bool is_stdin = text_equal(path, "-");
	input->name = xstrdup(path);
	recording->name = options->name ?: input->name;
	CLEANUP(fd_closep)
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0 && errno == ENOENT && !options->path)
		return error_new(ERROR_NOT_FOUND, "cannot open '%s': there is no such file; try 'idperf record' first",
				 path);
	if (fd < 0 && errno == EACCES)
		return error_new(ERROR_SYSTEM,
				 "cannot open '%s': permission denied; if root recorded it, use sudo here too, or "
				 "record with 'sudo idperf record --owner'",
				 path);
	if (fd < 0)
		return error_errno(errno, "cannot open '%s'", path);
	if (isatty(fd))
		return error_new(ERROR_UNSUPPORTED, "cannot read '%s': it is a terminal; name a recording with -i",
				 path);

	struct statx *status = &recording->status;
	TRY(describe(fd, path, status));
	if (!is_stdin && !options->force && status->stx_uid && status->stx_uid != geteuid())
		return error_new(ERROR_UNSUPPORTED,
				 "cannot read '%s': it belongs to neither you nor root (use -f to read it anyway)",
				 path);
	if (S_ISDIR(status->stx_mode))
		return open_directory(input, recording);
	VEC_PUSH(&input->files, (struct input_file){ fd_take(&fd), xstrdup(path), 0, status->stx_size });
	return nullptr;
}

/* Replaces a pipe by a nameless file that holds `start`, which was read already, and all the rest. */
static struct error *spool(struct input_file *file, const void *start, size_t start_size)
{
	const char *directory = temporary_directory();
	CLEANUP(freep) char *path = xasprintf("%s/idperf-XXXXXX", directory);
	CLEANUP(fd_closep) int copy = mkostemp(path, O_CLOEXEC);
	if (copy < 0 || unlink(path) || !fd_write_all(copy, start, start_size))
		return error_errno(errno, "cannot keep a copy in '%s' (set TMPDIR)", directory);
	CLEANUP(freep) uint8_t *chunk = xmalloc(SPOOL_CHUNK_SIZE);
	file->limit = start_size;
	for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(file->fd, chunk, SPOOL_CHUNK_SIZE)));) {
		if (got < 0)
			return error_errno(errno, "the system could not read it");
		if (!fd_write_all(copy, chunk, (size_t)got))
			return error_errno(errno, "cannot keep a copy in '%s' (set TMPDIR)", directory);
		file->limit += (uint64_t)got;
	}
	signals_stop_sparing();
	fd_closep(&file->fd);
	file->fd = fd_take(&copy);
	return nullptr;
}

/* Only pipe mode can be read as it comes. */
static struct error *start_pipe(struct input *input, bool always_spool, struct recording *recording)
{
	struct input_file *file = &input->files.items[0];
	struct pipe_header header;
	size_t size = 0;
	for (ssize_t got = 1; got && size < sizeof(header); size += (size_t)got) {
		got = TEMP_FAILURE_RETRY(read(file->fd, (uint8_t *)&header + size, sizeof(header) - size));
		if (got < 0)
			return error_errno(errno, "the system could not read it");
	}
	TRY(file_header_identify(&header, size, recording));
	if (recording->pipe_mode)
		signals_spare_one_interrupt();
	file->first = recording->data_offset;
	recording->seekable = always_spool || !recording->pipe_mode;
	return recording->seekable ? spool(file, &header, size) : nullptr;
}

static struct error *read_header(struct input *input, struct decoder *decoder)
{
	struct input_file *file = &input->files.items[0];
	struct recording *recording = decoder->recording;
	struct stat status;
	if (fstat(file->fd, &status))
		return error_errno(errno, "the system could not read it");
	uint64_t size = (uint64_t)status.st_size;
	TRY(file_header_read(file->fd, size, decoder));
	input->killed = !recording->pipe_mode && !recording->data_size;
	file->first = MIN(recording->data_offset, size);
	file->limit = file->first + MIN(recording->data_size ?: UINT64_MAX, size - file->first);
	return nullptr;
}

struct error *input_open(struct input *input, const struct reader_options *options, struct decoder *decoder)
{
	struct recording *recording = decoder->recording;
	TRY(open_files(input, options, recording));
	recording->seekable = S_ISREG(recording->status.stx_mode);
	struct error *err = recording->seekable ? nullptr : start_pipe(input, options->spool, recording);
	if (!err && recording->seekable)
		err = read_header(input, decoder);
	return error_wrap(err, "cannot read '%s'", input->name);
}

struct error *input_reopen(struct input *input, const struct input *earlier, const struct recording *earlier_recording,
			   struct decoder *decoder)
{
	struct recording *recording = decoder->recording;
	recording->name = input->name = xstrdup(earlier->name);
	recording->status = earlier_recording->status;
	recording->directory_mode = earlier_recording->directory_mode;
	recording->seekable = true;
	VEC_FOR_EACH (file, &earlier->files) {
		int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
		if (fd < 0)
			return error_errno(errno, "cannot open '%s'", file->name);
		VEC_PUSH(&input->files, (struct input_file){ fd, xstrdup(file->name), file->first, file->limit });
	}
	return error_wrap(read_header(input, decoder), "cannot read '%s'", input->name);
}

bool path_is_recording(const char *path)
{
	struct stat status;
	bool is_directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	CLEANUP(freep) char *file = is_directory ? xasprintf("%s/%s", path, directory_header_name) : xstrdup(path);
	CLEANUP(fd_closep) int fd = -1;
	CLEANUP(error_freep) struct error *err = file_open_regular(-1, file, &fd, nullptr);
	uint64_t magic;
	return !err && fd_read_at(fd, &magic, sizeof(magic), 0) == sizeof(magic) &&
	       (magic == FILE_MAGIC || magic == __builtin_bswap64(FILE_MAGIC));
}
