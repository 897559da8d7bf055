#include "cache/layout.h"

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/text.h"
#include "ident/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define NO_ID "none"

enum {
	MAX_ENTRY_PATH = 2048, /* further components are dropped, to leave room for the root */
	MIN_KEY_LENGTH = 16, /* of a name that could be mistaken for an entry's */
	MAX_STAMP_SIZE = 256,
	DIRECTORY_MODE = 0755,
	USE_RESOLUTION_SECONDS = 60,
};

static const char *const ROLE_NAMES[STORE_ROLE_COUNT] = { "elf",	 "debug", "vdso",   "kallsyms",
							  "kernel-vdso", "jit",	  "jitmap", "jitdump" };

const char *layout_role_name(enum store_role role)
{
	return ROLE_NAMES[role];
}

bool layout_parse_role(const char *name, enum store_role *ret)
{
	for (*ret = 0; *ret < STORE_ROLE_COUNT; ++*ret)
		if (text_equal(name, ROLE_NAMES[*ret]))
			return true;
	return false;
}

bool layout_parse_key(const char *name, struct entry_key *ret)
{
	*ret = (struct entry_key){};
	const char *dot = strchrnul(name, '.');
	CLEANUP(freep) char *id = xstrndup(name, (size_t)(dot - name));
	if (*dot && !hash128_parse(dot + 1, &ret->content))
		return false;
	return (*dot && text_equal(id, NO_ID)) || (build_id_parse(id, &ret->id) && ret->id.size <= BUILD_ID_PERF_SIZE);
}

static struct build_id_text id_name(const struct build_id *id)
{
	struct build_id cut = build_id_for_perf(id);
	return cut.size ? build_id_format(&cut) : (struct build_id_text){ NO_ID };
}

/* Could a directory of this name lead elsewhere, or stand where a link or an entry's file belongs? */
static bool is_reserved(const char *name, const char *parent, bool absolute)
{
	if (!parent)
		return name[0] == '.' || (absolute && name[0] == '[');
	struct entry_key key;
	enum store_role role;
	return text_equal(name, "..") || (strlen(parent) >= MIN_KEY_LENGTH && layout_parse_key(parent, &key) &&
					  (layout_parse_role(name, &role) || ends_with(name, LAYOUT_STAMP_SUFFIX)));
}

char *layout_entry(const char *path, const struct entry_key *key)
{
	CLEANUP(freep) char *copy = xstrndup(path, mapping_path_length(path));
	struct outbuf entry = {};
	const char *parent = nullptr;
	for (char *rest = copy, *name; entry.size < MAX_ENTRY_PATH && (name = strsep(&rest, "/"));) {
		if (!name[0] || text_equal(name, "."))
			continue;
		bool reserved = is_reserved(name, parent, path[0] == '/');
		outbuf_printf(&entry, "%s%.*s/", reserved ? "_" : "", NAME_MAX - reserved, name);
		parent = name;
	}
	outbuf_printf(&entry, "%s%s", parent ? "" : "[unknown]/", id_name(&key->id).text);
	if (hash128_is_set(key->content))
		outbuf_printf(&entry, ".%s", hash128_format(key->content).text);
	outbuf_text(&entry);
	return entry.data;
}

char *layout_id_link(const struct build_id *id)
{
	struct build_id_text name = id_name(id);
	return xasprintf(LAYOUT_ID_LINKS "/%.2s/%s", name.text, name.text + 2);
}

char *layout_content_link(const struct entry_key *key)
{
	if (!hash128_is_set(key->content))
		return xasprintf(LAYOUT_CONTENT_LINKS "/%s", id_name(&key->id).text);
	return xasprintf(LAYOUT_CONTENT_LINKS "/%s/%s", id_name(&key->id).text, hash128_format(key->content).text);
}

char *layout_link_target(const char *link, const char *entry)
{
	struct outbuf target = {};
	for (const char *slash = link; (slash = strchr(slash, '/')); slash++)
		outbuf_string(&target, "../");
	outbuf_string(&target, entry);
	outbuf_text(&target);
	return target.data;
}

const char *layout_link_entry(const char *link, const char *target)
{
	const char *entry = target;
	for (const char *slash = link; (slash = strchr(slash, '/')); slash++, entry += strlen("../"))
		if (!starts_with(entry, "../"))
			return nullptr;
	entry += strspn(entry, "/");
	if (!entry[0] || entry[0] == '.' || strstr(entry, "/../") || ends_with(entry, "/.."))
		return nullptr;
	return entry;
}

