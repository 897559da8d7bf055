#include "collect/unpack.h"

#include "base/file.h"
#include "base/log.h"
#include "cache/content.h"
#include "cache/store.h"
#include "members.h"
#include "scratch.h"
#include "tar_reader.h"

#include <errno.h>
#include <glob.h>
#include <unistd.h>

/* Returns a descriptor, or -1 for anything else than an archive. */
static int open_if_archive(const char *path, struct stat *status_ret)
{
	CLEANUP(fd_closep) int fd = -1;
	if (path && !text_equal(path, "-"))
		error_free(file_open_regular(-1, path, &fd, status_ret));
	/* A recording can have tar's mark in it by chance. */
	return fd >= 0 && fd_is_archive(fd) && !path_is_recording(path) ? fd_take(&fd) : -1;
}

bool path_is_archive(const char *path)
{
	CLEANUP(fd_closep) int fd = open_if_archive(path, nullptr);
	return fd >= 0;
}

static size_t entry_length(const struct member *member)
{
	return (size_t)(path_base(member->name) - member->name);
}

/* An entry's files stand together, its binary first. Entries that own their id go before those that share one. */
static int compare_members(const void *left, const void *right)
{
	const struct member *a = left;
	const struct member *b = right;
	int order = COMPARE(hash128_is_set(a->key.content), hash128_is_set(b->key.content));
	order = order ?: COMPARE(entry_length(a), entry_length(b));
	order = order ?: memcmp(a->name, b->name, entry_length(a));
	return order ?: COMPARE(a->role, b->role) ?: strcmp(a->name, b->name);
}

struct import {
	const char *directory;
	const struct member *binary; /* the latest that was stored */
	struct fingerprint fingerprint; /* of `binary` */
	struct string_pool entries; /* that gained a file, or had it already */
};

static struct error *import_member(struct import *import, const struct member *member)
{
	if (!member->saved_as)
		return error_new(ERROR_CORRUPT, "it leads outside the archive");
	CLEANUP(fd_closep) int fd = -1;
	struct stat status;
	TRY(file_open_regular(-1, member->saved_as, &fd, &status));
	struct stamp stamp;
	layout_read_stamp(member->saved_as, &status, &stamp);
	struct store_entry entry = {
		.role = member->role, .path = member->origin, .mode = member->mode, .foreign = stamp.foreign
	};
	TRY(content_check(fd, member->role, &member->key, stamp.content, &entry.fingerprint));
	const struct member *binary = import->binary;
	if (member->role == STORE_DEBUG && binary && strncmp(binary->name, member->name, entry_length(member)) == 0)
		entry.fingerprint = import->fingerprint;

	/* A file that the archive has under two names is copied, as the cache holds no hard links of ours. */
	TRY(status.st_nlink > 1 ? store_add(import->directory, &entry, fd) :
				  store_add_staged(import->directory, &entry, fd));
	if (member->role == STORE_ELF) {
		import->binary = member;
		import->fingerprint = entry.fingerprint;
	}
	string_pool_add(&import->entries, member->name, entry_length(member));
	log_verbose("Unpacked %s", member->name);
	return nullptr;
}

/* Warns of each file that is refused, and stops at one that cannot be written. */
static struct error *import_members(struct members *members, const char *directory, size_t *entries_ret,
				    size_t *refused_ret)
{
	struct import import = { .directory = directory };
	struct error *err = nullptr;
	*refused_ret = 0;
	VEC_SORT(&members->files, compare_members);
	for (size_t i = 0; i < members->files.count && !err; i++) {
		const struct member *member = &members->files.items[i];
		err = import_member(&import, member);
		if (!err || (err->kind == ERROR_SYSTEM && err->number != ENOTDIR))
			continue;
		/* perf packs a kallsyms of zeros for a user who may not see addresses: useless, but no sign of damage.
		 */
		*refused_ret += err->kind != ERROR_NOT_FOUND;
		error_warn(error_wrap(TAKE(err), "refusing '%s'", member->name));
	}
	*entries_ret = import.entries.strings.count;
	string_pool_release(&import.entries);
	return err;
}

static struct error *open_recording_in(int archive, struct reader_options *input, struct finder_options *finder)
{
	CLEANUP(members_release) struct members members = { .wants_recording = true };
	TRY(scratch_directory_new(nullptr, &members.directory));
	TRY(members_extract(&members, archive));
	if (!members.saved_recording)
		return error_new(
			ERROR_NOT_FOUND,
			"it holds no recording: make it with 'idperf archive --all', or add its binaries to the "
			"cache with 'idperf archive --unpack'");
	input->name = input->path;
	input->path = scratch_keep(xstrdup(members.saved_recording));
	if (!finder)
		return nullptr;
	finder->archive_directory = scratch_keep(xasprintf("%s/cache", members.directory));
	size_t entries;
	size_t refused;
	return import_members(&members, finder->archive_directory, &entries, &refused);
}

struct error *archive_open_input(struct reader_options *input, struct finder_options *finder)
{
	const char *path = input->path;
	struct stat status = {};
	CLEANUP(fd_closep) int archive = open_if_archive(path, &status);
	/* The reader has the words for a file of another user. */
	if (archive < 0 || (!input->force && status.st_uid != 0 && status.st_uid != geteuid()))
		return nullptr;
	return error_wrap(open_recording_in(archive, input, finder), "cannot read '%s'", path);
}

static struct error *unpack_to_cache(int archive, const char *path, const char *directory)
{
	CLEANUP(members_release) struct members members = {};
	TRY(make_directories(directory, ACCESSPERMS & ~(S_IWGRP | S_IWOTH)));
	TRY(scratch_directory_new(directory, &members.directory));
	TRY(members_extract(&members, archive));
	if (!members.files.count)
		return error_new(ERROR_NOT_FOUND, "it holds no cache entry");
	size_t entries;
	size_t refused;
	TRY(import_members(&members, directory, &entries, &refused));
	log_info("[ idperf archive: Unpacked %zu entr%s into %s ]", entries, entries == 1 ? "y" : "ies", directory);
	if (members.recording)
		log_info("Its recording '%s' stays in the archive: read it with 'idperf report -i %s'",
			 members.recording, path);
	return refused ? error_new(ERROR_CORRUPT, "%zu of its %zu files failed verification", refused,
				   members.files.count) :
			 nullptr;
}

static struct error *unpack_path(const char *path, const char *directory)
{
	CLEANUP(fd_closep) int archive = -1;
	TRY(file_open_regular(-1, path, &archive, nullptr));
	if (!fd_is_archive(archive))
		return error_new(ERROR_UNSUPPORTED, "cannot unpack '%s': not a tar archive", path);
	return error_wrap(unpack_to_cache(archive, path, directory), "cannot unpack '%s'", path);
}

struct error *archive_unpack(const char *path, const char *cache_directory)
{
	if (path)
		return unpack_path(path, cache_directory);
	CLEANUP(globfree) glob_t matches = {};
	glob("perf*.tar{,.bz2,.zst,.gz,.xz}", GLOB_BRACE, nullptr, &matches);
	if (matches.gl_pathc != 1)
		return error_new(ERROR_NOT_FOUND, "%zu archives here are called perf*.tar*: name the one to unpack",
				 matches.gl_pathc);
	return unpack_path(matches.gl_pathv[0], cache_directory);
}
