/*
 * tar_reader: the files in an untrusted tar archive, plain or compressed. It only reads: names are just text, and
 * symbolic links, directories and devices are passed over. Errors do not name the archive.
 */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/* What may still come out of an archive and those nested in it. It keeps a decompression bomb short. */
struct tar_allowance {
	uint64_t bytes, members;
};

struct tar_allowance tar_allowance_for(uint64_t archive_size);

/* Valid until the next member is read. */
struct tar_member {
	const char *name; /* Null at the end of the archive */
	const char *same_as; /* for a hard link: the earlier member that has its content */
	uint64_t size;
	mode_t mode;
	struct timespec modified;
	const char *head; /* its first bytes, by which to tell what it is */
	size_t head_size;
};

/* Do its first bytes say that it is a tar file or compressed? */
bool fd_is_archive(int fd);

struct tar_reader;

/* Reads from the descriptor's position. Borrows `fd` and `allowance`. */
[[nodiscard]] struct error *tar_reader_open(int fd, struct tar_allowance *allowance, struct tar_reader **ret);
void tar_reader_free(struct tar_reader *reader);
DEFINE_FREEP(tar_reader);

/* Checksums cover many members, so content can be trusted only once the end has been reached. */
[[nodiscard]] struct error *tar_reader_next(struct tar_reader *reader, struct tar_member *ret);

/* Writes the current member to a new private file, unless that would fill the disk. */
[[nodiscard]] struct error *tar_reader_save(struct tar_reader *reader, const char *path);
