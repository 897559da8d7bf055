#include "base/file.h"
#include "base/log.h"
#include "search.h"
#include "unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void list_attempt(struct search *search, struct attempt attempt)
{
	VEC_FOR_EACH (earlier, &search->found->attempts)
		if (text_equal(earlier->path, attempt.path) && earlier->refusal && attempt.refusal)
			return;
	VEC_PUSH(&search->found->attempts, attempt);
	const char *name = search->identity->path;
	if (attempt.absent && search->finder->options.hush_absent)
		return;
	if (!attempt.refusal)
		log_verbose("%s: using '%s'", name, attempt.path);
	else if (attempt.absent)
		log_verbose("%s: tried '%s': %s", name, attempt.path, attempt.refusal);
	else
		log_verbose("%s: ignoring '%s': %s", name, attempt.path, attempt.refusal);
}

bool refuse(struct search *search, const char *path, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	CLEANUP(freep) char *reason = xvasprintf(format, arguments);
	va_end(arguments);
	list_attempt(search, (struct attempt){ path, arena_strdup(&search->found->arena, reason), false });
	return false;
}

bool list_absent(struct search *search, const char *path, const char *reason)
{
	list_attempt(search, (struct attempt){ path, reason, true });
	return false;
}

void candidate_release(struct candidate *candidate)
{
	elf_file_release(&candidate->elf);
	fd_closep(&candidate->fd);
}

static void list_accepted(struct search *search, const struct candidate *candidate)
{
	list_attempt(search, (struct attempt){ .path = candidate->path });
	if (candidate->cached)
		layout_mark_used(candidate->fd);
}

bool accept_candidate(struct search *search, struct candidate *candidate, struct candidate *slot)
{
	list_accepted(search, candidate);
	candidate_release(slot);
	*slot = *candidate;
	*candidate = (struct candidate){ .fd = -1 };
	return true;
}

bool accept_file(struct search *search, struct candidate *candidate, struct found_file *slot)
{
	list_accepted(search, candidate);
	search->found->cached |= candidate->cached;
	*slot = (struct found_file){ fd_take(&candidate->fd), candidate->path };
	return true;
}

static void read_status(struct candidate *candidate)
{
	statx(candidate->fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &candidate->status);
}

bool open_file(struct search *search, const struct root *root, const char *path, struct candidate *ret)
{
	candidate_release(ret);
	*ret = (struct candidate){ .fd = -1, .foreign = root == &search->process_root };
	ret->path = SEARCH_PRINTF(search, "%s%s%s", root->name, root->name[0] && path[0] != '/' ? "/" : "", path);
	CLEANUP(error_freep) struct error *err = file_open_regular(root->fd, path, &ret->fd, nullptr);
	if (!err) {
		read_status(ret);
		return true;
	}
	if (err->kind != ERROR_SYSTEM)
		return refuse(search, ret->path, "not a regular file");
	if (err->number == ENOENT || err->number == ENOTDIR)
		return list_absent(search, ret->path, "no such file");
	return refuse(search, ret->path, "cannot be opened (%s)", strerror(err->number));
}

/* One that was cut short keeps its id, but its symbols are at its end. */
static bool is_truncated(const struct candidate *candidate)
{
	const GElf_Ehdr *header = &candidate->elf.header;
	return header->e_shoff && header->e_shnum && !candidate->elf.sections.count;
}

static bool inspect(struct search *search, struct candidate *candidate)
{
	CLEANUP(error_freep) struct error *err = elf_file_init(&candidate->elf, candidate->fd);
	if (err)
		return refuse(search, candidate->path, "%s", err->message);
	if (is_truncated(candidate) && !search->has_fingerprint)
		return refuse(search, candidate->path, "it is cut short");
	candidate->id = elf_file_build_id(&candidate->elf);
	candidate->has_code = !candidate->elf.sections.count;
	bool claims_code = false;
	VEC_FOR_EACH (section, &candidate->elf.sections) {
		claims_code |= elf_section_is_code(section);
		candidate->has_code |= elf_section_is_code(section) && section->header.sh_type != SHT_NOBITS;
		candidate->has_symbols |= section->header.sh_type == SHT_SYMTAB;
	}
	candidate->has_code |= !claims_code; /* a library of data alone is no debug file */
	candidate->has_dwarf =
		elf_file_section(&candidate->elf, ".debug_info") || elf_file_section(&candidate->elf, ".zdebug_info");
	return true;
}

