#include "sources.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>

/* SQLite's amalgamation, one of the largest real source files, is under 10 MB. */
constexpr int MAX_SOURCE_SIZE = 64 << 20;
constexpr int MD5_SIZE = 16;

/* From libiberty, whose packages leave out md5.h. */
void *md5_buffer(const char *bytes, size_t size, void *sum);

/* Every copy of a binary was written after it was linked, so the oldest gives the best bound. */
static void consider_copy(struct build *build, int fd)
{
	struct stat status;
	if (fd >= 0 && fstat(fd, &status) == 0)
		build->latest_ns = MIN(build->latest_ns, timespec_ns(status.st_mtim));
}

static void consider_original(struct build *build, const char *path)
{
	CLEANUP(fd_closep) int fd = -1;
	CLEANUP(error_freep) struct error *err = file_open_regular(-1, path, &fd, nullptr);
	struct build_id id;
	if (!err)
		err = elf_read_build_id(fd, &id);
	if (!err && id.size && build_id_equal(&id, &build->id))
		consider_copy(build, fd);
}

struct build build_of(struct replay *replay, uint32_t binary, const struct found *found)
{
	const struct statx *status = &replay_recording(replay)->status;
	int64_t ended_ns = statx_time_ns(status->stx_mtime);
	int64_t born_ns = status->stx_mask & STATX_BTIME ? statx_time_ns(status->stx_btime) : ended_ns;

	struct build build = { .id = found->id, .latest_ns = ended_ns };
	consider_copy(&build, found->code.fd);
	consider_copy(&build, found->debug.fd);
	consider_original(&build, catalog_identity(replay_catalog(replay), binary)->path);
	build.time_is_late = build.latest_ns > born_ns || build.latest_ns == ended_ns;
	return build;
}

static struct error *read_text(int fd, const char *path, struct outbuf *ret)
{
	struct stat status;
	if (fstat(fd, &status))
		return error_errno(errno, "cannot read '%s'", path);
	if (status.st_size > MAX_SOURCE_SIZE)
		return error_new(ERROR_LIMIT, "'%s' is larger than %s", path, format_size(MAX_SOURCE_SIZE).text);
	/* No more than its size, so that a file of /proc, which claims to be empty, is never read. */
	ret->size = 0;
	ssize_t size = fd_read_at(fd, outbuf_reserve(ret, (size_t)status.st_size), (size_t)status.st_size, 0);
	if (size < 0)
		return error_errno(errno, "cannot read '%s'", path);
	ret->size = (size_t)size;
	if (!size || memchr(ret->data, '\0', ret->size))
		return error_new(ERROR_CORRUPT, "'%s' holds no text", path);
	return nullptr;
}

static struct error *check_sum(const struct source_frame *frame, const char *path, const struct outbuf *text)
{
	uint32_t sum[MD5_SIZE / sizeof(uint32_t)];
	if (frame->file_md5 && memcmp(md5_buffer(text->data, text->size, sum), frame->file_md5, MD5_SIZE) != 0)
		return error_new(ERROR_CORRUPT, "'%s' has changed since the build: its checksum differs", path);
	return nullptr;
}

static char *local_path(const struct annotator_options *options, const char *path)
{
	if (!options->source_prefix)
		return xstrdup(path);
	for (uint64_t i = 0; i < options->prefix_strip && *path && strchr(path + 1, '/'); i++)
		path = strchr(path + 1, '/');
	return xasprintf("%s%s%s", options->source_prefix, *path == '/' ? "" : "/", path);
}

/* `doubt_ret` gets a reason when the text is to be shown, but nothing says that it is what was compiled. */
static struct error *read_local(const struct sources *sources, const struct source_frame *frame, struct outbuf *ret,
				const char **doubt_ret)
{
	CLEANUP(freep) char *path = local_path(sources->options, frame->file);
	CLEANUP(fd_closep) int fd = -1;
	struct stat status;
	TRY(file_open_regular(-1, path, &fd, &status));
	TRY(read_text(fd, path, ret));
	if (frame->file_md5)
		return check_sum(frame, path, ret);

	const struct build *build = &sources->build;
	if (timespec_ns(status.st_mtim) > build->latest_ns) {
		if (!sources->options->trust_source)
			return error_new(ERROR_CORRUPT,
					 "'%s' has changed since the build: it is newer than the binary "
					 "(--trust-source shows it anyway)",
					 path);
		*doubt_ret = "it is newer than the binary";
	} else if (timespec_ns(status.st_ctim) > build->latest_ns) {
		*doubt_ret = "it was put in place, or its times were set, after the build";
	} else if (build->time_is_late) {
		*doubt_ret = "the time of the build is unknown";
	}
	return nullptr;
}

static bool download(const struct sources *sources, const struct source_frame *frame, struct outbuf *ret)
{
	CLEANUP(fd_closep) int fd = finder_download_source(sources->finder, &sources->build.id, frame->file);
	if (fd < 0)
		return false;
	CLEANUP(error_freep) struct error *err = read_text(fd, frame->file, ret);
	if (!err)
		err = check_sum(frame, frame->file, ret);
	return !err;
}

;

static void load(struct sources *sources, const struct source_frame *frame, struct source_file *file)
{
	CLEANUP(outbuf_release) struct outbuf text = {};
	const char *doubt = nullptr;
	CLEANUP(error_freep) struct error *err = read_local(sources, frame, &text, &doubt);
	if (err && !download(sources, frame, &text)) {
		file->is_absent = err->kind == ERROR_NOT_FOUND || err->number == ENOENT;
		file->note = arena_printf(&sources->paths.arena, "source not shown: %s",
					  arena_strdup_safe(&sources->paths.arena, err->message));
		return;
	}
	if (doubt)
		file->note =
			arena_printf(&sources->paths.arena, "'%s' may not be what was compiled: %s", file->path, doubt);
	file->text = xstrdup(outbuf_text(&text));
	for (char *rest = file->text; rest && *rest;)
		VEC_PUSH(&file->lines, strsep(&rest, "\n"));
}

const struct source_file *sources_get(struct sources *sources, const struct source_frame *frame)
{
	uint32_t number = string_pool_add(&sources->paths, frame->file, strlen(frame->file));
	if (number == sources->files.count) {
		struct source_file *file = xcalloc(1, sizeof(*file));
		file->path = arena_strdup_safe(&sources->paths.arena, frame->file);
		if (!sources->options->no_source)
			load(sources, frame, file);
		VEC_PUSH(&sources->files, file);
	}
	return sources->files.items[number];
}

void sources_release(struct sources *sources)
{
	VEC_FOR_EACH (file, &sources->files) {
		VEC_RELEASE(&(*file)->lines);
		free((*file)->text);
		free(*file);
	}
	VEC_RELEASE(&sources->files);
	string_pool_release(&sources->paths);
}