char *layout_read_link(const char *root, const char *link)
{
	CLEANUP(freep) char *path = xasprintf("%s/%s", root, link);
	char target[PATH_MAX] = {};
	const char *entry = readlink(path, target, sizeof(target) - 1) > 0 ? layout_link_entry(link, target) : nullptr;
	return entry ? xstrdup(entry) : nullptr;
}

struct error *layout_make_directory(const char *root, const char *directory)
{
	TRY(make_directories(root, DIRECTORY_MODE));
	CLEANUP(freep) char *path = xasprintf("%s/%s/", root, directory);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		struct stat status;
		if (mkdir(path, DIRECTORY_MODE) == 0)
			continue;
		if (errno != EEXIST || lstat(path, &status))
			return error_errno(errno, "cannot create directory '%s'", path);
		if (!S_ISDIR(status.st_mode))
			return error_errno(ENOTDIR, "cannot use '%s'", path);
	}
	return nullptr;
}

struct error *layout_write_link(const char *root, const char *link, const char *entry, bool replace)
{
	CLEANUP(freep) char *directory = xstrndup(link, (size_t)(path_base(link) - link - 1));
	TRY(layout_make_directory(root, directory));
	CLEANUP(freep) char *target = layout_link_target(link, entry);
	CLEANUP(freep) char *path = xasprintf("%s/%s", root, link);
	if (symlink(target, path) == 0 || (errno == EEXIST && !replace))
		return nullptr;
	if (errno != EEXIST)
		return error_errno(errno, "cannot create '%s'", path);
	CLEANUP(freep) char *temporary = xasprintf("%s/%s/.idperf-%d", root, directory, gettid());
	unlink(temporary);
	if (symlink(target, temporary) == 0 && rename(temporary, path) == 0)
		return nullptr;
	struct error *err = error_errno(errno, "cannot create '%s'", path);
	unlink(temporary);
	return err;
}

static char *format_stamp(const struct stat *status, const struct stamp *stamp)
{
	return xasprintf("%s %s %s %" PRIu64 " %" PRId64 " %" PRId64 ".%09ld\n", hash128_format(stamp->content).text,
			 hash128_format(stamp->code).text, stamp->foreign ? "foreign" : "local",
			 (uint64_t)status->st_ino, (int64_t)status->st_size, (int64_t)status->st_mtim.tv_sec,
			 status->st_mtim.tv_nsec);
}

bool layout_read_stamp(const char *path, const struct stat *status, struct stamp *ret)
{
	*ret = (struct stamp){};
	CLEANUP(freep) char *stamp_path = xasprintf("%s" LAYOUT_STAMP_SUFFIX, path);
	CLEANUP(fd_closep) int fd = -1;
	error_free(file_open_regular(-1, stamp_path, &fd, nullptr));
	char text[MAX_STAMP_SIZE] = {};
	char content[MAX_STAMP_SIZE];
	char code[MAX_STAMP_SIZE];
	if (fd < 0 || fd_read_at(fd, text, sizeof(text) - 1, 0) <= 0 || sscanf(text, "%s %s", content, code) != 2)
		return false;
	ret->foreign = strstr(text, " foreign ");
	if (!hash128_parse(content, &ret->content) || !hash128_parse(code, &ret->code))
		return false;
	CLEANUP(freep) char *expected = format_stamp(status, ret);
	return text_equal(text, expected);
}

struct error *layout_write_stamp(const char *path, const struct stat *status, const struct stamp *stamp)
{
	CLEANUP(freep) char *stamp_path = xasprintf("%s" LAYOUT_STAMP_SUFFIX, path);
	CLEANUP(freep) char *text = format_stamp(status, stamp);
	CLEANUP(atomic_file_release) struct atomic_file file = ATOMIC_FILE_INIT;
	TRY(atomic_file_create(&file, stamp_path, status->st_mode & DEFFILEMODE));
	if (!fd_write_all(file.fd, text, strlen(text)))
		return error_errno(errno, "cannot write '%s'", stamp_path);
	return atomic_file_commit(&file);
}

void layout_mark_used(int fd)
{
	/* A hard link of perf's shares its times with the original, which is not ours to touch. */
	struct stat status;
	if (fstat(fd, &status) == 0 && status.st_nlink == 1 && status.st_atime + USE_RESOLUTION_SECONDS < time(nullptr))
		futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_OMIT } });
}

int layout_lock(const char *root)
{
	enum { TRIES = 2000, PAUSE_US = 1000 }; /* whoever holds it may have been stopped */
	int fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (unsigned i = 0; i < TRIES && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; i++)
		usleep(PAUSE_US);
	return fd;
}