bool open_elf(struct search *search, const struct root *root, const char *path, struct candidate *ret)
{
	if (!open_file(search, root, path, ret))
		return false;
	CLEANUP(error_freep)
	struct error *err = search->identity->kind == BINARY_MODULE ? unpack_file(&ret->fd) : nullptr;
	return err ? refuse(search, ret->path, "%s", err->message) : inspect(search, ret);
}

bool adopt_elf(struct search *search, int fd, const char *path, struct candidate *ret)
{
	candidate_release(ret);
	*ret = (struct candidate){ .fd = fd, .path = arena_strdup(&search->found->arena, path) };
	read_status(ret);
	return inspect(search, ret);
}

bool download_elf(struct search *search, enum download_kind kind, struct candidate *ret)
{
	struct downloader *downloader = search->finder->downloader;
	if (!downloader || !search->id.size)
		return false;
	struct download result = download(downloader, kind, &search->id, search->identity->path);
	CLEANUP(freep) char *path = result.path;
	if (result.fd < 0) {
		const char *request =
			kind == DOWNLOAD_EXECUTABLE ? "debuginfod (executable)" : "debuginfod (debuginfo)";
		return list_absent(search, request, arena_strdup(&search->found->arena, result.failure));
	}
	if (adopt_elf(search, result.fd, path, ret) && check_id(search, ret))
		return true;
	unlink(path); /* or the library would hand it out for a week */
	return false;
}

bool check_id(struct search *search, const struct candidate *candidate)
{
	if (build_id_matches(&search->id, &candidate->id))
		return true;
	struct build_id_text recorded = build_id_format(&search->id);
	const char *wanted = search->id.size ? recorded.text : "none";
	if (!candidate->id.size)
		return refuse(search, candidate->path, "it has no build id, and the recording has %s", wanted);
	return refuse(search, candidate->path, "another build (id %s, recorded %s)",
		      build_id_format(&candidate->id).text, wanted);
}

struct error *finder_fingerprint(struct finder *finder, const struct found_file *file, bool cached,
				 struct fingerprint *ret)
{
	struct stat status;
	struct stamp stamp;
	if (fstat(file->fd, &status))
		return error_errno(errno, "cannot read it");
	if (cached && layout_read_stamp(file->path, &status, &stamp)) {
		*ret = (struct fingerprint){ .content = stamp.content,
					     .code = stamp.code,
					     .size = (uint64_t)status.st_size };
		return elf_read_build_id(file->fd, &ret->id);
	}
	const uint64_t version[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
				     (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec };
	pthread_mutex_lock(&finder->lock);
	uint32_t known = string_pool_find(&finder->hashed_files, version, sizeof(version));
	if (known != NO_INDEX)
		*ret = finder->fingerprints.items[known];
	pthread_mutex_unlock(&finder->lock);
	if (known != NO_INDEX)
		return nullptr;

	TRY(fingerprint_compute(file->fd, ret));
	pthread_mutex_lock(&finder->lock);
	if (string_pool_add(&finder->hashed_files, version, sizeof(version)) == finder->fingerprints.count)
		VEC_PUSH(&finder->fingerprints, *ret);
	pthread_mutex_unlock(&finder->lock);
	return nullptr;
}

bool candidate_fingerprint(struct search *search, const struct candidate *candidate, struct fingerprint *ret)
{
	struct found_file file = { candidate->fd, candidate->path };
	CLEANUP(error_freep) struct error *err = finder_fingerprint(search->finder, &file, candidate->cached, ret);
	return !err || refuse(search, candidate->path, "%s", err->message);
}
