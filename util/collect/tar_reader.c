#include "tar_reader.h"

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "libarchive.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/statvfs.h>
#include <tar.h>
#include <unistd.h>

enum {
	BLOCK_SIZE = 256 << 10,
	TAR_HEADER_SIZE = 512,
	TAR_MAGIC_OFFSET = 257,
	MAX_MEMBERS = 200000,
	/* Binaries shrink to a quarter, and recordings with copied stacks to a few hundredths. */
	MAX_EXPANSION = 2000,
	ALWAYS_ALLOWED_SIZE = 512 << 20,
	DISK_RESERVE = 16 << 20,
};

struct tar_reader {
	struct libarchive library;
	struct archive *archive;
	struct tar_allowance *allowance;
	uint64_t charged; /* bytes taken from the allowance */
	struct tar_member member;
	struct progress progress;
	char block[BLOCK_SIZE];
};

struct tar_allowance tar_allowance_for(uint64_t archive_size)
{
	return (struct tar_allowance){ ALWAYS_ALLOWED_SIZE + archive_size * MAX_EXPANSION, MAX_MEMBERS };
}

bool fd_is_archive(int fd)
{
	static const char *const compressed[] = { "BZh", "\x1f\x8b", "\3757zXZ", "\x28\xb5\x2f\xfd" };
	char head[TAR_HEADER_SIZE + 1] = {};
	if (fd_read_at(fd, head, TAR_HEADER_SIZE, 0) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(compressed); i++)
		if (starts_with(head, compressed[i]))
			return true;
	return starts_with(head + TAR_MAGIC_OFFSET, TMAGIC);
}

static struct error *library_error(const struct tar_reader *reader)
{
	return error_new(ERROR_CORRUPT, "damaged, or not a tar archive (%s)",
			 libarchive_complaint(&reader->library, reader->archive));
}

struct error *tar_reader_open(int fd, struct tar_allowance *allowance, struct tar_reader **ret)
{
	struct libarchive library;
	struct stat status;
	TRY(libarchive_load(&library));
	if (fstat(fd, &status))
		return error_errno(errno, "cannot read it");
	CLEANUP(tar_reader_freep) struct tar_reader *reader = xcalloc(1, sizeof(*reader));
	reader->library = library;
	reader->archive = library.archive_read_new();
	reader->allowance = allowance;
	progress_init(&reader->progress, "Unpacking", (uint64_t)status.st_size);
	library.archive_read_support_format_tar(reader->archive);
	library.archive_read_support_filter_bzip2(reader->archive);
	library.archive_read_support_filter_gzip(reader->archive);
	library.archive_read_support_filter_xz(reader->archive);
	library.archive_read_support_filter_zstd(reader->archive);
	if (library.archive_read_open_fd(reader->archive, fd, BLOCK_SIZE))
		return library_error(reader);
	*ret = TAKE(reader);
	return nullptr;
}

void tar_reader_free(struct tar_reader *reader)
{
	if (!reader)
		return;
	reader->library.archive_read_free(reader->archive);
	progress_release(&reader->progress);
	free(reader);
}

static struct error *read_block(struct tar_reader *reader, size_t *size_ret)
{
	la_ssize_t size = reader->library.archive_read_data(reader->archive, reader->block, sizeof(reader->block));
	if (size < 0)
		return library_error(reader);
	*size_ret = (size_t)size;
	progress_update(&reader->progress, (uint64_t)reader->library.archive_filter_bytes(reader->archive, -1));
	return nullptr;
}

/* A header tells the size, so a bomb is refused before it goes off. Headers and sparse holes count too. */
static struct error *charge_member(struct tar_reader *reader, uint64_t size)
{
	struct tar_allowance *allowance = reader->allowance;
	uint64_t position = (uint64_t)reader->library.archive_filter_bytes(reader->archive, 0);
	uint64_t headers = position - MIN(position, reader->charged);
	if (!allowance->members--)
		return error_new(ERROR_LIMIT, "it has more than %d members", MAX_MEMBERS);
	if (size > allowance->bytes || headers > allowance->bytes - size)
		return error_new(ERROR_LIMIT, "it expands past the limit of %d times its size plus %s", MAX_EXPANSION,
				 format_size(ALWAYS_ALLOWED_SIZE).text);
	allowance->bytes -= headers + size;
	reader->charged += headers + size;
	return nullptr;
}

struct error *tar_reader_next(struct tar_reader *reader, struct tar_member *ret)
{
	const struct libarchive *library = &reader->library;
	struct tar_member *member = &reader->member;
	for (;;) {
		struct archive_entry *entry;
		int result = library->archive_read_next_header(reader->archive, &entry);
		if (result == ARCHIVE_EOF) {
			*ret = (struct tar_member){};
			return nullptr;
		}
		/* A warning is about a name that the locale cannot spell; its bytes are all that we need. */
		if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
			return library_error(reader);
		*member = (struct tar_member){
			.name = library->archive_entry_pathname(entry),
			.same_as = library->archive_entry_hardlink(entry),
			.size = (uint64_t)library->archive_entry_size(entry),
			.mode = library->archive_entry_perm(entry) & ACCESSPERMS,
			.modified = { library->archive_entry_mtime(entry), library->archive_entry_mtime_nsec(entry) },
			.head = reader->block,
		};
		TRY(charge_member(reader, member->size));
		if (!member->name || strlen(member->name) >= PATH_MAX)
			return error_new(ERROR_LIMIT, "a member has no name, or one of over %d bytes", PATH_MAX);
		if (member->same_as || library->archive_entry_filetype(entry) == AE_IFREG)
			break;
	}
	TRY(read_block(reader, &member->head_size));
	*ret = *member;
	return nullptr;
}

struct error *tar_reader_save(struct tar_reader *reader, const char *path)
{
	const struct tar_member *member = &reader->member;
	CLEANUP(fd_closep) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	struct statvfs disk;
	if (fd < 0 || fstatvfs(fd, &disk))
		return error_errno(errno, "cannot create '%s'", path);
	if (disk.f_blocks && member->size + DISK_RESERVE > disk.f_bavail * disk.f_frsize)
		return error_errno(ENOSPC, "cannot write the %s of '%s' to '%s'", format_size(member->size).text,
				   member->name, path);
	for (size_t size = member->head_size; size;) {
		if (!fd_write_all(fd, reader->block, size))
			return error_errno(errno, "cannot write '%s'", path);
		TRY(read_block(reader, &size));
	}
	if (futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_NOW }, member->modified }))
		return error_errno(errno, "cannot set the time of '%s'", path);
	return nullptr;
}
