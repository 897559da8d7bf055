#include "members.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "tar_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define DIRECTORY_HEADER "data"

bool is_part_of_directory_recording(const char *name)
{
	if (!starts_with(name, DIRECTORY_HEADER "."))
		return text_equal(name, DIRECTORY_HEADER);
	const char *number = name + strlen(DIRECTORY_HEADER ".");
	return *number && !number[strspn(number, "0123456789")];
}

/* People also pack the cache from outside it. */
static const char *within_the_cache(const char *name)
{
	while (starts_with(name, "./"))
		name += strlen("./");
	return starts_with(name, ".debug/") ? name + strlen(".debug/") : name;
}

static bool head_is(const struct tar_member *member, const char *magic)
{
	return member->head_size >= strlen(magic) && memcmp(member->head, magic, strlen(magic)) == 0;
}

/* Takes PATH/KEY/ROLE apart, or PATH/KEY as perf's old layout has it. */
static bool parse_name(struct members *members, const char *name, struct member *ret)
{
	char *origin = arena_printf(&members->arena, "%s%s", name[0] == '[' ? "" : "/", name);
	bool has_role = layout_parse_role(path_base(origin), &ret->role);
	char *slash = strrchr(origin, '/');
	if (slash && has_role) {
		*slash = '\0';
		slash = strrchr(origin, '/');
	}
	if (!slash || slash == origin || !layout_parse_key(slash + 1, &ret->key))
		return false;
	*slash = '\0';
	if (!has_role)
		ret->role = text_equal(origin, LAYOUT_KERNEL) ? STORE_KALLSYMS : STORE_ELF;
	ret->name = arena_strdup(&members->arena, name);
	ret->origin = origin;
	return true;
}

static const char *place_for(struct members *members, const char *name, size_t length, const char *suffix)
{
	return arena_printf(&members->arena, "%s/%u%s", members->directory,
			    string_pool_add(&members->names, name, length), suffix);
}

static bool leaves_the_cache(const char *name)
{
	return name[0] == '/' || starts_with(name, "../") || strstr(name, "/../");
}

static struct error *save_entry_file(struct members *members, struct tar_reader *reader,
				     const struct tar_member *source, struct member member)
{
	member.mode = source->mode;
	if (!leaves_the_cache(member.name))
		member.saved_as = place_for(members, member.name, strlen(member.name), "");
	if (member.saved_as && access(member.saved_as, F_OK) == 0)
		return nullptr;
	if (member.saved_as && source->same_as) {
		const char *other = within_the_cache(source->same_as);
		if (link(place_for(members, other, strlen(other), ""), member.saved_as))
			member.saved_as = nullptr;
	} else if (member.saved_as) {
		TRY(tar_reader_save(reader, member.saved_as));
	}
	/* `tar -h` makes folders of the links. They are no entries, but an entry's files may be hard links to theirs.
	 */
	if (!starts_with(member.name, LAYOUT_ID_LINKS "/") && !starts_with(member.name, LAYOUT_CONTENT_LINKS "/"))
		VEC_PUSH(&members->files, member);
	return nullptr;
}

/* Saves it unless the archive has had that name before. */
static struct error *save_once(struct tar_reader *reader, const char *path)
{
	return access(path, F_OK) == 0 ? nullptr : tar_reader_save(reader, path);
}

/* A directory's files may come in any order, so each is kept in the folder of its own parent. */
static struct error *save_recording(struct members *members, struct tar_reader *reader, const char *name,
				    bool has_magic)
{
	const char *base = path_base(name);
	bool in_directory = base != name && is_part_of_directory_recording(base);
	bool is_first = has_magic && !members->recording;
	if (is_first)
		members->recording =
			arena_strndup(&members->arena, name, in_directory ? (size_t)(base - name - 1) : strlen(name));
	else if (has_magic)
		log_warning("the archive holds another recording, '%s', which is passed over", name);
	if (!members->wants_recording || (has_magic && !is_first))
		return nullptr;
	const char *folder = place_for(members, name, (size_t)(base - name), ".recording");
	const char *path = arena_printf(&members->arena, "%s/%s", folder, base);
	TRY(make_directories(folder, S_IRWXU));
	if (is_first)
		members->saved_recording = in_directory ? folder : path;
	return save_once(reader, path);
}

static struct error *save_member(struct members *members, struct tar_reader *reader, const struct tar_member *source)
{
	const char *name = within_the_cache(source->name);
	bool has_magic = head_is(source, "PERFILE2") || head_is(source, "2ELIFREP");
	if (has_magic || is_part_of_directory_recording(path_base(name)))
		return save_recording(members, reader, name, has_magic);
	if (ends_with(name, LAYOUT_STAMP_SUFFIX))
		return save_once(reader, place_for(members, name, strlen(name) - strlen(LAYOUT_STAMP_SUFFIX),
						   LAYOUT_STAMP_SUFFIX));
	struct member member = {};
	if (parse_name(members, name, &member))
		return save_entry_file(members, reader, source, member);
	if (text_equal(path_base(name), "probes"))
		return nullptr;
	log_warning("passing over '%s', which is not part of a cache entry", name);
	return nullptr;
}

/* `nested` is where to save the inner archive; null within that. */
static struct error *extract_level(struct members *members, int archive, struct tar_allowance *allowance,
				   const char *nested)
{
	CLEANUP(tar_reader_freep) struct tar_reader *reader = nullptr;
	TRY(tar_reader_open(archive, allowance, &reader));
	for (;;) {
		struct tar_member source;
		TRY(tar_reader_next(reader, &source));
		if (!source.name)
			return nullptr;
		if (nested && text_equal(path_base(source.name), NESTED_ARCHIVE))
			TRY(save_once(reader, nested));
		else
			TRY(save_member(members, reader, &source));
	}
}

struct error *members_extract(struct members *members, int archive)
{
	struct stat status;
	if (fstat(archive, &status))
		return error_errno(errno, "cannot read it");
	struct tar_allowance allowance = tar_allowance_for((uint64_t)status.st_size);
	const char *nested = arena_printf(&members->arena, "%s/" NESTED_ARCHIVE, members->directory);
	TRY(extract_level(members, archive, &allowance, nested));
	CLEANUP(fd_closep) int inner = open(nested, O_RDONLY | O_CLOEXEC);
	return inner < 0 ? nullptr :
			   error_wrap(extract_level(members, inner, &allowance, nullptr), "in '" NESTED_ARCHIVE "'");
}

void members_release(struct members *members)
{
	VEC_RELEASE(&members->files);
	string_pool_release(&members->names);
	arena_release(&members->arena);
}
