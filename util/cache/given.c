#include "cache/given.h"

#include "base/file.h"
#include "base/proc.h"
#include "cache/store.h"
#include "find/search.h"
#include "find/unpack.h"

#include <limits.h>
#include <unistd.h>

/* The kernel spells a path of another mount namespace from that one's root, and a chroot's from ours. */
static char *path_of_descriptor(int root, int fd)
{
	char path[PATH_MAX] = {};
	if (readlink(proc_fd_path(fd).text, path, sizeof(path) - 1) <= 0)
		return nullptr;
	CLEANUP(freep) char *root_path = nullptr;
	if (root >= 0)
		root_path = realpath(proc_fd_path(root).text, nullptr);
	bool inside = root_path && starts_with(path, root_path) && path[strlen(root_path)] == '/';
	return xstrdup(path + (inside ? strlen(root_path) : 0));
}

/* Resolves as much of the path as exists, and takes the rest as it is written. */
static char *resolve_missing(const char *path)
{
	CLEANUP(freep) char *head = xstrdup(path);
	size_t length = strlen(head);
	char *resolved;
	while (!(resolved = realpath(length ? head : path[0] == '/' ? "/" : ".", nullptr)) && length) {
		const char *slash = memrchr(head, '/', length);
		length = slash ? (size_t)(slash - head) : 0;
		head[length] = '\0';
	}
	const char *tail = path + length + strspn(path + length, "/");
	char *whole = xasprintf("%s%s%s", resolved ?: "", *tail && !ends_with(resolved ?: "", "/") ? "/" : "", tail);
	free(resolved);
	return whole;
}

char *given_path_resolve(int root, const char *path)
{
	CLEANUP(fd_closep) int fd = -1;
	error_free(file_open_regular(root, path, &fd, nullptr));
	char *resolved = fd >= 0 ? path_of_descriptor(root, fd) : nullptr;
	if (resolved)
		return resolved;
	return root >= 0 || path[0] == '[' ? xstrdup(path) : resolve_missing(path);
}

struct error *given_file_open(int root, const char *path, struct given_file *ret)
{
	struct stat status;
	TRY(file_open_regular(root, path, &ret->fd, &status));
	ret->path = path_of_descriptor(root, ret->fd) ?: xstrdup(path);
	ret->foreign = root >= 0;
	ret->mode = ret->foreign ? status.st_mode & S_IRWXU : store_mode(ret->path, &status);
	struct error *err = strstr(path_base(ret->path), ".ko.") ? unpack_file(&ret->fd) : nullptr;
	return error_wrap(err ?: fingerprint_compute(ret->fd, &ret->fingerprint), "cannot read '%s'", path);
}

void given_file_release(struct given_file *file)
{
	fd_closep(&file->fd);
	free(TAKE(file->path));
}

struct error *given_file_store(const struct given_file *file, struct finder *finder)
{
	const char *directory = finder->options.cache_directory;
	const struct fingerprint *fingerprint = &file->fingerprint;
	struct store_entry entry = { .role = STORE_ELF,
				     .path = file->path,
				     .fingerprint = *fingerprint,
				     .mode = file->mode,
				     .foreign = file->foreign };
	if (fingerprint->id.size && !hash128_is_set(fingerprint->code)) {
		entry.role = STORE_DEBUG;
		entry.fingerprint = (struct fingerprint){ .id = fingerprint->id };
		return store_add(directory, &entry, file->fd);
	}
	TRY(store_add(directory, &entry, file->fd));
	struct identity identity = { .kind = BINARY_FILE,
				     .path = file->path,
				     .short_name = path_base(file->path),
				     .id_source = ID_MAPPED,
				     .id = build_id_for_perf(&fingerprint->id),
				     .fate = FILE_FINGERPRINTED,
				     .fingerprint = *fingerprint };
	CLEANUP(found_release) struct found found;
	finder_find(finder, &identity, &(struct origin){}, FIND_DEBUG_INFO, &found);
	return store_found(finder, &identity, &found, nullptr);
}
