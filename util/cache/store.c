#include "cache/store.h"

#include "base/atomic_file.h"
#include "base/file.h"
#include "kallsyms.h"
#include "store_replace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
	COPY_CHUNK = 256 * 1024,
	/* Caching leaves a twentieth of the disk free, or this much on a large one. */
	RESERVE_DIVISOR = 20,
	MAX_RESERVE = 256 << 20,
	MAX_TRIES = 4, /* a removal running beside us may take an empty directory away */
	CACHE_MODE = 0755,
	PRIVATE_MODE = 0600,
};

mode_t store_mode(const char *path, const struct stat *status)
{
	mode_t private = status->st_mode & S_IRWXU;
	/* The copy may get another group, so it is for everyone or for its owner alone. */
	CLEANUP(freep) char *real = realpath(path, nullptr);
	if (!real || !(status->st_mode & S_IROTH) || !(status->st_mode & S_IRGRP))
		return private;
	for (char *slash; (slash = strrchr(real, '/')) && slash != real;) {
		*slash = '\0';
		struct stat directory;
		if (stat(real, &directory) || !(directory.st_mode & S_IXOTH) || !(directory.st_mode & S_IXGRP))
			return private;
	}
	return status->st_mode & CACHE_MODE;
}

static struct error *check_room(int fd, uint64_t size, const char *directory)
{
	struct statvfs disk;
	if (fstatvfs(fd, &disk) || !disk.f_blocks)
		return nullptr;
	uint64_t reserve = MIN(disk.f_blocks * disk.f_frsize / RESERVE_DIVISOR, MAX_RESERVE);
	if (disk.f_bavail * disk.f_frsize < size + reserve)
		return error_errno(ENOSPC, "too little room is left in '%s'", directory);
	return nullptr;
}

/* Files in /proc claim to be empty, and are copied to their end. */
static struct error *copy_bytes(int from, int to, uint64_t size, const char *directory)
{
	off_t offset = 0;
	while ((uint64_t)offset < size && copy_file_range(from, &offset, to, nullptr, size - (uint64_t)offset, 0) > 0)
		continue;
	CLEANUP(freep) char *chunk = xmalloc(COPY_CHUNK);
	for (uint64_t end = size ?: UINT64_MAX; (uint64_t)offset < end;) {
		ssize_t got = fd_read_at(from, chunk, MIN(COPY_CHUNK, end - (uint64_t)offset), (uint64_t)offset);
		if (got <= 0)
			return got ? error_errno(errno, "cannot read it") : nullptr;
		if (!fd_write_all(to, chunk, (size_t)got))
			return error_errno(errno, "cannot write to '%s'", directory);
		offset += got;
	}
	return nullptr;
}

static void set_modified(int fd, struct timespec time)
{
	futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_NOW }, time });
}

static struct error *copy_file(int from, int to, const char *directory)
{
	struct stat status;
	if (fstat(from, &status))
		return error_errno(errno, "cannot read it");
	if (!status.st_size || ioctl(to, FICLONE, from)) {
		TRY(check_room(to, (uint64_t)status.st_size, directory));
		TRY(copy_bytes(from, to, (uint64_t)status.st_size, directory));
	}
	if (status.st_size)
		set_modified(to, status.st_mtim);
	return nullptr;
}

struct error *store_stage(const char *directory, int fd, int *staged_ret)
{
	TRY(make_directories(directory, CACHE_MODE));
	CLEANUP(freep) char *path = xasprintf("%s/staged", directory);
	CLEANUP(atomic_file_release) struct atomic_file file = ATOMIC_FILE_INIT;
	TRY(atomic_file_create(&file, path, PRIVATE_MODE));
	TRY(copy_file(fd, file.fd, directory));
	*staged_ret = fd_take(&file.fd);
	return nullptr;
}

static bool is_keyed_by_content(enum store_role role)
{
	return role == STORE_ELF || role == STORE_VDSO || role == STORE_JIT;
}

static struct entry_key key_of(const struct store_entry *entry)
{
	return (struct entry_key){ entry->fingerprint.id, entry->fingerprint.content };
}

static char *file_in(const char *directory, const char *entry, enum store_role role)
{
	return xasprintf("%s/%s/%s", directory, entry, layout_role_name(role));
}

/* The existing directory that a link leads to, or null. Consumes `link`. */
static char *follow(const char *directory, char *link)
{
	CLEANUP(freep) char *entry = layout_read_link(directory, link);
	free(link);
	CLEANUP(freep) char *path = entry ? xasprintf("%s/%s", directory, entry) : nullptr;
	struct stat status;
	return path && stat(path, &status) == 0 && S_ISDIR(status.st_mode) ? TAKE(entry) : nullptr;
}

static char *entry_by_id(const char *directory, const struct build_id *id)
{
	return id->size ? follow(directory, layout_id_link(id)) : nullptr;
}

static char *entry_by_content(const char *directory, const struct store_entry *entry)
{
	struct entry_key key = key_of(entry);
	return hash128_is_set(key.content) ? follow(directory, layout_content_link(&key)) : nullptr;
}

