#include "opener.h"

#include "base/clock.h"
#include "base/text.h"
#include "cache/inode.h"
#include "ident/elf_file.h"
#include "ident/fingerprint.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PROC_PATH_SIZE = 80, MAX_DESCRIPTORS_SEARCHED = 1024 };

static uint64_t to_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

struct file_version file_version_of(const struct stat *status)
{
	return (struct file_version){ .device = status->st_dev,
				      .inode = status->st_ino,
				      .size = (uint64_t)status->st_size,
				      .modified_ns = to_ns(status->st_mtim),
				      .changed_ns = to_ns(status->st_ctim),
				      .links = (uint32_t)status->st_nlink,
				      .mode = status->st_mode };
}

bool file_version_equal(const struct file_version *a, const struct file_version *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

void opened_file_release(struct opened_file *file)
{
	fd_closep(&file->fd);
}

int process_open_root(int32_t pid)
{
	char path[PROC_PATH_SIZE];
	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool process_read(int32_t pid, uint64_t address, void *bytes, size_t size)
{
	struct iovec local = { bytes, size };
	struct iovec remote = { (void *)(uintptr_t)address, size }; // NOLINT(performance-no-int-to-ptr)
	return process_vm_readv(pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static void format_mapping_link(const struct mmap_record *mmap, char path[PROC_PATH_SIZE])
{
	snprintf(path, PROC_PATH_SIZE, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mmap->tid, mmap->start,
		 mmap->start + mmap->size);
}

bool path_is_of(const char *path, const struct file_version *version)
{
	struct stat status;
	if (stat(path, &status))
		return false;
	struct file_version now = file_version_of(&status);
	return file_version_equal(&now, version);
}

bool sighting_is_of(const struct sighting *sighting, const struct file_version *version)
{
	char link[PROC_PATH_SIZE];
	if (sighting->inode.inode && path_is_of(sighting->mmap.name, version))
		return true;
	format_mapping_link(&sighting->mmap, link);
	return path_is_of(link, version);
}

bool file_is_unchanged(int fd, const struct file_version *version, const struct build_id *id)
{
	struct stat status;
	if (fstat(fd, &status))
		return false;
	struct file_version now = file_version_of(&status);
	if (now.size != version->size || now.modified_ns != version->modified_ns)
		return false;
	if (now.changed_ns == version->changed_ns)
		return true;
	/* Only the ctime moved: `cp -p` over it does that, but so do rm, ln, mv and chmod. */
	struct build_id id_now;
	CLEANUP(error_freep) struct error *err = elf_read_build_id(fd, &id_now);
	return !err && build_id_equal(id, &id_now) &&
	       (id->size || now.links != version->links || now.mode != version->mode);
}

static bool was_written_since(const struct sighting *sighting, const struct file_version *version, bool by_name)
{
	uint64_t mapped_ns = sighting->wall_ns, now_ns = clock_now(CLOCK_REALTIME);
	if (!mapped_ns || version->changed_ns <= mapped_ns)
		return false;
	/* A time in the future comes from another machine's clock, and says nothing. */
	if (version->modified_ns > mapped_ns && version->modified_ns <= now_ns)
		return true;
	/* Neither renamed nor linked, and with no id to check: this is all that `cp -p` leaves to see. */
	return by_name && version->links == 1 && !sighting->id.size && version->changed_ns <= now_ns;
}

/* `is_mapped_there` tells that the kernel gave us the file as the one at the mapping's addresses. */
static int examine(const struct sighting *sighting, bool is_mapped_there, bool by_name, struct opened_file *file)
{
	bool inode_known = sighting->inode.inode != 0;
	if (inode_known ? !inode_is_file(&sighting->inode, file->fd) : !sighting->id.size && !is_mapped_there)
		return ENOENT;
	CLEANUP(elf_file_release) struct elf_file elf = {};
	CLEANUP(error_freep) struct error *err = elf_file_init(&elf, file->fd);
	if (err && err->kind == ERROR_SYSTEM)
		return err->number;
	/* A core dump or an object file that a debugger or linker has mapped is data like any other. */
	file->is_elf = !err && (elf.header.e_type == ET_EXEC || elf.header.e_type == ET_DYN);
	file->id = file->is_elf ? elf_file_build_id(&elf) : (struct build_id){};
	if (sighting->id.size && !build_id_matches(&sighting->id, &file->id))
		return inode_known ? ESTALE : ENOENT;
	bool may_be_binary = file->is_elf || (!file->version.size && (sighting->mmap.prot & PROT_EXEC));
	return may_be_binary && was_written_since(sighting, &file->version, by_name) ? ESTALE : 0;
}

static int try_path(const struct sighting *sighting, int root, const char *path, bool is_mapped_there,
		    struct opened_file *ret)
{
	struct stat status;
	CLEANUP(error_freep) struct error *err = file_open_regular(root, path, &ret->fd, &status);
	if (err && err->kind == ERROR_SYSTEM)
		return err->number;
	if (err)
		return is_mapped_there || starts_with(path, "/dev/") ? ENODEV : ENOENT;
	ret->version = file_version_of(&status);
	int failure = examine(sighting, is_mapped_there, path == sighting->mmap.name, ret);
	if (failure)
		opened_file_release(ret);
	return failure;
}

static int by_mapping(const struct sighting *sighting, struct opened_file *ret)
{
	char link[PROC_PATH_SIZE];
	format_mapping_link(&sighting->mmap, link);
	int failure = try_path(sighting, -1, link, true, ret);
	return failure == EPERM ? ENOENT : failure; /* this route is root's alone, which is no news */
}

static int by_executable(const struct sighting *sighting, struct opened_file *ret)
{
	char link[PROC_PATH_SIZE];
	snprintf(link, sizeof(link), "/proc/%d/exe", sighting->mmap.tid);
	return try_path(sighting, -1, link, false, ret);
}

static int in_root_of(int32_t pid, const struct sighting *sighting, struct opened_file *ret)
{
	CLEANUP(fd_closep) int root = process_open_root(pid);
	return root < 0 ? errno : try_path(sighting, root, sighting->mmap.name, false, ret);
}

static int by_own_root(const struct sighting *sighting, struct opened_file *ret)
{
	return in_root_of(sighting->mmap.tid, sighting, ret);
}

static int by_plain_path(const struct sighting *sighting, struct opened_file *ret)
{
	return try_path(sighting, -1, sighting->mmap.name, false, ret);
}

static int by_parents_root(const struct sighting *sighting, struct opened_file *ret)
{
	return sighting->parent_pid > 0 ? in_root_of(sighting->parent_pid, sighting, ret) : ENOENT;
}

/* A memfd or a deleted library is often still among a process's descriptors. */
static int among_descriptors_of(int32_t pid, const struct sighting *sighting, struct opened_file *ret)
{
	char path[PROC_PATH_SIZE];
	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	DIR *directory = ends_with(sighting->mmap.name, " (deleted)") ? opendir(path) : nullptr;
	if (!directory)
		return ENOENT;
	int failure = ENOENT;
	const struct dirent *entry;
	for (int i = 0; failure && i < MAX_DESCRIPTORS_SEARCHED && (entry = readdir(directory)); i++) {
		struct stat status;
		if (fstatat(dirfd(directory), entry->d_name, &status, 0) || status.st_ino != sighting->inode.inode)
			continue;
		snprintf(path, sizeof(path), "/proc/%d/fd/%.16s", pid, entry->d_name);
		failure = try_path(sighting, -1, path, false, ret);
	}
	closedir(directory);
	return failure;
}

static int by_own_descriptors(const struct sighting *sighting, struct opened_file *ret)
{
	return among_descriptors_of(sighting->mmap.tid, sighting, ret);
}

static int by_parents_descriptors(const struct sighting *sighting, struct opened_file *ret)
{
	return among_descriptors_of(sighting->parent_pid, sighting, ret);
}

int sighting_open(const struct sighting *sighting, struct opened_file *ret)
{
	static int (*const routes[])(const struct sighting *, struct opened_file *) = {
		by_mapping,	    by_executable,	    by_own_root, by_plain_path, by_parents_root,
		by_own_descriptors, by_parents_descriptors,
	};
	*ret = (struct opened_file){ .fd = -1 };
	int most_telling = ENOENT;
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		int failure = routes[i](sighting, ret);
		if (!failure || failure == ESTALE || failure == ENODEV || failure == EMFILE)
			return failure;
		if (failure != ENOENT && failure != ESRCH)
			most_telling = failure;
	}
	return most_telling;
}
