#include "inventory.h"

#include "base/file.h"
#include "cache/content.h"
#include "find/search.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define PERF_PROBES "probes"

static bool is_role_name(const char *name)
{
	enum store_role role;
	return layout_parse_role(name, &role);
}

static bool is_entry_file(const struct dirent *item)
{
	const char *name = item->d_name;
	size_t stamp = ends_with(name, LAYOUT_STAMP_SUFFIX) ? strlen(LAYOUT_STAMP_SUFFIX) : 0;
	CLEANUP(freep) char *stem = xstrndup(name, strlen(name) - stamp);
	return item->d_type == DT_REG && (is_role_name(stem) || text_equal(name, PERF_PROBES));
}

static void add_file(struct entry_usage *usage, const struct stat *status)
{
	usage->size += (uint64_t)status->st_size;
	usage->last_used = MAX(usage->last_used, status->st_atime);
	usage->files++;
}

struct entry_usage entry_measure(int root, const char *location)
{
	struct entry_usage usage = {};
	struct stat status;
	CLEANUP(directory_closep) DIR *directory = directory_open(root, location);
	CLEANUP(fd_closep) int old_layout = directory ? -1 : location_open(root, location, O_PATH);
	if (old_layout >= 0 && !fstat(old_layout, &status) && S_ISREG(status.st_mode))
		add_file(&usage, &status);
	for (struct dirent *item; directory && (item = directory_next(directory));) {
		if (item->d_type != DT_REG || !is_role_name(item->d_name) ||
		    fstatat(dirfd(directory), item->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		add_file(&usage, &status);
		/* A hard link of perf's has its original's times, which may be older than the entry. */
		if (status.st_nlink > 1 && !fstat(dirfd(directory), &status))
			usage.last_used = MAX(usage.last_used, status.st_mtime);
	}
	return usage;
}

static struct error *check_file(int root, const char *location, enum store_role role, const struct entry_key *key)
{
	CLEANUP(fd_closep) int fd = location_open_file(root, location);
	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR ? nullptr : error_errno(errno, "cannot read '%s'", location);
	CLEANUP(freep) char *path = xasprintf("/proc/self/fd/%d/%s", root, location);
	struct stamp stamp;
	layout_read_stamp(path, &(struct stat){}, &stamp);
	struct fingerprint fingerprint;
	return error_wrap(content_check(fd, role, key, stamp.content, &fingerprint), "'%s'", path_base(location));
}

static enum store_role role_in_old_layout(const struct cache_entry *entry)
{
	return text_equal(entry->path, LAYOUT_KERNEL) ? STORE_KALLSYMS : STORE_ELF;
}

struct error *entry_check(int root, const struct cache_entry *entry)
{
	if (!entry->usage.files)
		return error_new(ERROR_NOT_FOUND, "a dangling link");
	for (enum store_role role = 0; role < STORE_ROLE_COUNT; role++) {
		CLEANUP(freep) char *location = xasprintf("%s/%s", entry->location, layout_role_name(role));
		TRY(check_file(root, location, role, &entry->key));
	}
	return check_file(root, entry->location, role_in_old_layout(entry), &entry->key);
}

struct build_id entry_supplement(int root, const struct cache_entry *entry)
{
	struct build_id id = {};
	for (enum store_role role = STORE_ELF; role <= STORE_DEBUG; role++) {
		CLEANUP(freep) char *location = xasprintf("%s/%s", entry->location, layout_role_name(role));
		CLEANUP(fd_closep) int fd = location_open_file(root, location);
		CLEANUP(elf_file_release) struct elf_file elf = {};
		CLEANUP(error_freep) struct error *err = fd < 0 ? nullptr : elf_file_init(&elf, fd);
		if (fd >= 0 && !err)
			free(read_supplement_link(&elf, &id));
	}
	return build_id_for_perf(&id);
}

/* Cuts the last name off `location`, and opens the directory that is left. */
static int open_parent(int root, char *location, const char **name_ret)
{
	char *slash = strrchr(location, '/');
	*name_ret = slash ? slash + 1 : location;
	if (slash)
		*slash = '\0';
	return location_open(root, slash ? location : ".", O_PATH | O_DIRECTORY);
}

/* Removes `location` if it is of this type, and then each directory above it that this has left empty. */
static struct error *remove_with_parents(int root, const char *location, mode_t type)
{
	CLEANUP(freep) char *rest = xstrdup(location);
	for (const char *name = nullptr; name != rest; type = S_IFDIR) {
		bool first = !name;
		CLEANUP(fd_closep) int parent = open_parent(root, rest, &name);
		struct stat status;
		if (parent < 0 || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) ||
		    (status.st_mode & S_IFMT) != type || (name == rest && name[0] == '.'))
			return nullptr;
		if (unlinkat(parent, name, type == S_IFDIR ? AT_REMOVEDIR : 0) == 0)
			continue;
		bool harmless = !first || errno == ENOENT || errno == ENOTEMPTY;
		return harmless ? nullptr : error_errno(errno, "cannot remove '%s'", location);
	}
	return nullptr;
}

static struct error *remove_link(int root, const char *cache, const char *link, const struct cache_entry *entry)
{
	CLEANUP(freep) char *location = layout_read_link(cache, link);
	return location && text_equal(location, entry->location) ? remove_with_parents(root, link, S_IFLNK) : nullptr;
}

/* Since the links were listed, a writer may have pointed some elsewhere, or added those that the entry's key gives. */
static struct error *remove_links(int root, const char *cache, const struct cache_entry *entry)
{
	for (size_t i = 0; i < entry->link_count; i++)
		TRY(remove_link(root, cache, entry->links[i].name, entry));
	CLEANUP(freep) char *by_id = layout_id_link(&entry->key.id);
	TRY(remove_link(root, cache, by_id, entry));
	CLEANUP(freep) char *by_content = layout_content_link(&entry->key);
	if (hash128_is_set(entry->key.content))
		return remove_link(root, cache, by_content, entry);
	CLEANUP(directory_closep) DIR *contents = directory_open(root, by_content);
	for (struct dirent *item; (item = directory_next(contents));) {
		CLEANUP(freep) char *link = xasprintf("%s/%s", by_content, item->d_name);
		TRY(remove_link(root, cache, link, entry));
	}
	return nullptr;
}

struct error *entry_remove(int root, const struct cache_entry *entry)
{
	CLEANUP(freep) char *cache = xasprintf("/proc/self/fd/%d", root);
	[[maybe_unused]] CLEANUP(fd_closep) int lock = layout_lock(cache);
	if (!entry->usage.files && entry_measure(root, entry->location).files)
		return nullptr;
	TRY(remove_links(root, cache, entry));
	CLEANUP(directory_closep) DIR *directory = directory_open(root, entry->location);
	for (struct dirent *item; directory && (item = directory_next(directory));)
		if (is_entry_file(item) && unlinkat(dirfd(directory), item->d_name, 0) && errno != ENOENT)
			return error_errno(errno, "cannot remove '%s/%s'", entry->location, item->d_name);
	return remove_with_parents(root, entry->location, directory ? S_IFDIR : S_IFREG);
}