/* Where a debug file, kallsyms or late JIT file joins what is there already. */
static char *entry_to_join(const char *directory, const struct store_entry *entry)
{
	bool by_content = entry->role != STORE_KALLSYMS && hash128_is_set(entry->fingerprint.content);
	return (by_content ? entry_by_content(directory, entry) : nullptr) ?:
		       entry_by_id(directory, &entry->fingerprint.id);
}

/* What an entry holds in one role. */
struct occupant {
	int fd; /* -1 if there is none that we can read */
	bool stamped;
	struct stamp stamp;
};

static void occupant_release(struct occupant *occupant)
{
	fd_closep(&occupant->fd);
}

static struct occupant open_occupant(const char *directory, const char *entry, enum store_role role)
{
	struct occupant occupant = { .fd = -1 };
	CLEANUP(freep) char *path = entry ? file_in(directory, entry, role) : nullptr;
	struct stat status = {};
	if (path)
		error_free(file_open_regular(-1, path, &occupant.fd, &status));
	if (occupant.fd >= 0 && is_keyed_by_content(role))
		occupant.stamped = layout_read_stamp(path, &status, &occupant.stamp);
	return occupant;
}

char *store_locate(const char *directory, const struct store_entry *entry)
{
	bool by_content = is_keyed_by_content(entry->role);
	CLEANUP(freep) char *place = by_content ? entry_by_content(directory, entry) : entry_to_join(directory, entry);
	CLEANUP(occupant_release) struct occupant occupant = open_occupant(directory, place, entry->role);
	if (occupant.fd < 0 || (entry->role == STORE_KALLSYMS && !kallsyms_has_addresses(occupant.fd)))
		return nullptr;
	if (by_content && !(occupant.stamped && hash128_equal(occupant.stamp.content, entry->fingerprint.content)))
		return nullptr;
	layout_mark_used(occupant.fd);
	return TAKE(place);
}

bool store_has(const char *directory, const struct store_entry *entry)
{
	CLEANUP(freep) char *place = store_locate(directory, entry);
	return place != nullptr;
}

/* Where a new file goes, and whether perf's link is to lead there. */
struct placement {
	char *entry;
	bool takes_id_link;
};

static void placement_release(struct placement *placement)
{
	free(placement->entry);
}

/* May the file in the id's own entry be replaced? A hard link of perf's to the same content may yet go bad. */
static bool is_vacant(struct occupant *occupant, const struct store_entry *entry)
{
	struct fingerprint present = {};
	if (occupant->fd < 0)
		return true;
	if (occupant->stamped)
		return hash128_equal(occupant->stamp.content, entry->fingerprint.content);
	error_free(fingerprint_compute(occupant->fd, &present));
	struct build_id id = build_id_for_perf(&entry->fingerprint.id);
	return !build_id_matches(&id, &present.id) || hash128_equal(present.content, entry->fingerprint.content);
}

static bool link_leads_somewhere(const char *directory, const struct build_id *id)
{
	CLEANUP(freep) char *link = layout_id_link(id);
	CLEANUP(freep) char *path = xasprintf("%s/%s", directory, link);
	return access(path, F_OK) == 0;
}

static struct placement place_binary(const char *directory, const struct store_entry *entry)
{
	const struct build_id *id = &entry->fingerprint.id;
	struct entry_key own_key = key_of(entry);
	bool linkable = id->size > 1; /* the link's name needs more than the two digits of its directory */
	bool linked = linkable && link_leads_somewhere(directory, id);
	if (!linkable || entry->foreign)
		return (struct placement){ layout_entry(entry->path, &own_key), linkable && !linked };

	CLEANUP(freep) char *holder = entry_by_id(directory, id);
	CLEANUP(occupant_release) struct occupant held = open_occupant(directory, holder, entry->role);
	struct entry_key key;
	bool holder_is_shared = holder && layout_parse_key(path_base(holder), &key) && !hash128_is_set(key.content);
	if (holder_is_shared && is_vacant(&held, entry))
		return (struct placement){ TAKE(holder), false };
	if (linked && !held.stamp.foreign)
		return (struct placement){ layout_entry(entry->path, &own_key), false };

	CLEANUP(freep) char *usual = layout_entry(entry->path, &(struct entry_key){ .id = *id });
	CLEANUP(occupant_release) struct occupant unlinked = open_occupant(directory, usual, entry->role);
	return (struct placement){ is_vacant(&unlinked, entry) ? TAKE(usual) : layout_entry(entry->path, &own_key),
				   true };
}

static struct placement place(const char *directory, const struct store_entry *entry)
{
	if (is_keyed_by_content(entry->role))
		return place_binary(directory, entry);
	char *existing = entry_to_join(directory, entry);
	if (existing)
		return (struct placement){ existing, false };
	struct entry_key key = { .id = entry->fingerprint.id };
	if (key.id.size <= 1)
		key.content = entry->fingerprint.content;
	return (struct placement){ layout_entry(entry->path, &key),
				   key.id.size > 1 && !link_leads_somewhere(directory, &key.id) };
}

