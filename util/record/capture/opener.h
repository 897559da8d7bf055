/* opener: from a mapping in a live process to a descriptor that is proved to be of the file behind it. */
#pragma once

#include "../system.h"
#include "base/file.h"
#include "ident/mapping.h"

/* One mapping, as the recorder learnt of it. */
struct sighting {
	struct mmap_record mmap;
	int32_t parent_pid; /* likely to share its root and to outlive it; 0 if unknown */
	struct inode_id inode;
	struct build_id id; /* what the kernel read from the file, if anything */
	uint64_t wall_ns; /* when it was mapped; 0 if unknown */
};

/* What changes when a file does. It has no padding, so its bytes can be a key. */
struct file_version {
	uint64_t device, inode, size, modified_ns, changed_ns;
	uint32_t links, mode;
};

struct file_version file_version_of(const struct stat *status);
bool file_version_equal(const struct file_version *a, const struct file_version *b);
bool path_is_of(const char *path, const struct file_version *version);

struct opened_file {
	int fd;
	struct file_version version;
	bool is_elf; /* a program or shared object */
	struct build_id id;
};

void opened_file_release(struct opened_file *file);

/*
 * Returns 0 or an errno: ESTALE when the file was overwritten since it was mapped, ENODEV when what was mapped is no
 * regular file.
 */
int sighting_open(const struct sighting *sighting, struct opened_file *ret);

/* Is the mapped file still this version? Opens nothing. False also when that cannot be told. */
bool sighting_is_of(const struct sighting *sighting, const struct file_version *version);

/* Does the open file still have the bytes that it had at `version`? `id` is the one that it had then. */
bool file_is_unchanged(int fd, const struct file_version *version, const struct build_id *id);

/* The root directory of a process, or -1. */
int process_open_root(int32_t pid);

/* Reads a process's memory, all of it or nothing. */
bool process_read(int32_t pid, uint64_t address, void *bytes, size_t size);