/* Gives a nameless file its name. Where the file system cannot, it is copied again. */
static struct error *name_file(const char *directory, const char *path, int staged, struct stat *status_ret)
{
	CLEANUP(atomic_file_release)
	struct atomic_file file = { fcntl(staged, F_DUPFD_CLOEXEC, 0), xstrdup(path), nullptr };
	CLEANUP(error_freep) struct error *err = atomic_file_commit(&file);
	if (fstat(staged, status_ret))
		return error_errno(errno, "cannot read it");
	if (!err)
		return nullptr;
	atomic_file_release(&file);
	TRY(atomic_file_create(&file, path, status_ret->st_mode & CACHE_MODE));
	TRY(copy_file(staged, file.fd, directory));
	TRY(atomic_file_commit(&file));
	return fstat(file.fd, status_ret) ? error_errno(errno, "cannot read '%s'", path) : nullptr;
}

/* The links come last, so that nobody finds a half-made entry. */
static struct error *publish(const char *directory, const struct store_entry *entry, int staged)
{
	CLEANUP(placement_release) struct placement placement = place(directory, entry);
	TRY(layout_make_directory(directory, placement.entry));
	CLEANUP(freep) char *path = file_in(directory, placement.entry, entry->role);
	struct stat status;
	TRY(name_file(directory, path, staged, &status));

	struct entry_key key = key_of(entry);
	bool by_content = is_keyed_by_content(entry->role);
	if (by_content)
		TRY(layout_write_stamp(path, &status,
				       &(struct stamp){ key.content, entry->fingerprint.code, entry->foreign }));
	if (by_content || key.id.size <= 1) {
		CLEANUP(freep) char *link = layout_content_link(&key);
		TRY(layout_write_link(directory, link, placement.entry, true));
	}
	CLEANUP(freep) char *id_link = placement.takes_id_link ? layout_id_link(&key.id) : nullptr;
	return id_link ? layout_write_link(directory, id_link, placement.entry, true) : nullptr;
}

static struct error *add_staged(const char *directory, struct store_entry entry, int staged, bool replace)
{
	if (!entry.fingerprint.id.size && !hash128_is_set(entry.fingerprint.content))
		return error_new(ERROR_NOT_FOUND, "it has no build id");
	if (entry.role == STORE_KALLSYMS && !kallsyms_has_addresses(staged))
		return error_new(ERROR_NOT_FOUND, "its addresses are hidden (see the sysctl kernel.kptr_restrict)");
	if (entry.role == STORE_KALLSYMS)
		entry.mode = 0; /* its addresses defeat KASLR */
	if (entry.role >= STORE_JIT)
		entry.path = "[jit]";
	entry.path = entry.path ?: LAYOUT_KERNEL;
	fchmod(staged, (entry.mode & CACHE_MODE) | PRIVATE_MODE);
	if (entry.modified.tv_sec)
		set_modified(staged, entry.modified);

	/* Two files with one id must not both take its entry. */
	CLEANUP(fd_closep) int lock = layout_lock(directory);
	if (!replace && store_has(directory, &entry))
		return nullptr;
	for (unsigned tries = 1;; tries++) {
		struct error *err = publish(directory, &entry, staged);
		if (!err || err->number != ENOENT || tries == MAX_TRIES)
			return err;
		error_free(err);
	}
}

struct error *store_add_staged(const char *directory, const struct store_entry *entry, int staged)
{
	return add_staged(directory, *entry, staged, false);
}

static struct error *add(const char *directory, const struct store_entry *entry, int fd, bool replace)
{
	CLEANUP(fd_closep) int staged = -1;
	TRY(store_stage(directory, fd, &staged));
	if (is_keyed_by_content(entry->role)) {
		struct hash128 copied;
		TRY(content_hash_compute(staged, &copied));
		if (!hash128_equal(copied, entry->fingerprint.content))
			return error_new(ERROR_CORRUPT, "it changed while it was being copied");
	}
	return add_staged(directory, *entry, staged, replace);
}

struct error *store_add(const char *directory, const struct store_entry *entry, int fd)
{
	return store_has(directory, entry) ? nullptr : add(directory, entry, fd, false);
}

struct error *store_replace(const char *directory, const struct store_entry *entry, int fd)
{
	return add(directory, entry, fd, true);
}

void store_remove(const char *directory, const struct store_entry *entry)
{
	CLEANUP(freep) char *place = entry->role == STORE_JIT ? entry_by_content(directory, entry) : nullptr;
	if (!place)
		return;
	struct entry_key key = key_of(entry);
	CLEANUP(freep) char *link = layout_content_link(&key);
	CLEANUP(arena_release) struct arena arena = {};
	const char *path = arena_printf(&arena, "%s/%s/%s", directory, place, layout_role_name(entry->role));
	unlink(arena_printf(&arena, "%s/%s", directory, link));
	unlink(path);
	unlink(arena_printf(&arena, "%s" LAYOUT_STAMP_SUFFIX, path));
	rmdir(arena_printf(&arena, "%s/%s", directory, place));
}
