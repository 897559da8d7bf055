/* The look-up of files that say more about code that has been found, or stand in for code that has not. */
#include "base/file.h"
#include "search.h"

#include <libdeflate.h>
#include <libgen.h>
#include <limits.h>

enum {
	CRC_CHUNK = 128 * 1024,
	MAX_LINK_SIZE = PATH_MAX + BUILD_ID_MAX_SIZE,
};

static int richness(const struct candidate *file)
{
	return file->fd < 0 ? -1 : 2 * file->has_dwarf + file->has_symbols;
}

bool goal_is_met(const struct search *search)
{
	const struct candidate *code = &search->code;
	const struct candidate *debug = &search->debug;
	if (search->goal == FIND_CODE)
		return code->fd >= 0;
	if (search->goal == FIND_SYMBOLS)
		return (code->fd >= 0 && code->has_symbols) || (debug->fd >= 0 && debug->has_symbols);
	return (code->fd >= 0 && code->has_dwarf) || (debug->fd >= 0 && debug->has_dwarf);
}

/* Returns a copy of a link section's bytes, which the caller frees, and a cursor over them: empty if there are none. */
static char *read_link(const struct elf_file *elf, const struct elf_section *section, struct cursor *ret)
{
	*ret = (struct cursor){};
	if (!section || section->header.sh_size > MAX_LINK_SIZE)
		return nullptr;
	char *bytes = xmalloc(section->header.sh_size);
	ssize_t size = fd_read_at(elf->fd, bytes, section->header.sh_size, section->header.sh_offset);
	*ret = cursor_over(bytes, (size_t)MAX(size, 0));
	ret->swap = elf->swap;
	return bytes;
}

static char *read_debug_link(const struct elf_file *elf, uint32_t *crc_ret)
{
	struct cursor link;
	CLEANUP(freep) char *bytes = read_link(elf, elf_file_section(elf, ".gnu_debuglink"), &link);
	const char *name = cursor_string(&link);
	cursor_bytes(&link, -(strlen(name) + 1) % sizeof(*crc_ret));
	*crc_ret = cursor_u32(&link);
	return link.overrun || !name[0] ? nullptr : xstrdup(name);
}

char *read_supplement_link(const struct elf_file *elf, struct build_id *id_ret)
{
	const struct elf_section *section = elf_file_supplement_link(elf);
	struct cursor link;
	CLEANUP(freep) char *bytes = read_link(elf, section, &link);
	struct build_id id;
	const char *name = elf_parse_supplement_link(section, link, &id);
	if (!name[0])
		return nullptr;
	*id_ret = id;
	return xstrdup(name);
}

static bool has_linked_crc(const struct candidate *code, const struct candidate *debug)
{
	uint32_t wanted;
	CLEANUP(freep) char *name = read_debug_link(&code->elf, &wanted);
	if (!name)
		return false;
	CLEANUP(freep) char *chunk = xmalloc(CRC_CHUNK);
	uint32_t crc = 0;
	ssize_t got;
	for (uint64_t offset = 0; (got = fd_read_at(debug->fd, chunk, CRC_CHUNK, offset)) > 0; offset += (uint64_t)got)
		crc = libdeflate_crc32(crc, chunk, (size_t)got);
	return crc == wanted;
}

static const struct elf_section *next_code_section(const struct elf_file *elf, size_t *index)
{
	while (*index < elf->sections.count) {
		const struct elf_section *section = &elf->sections.items[(*index)++];
		if (elf_section_is_code(section) && section->header.sh_size)
			return section;
	}
	return nullptr;
}

static bool sections_fit(const struct elf_file *code, const struct elf_file *debug)
{
	for (size_t i = 0, j = 0; code->sections.count;) {
		const struct elf_section *a = next_code_section(code, &i);
		const struct elf_section *b = next_code_section(debug, &j);
		if (!a || !b)
			return a == b;
		if (a->header.sh_addr != b->header.sh_addr || a->header.sh_size != b->header.sh_size)
			return false;
	}
	return true;
}

static bool belongs_to_code(struct search *search, const struct candidate *candidate)
{
	const struct candidate *code = &search->code;
	if (!code->id.size || !build_id_equal(&code->id, &candidate->id)) {
		if (!(code->id.size && candidate->id.size) && has_linked_crc(code, candidate))
			return true;
		return refuse(search, candidate->path, "it belongs to another build");
	}
	if (!sections_fit(&code->elf, &candidate->elf))
		return refuse(search, candidate->path, "it has the build id, but its sections do not fit the code");
	if (!candidate->has_code || !code->elf.sections.count || search->identity->kind != BINARY_FILE)
		return true;
	struct fingerprint ours;
	struct fingerprint theirs;
	if (!candidate_fingerprint(search, code, &ours) || !candidate_fingerprint(search, candidate, &theirs))
		return false;
	return hash128_equal(ours.code, theirs.code) ||
	       refuse(search, candidate->path, "it has the build id, but other code");
}

void offer_debug(struct search *search, struct candidate *candidate)
{
	if (richness(candidate) <= MAX(0, MAX(richness(&search->code), richness(&search->debug))))
		return;
	if (search->code.fd >= 0) {
		if (belongs_to_code(search, candidate))
			accept_candidate(search, candidate, &search->debug);
	} else if (search->id_is_shared && !(candidate->has_code && search->has_fingerprint)) {
		refuse(search, candidate->path, "other code has that build id too, and nothing tells which ran");
	} else if (candidate->has_code) {
		offer_code(search, candidate);
	} else if (check_id(search, candidate)) {
		accept_candidate(search, candidate, &search->debug);
	}
}

static void try_debug(struct search *search, const struct root *root, const char *path)
{
	CANDIDATE(candidate);
	if (!goal_is_met(search) && open_elf(search, root, path, &candidate))
		offer_debug(search, &candidate);
}

static void try_caches(struct search *search, enum store_role role)
{
	struct entry_key key = { search->id, search->fingerprint.content };
	struct fingerprint code;
	if (!key.id.size && !search->has_fingerprint && caches_hold_files_without_id(search) &&
	    candidate_fingerprint(search, &search->code, &code))
		key.content = code.content;
	CLEANUP(cached_files_release) struct cached_files files = list_cached(search, &key, role);
	const char *code_path = search->code.fd >= 0 ? search->code.path : "";
	VEC_FOR_EACH (file, &files) {
		CANDIDATE(candidate);
		if (goal_is_met(search) || text_equal(file->path, code_path) ||
		    !open_cached(search, file, true, &candidate))
			continue;
		if (!candidate.foreign || starts_with(code_path, file->entry))
			offer_debug(search, &candidate);
	}
}

static const char *path_by_id(struct search *search)
{
	struct build_id_text id = build_id_format(&search->id);
	return SEARCH_PRINTF(search, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id.text, id.text + 2);
}

static void try_beside(struct search *search, const struct root *root, const char *path, const char *name)
{
	int length = (int)(path_base(path) - path);
	try_debug(search, root, SEARCH_PRINTF(search, "%.*s%s", length, path, name));
	try_debug(search, root, SEARCH_PRINTF(search, "%.*s.debug/%s", length, path, name));
	try_debug(search, root, SEARCH_PRINTF(search, DEBUG_DIRECTORY "%.*s%s", length, path, name));
}

static void try_root(struct search *search, const struct root *root)
{
	const char *path = recorded_path(search);
	if (search->id.size)
		try_debug(search, root, path_by_id(search));
	if (path[0] != '/')
		return;
	uint32_t crc;
	CLEANUP(freep) char *linked = search->code.fd >= 0 ? read_debug_link(&search->code.elf, &crc) : nullptr;
	if (linked) {
		try_beside(search, root, path, path_base(linked));
		if (root->fd < 0)
			try_debug(search, root, path_base(linked));
	}
	if (!search->id.size)
		return;
	try_beside(search, root, path, path_base(path));
	try_beside(search, root, path, SEARCH_PRINTF(search, "%s.debug", path_base(path)));
	if (starts_with(path, "/usr/lib/"))
		try_debug(search, root, SEARCH_PRINTF(search, DEBUG_DIRECTORY "%s", path + strlen("/usr")));
}

/* From here on it is the id of the code that counts, at its full length. */
static bool wants_debug_file(struct search *search)
{
	if (search->code.fd >= 0)
		search->id = search->code.id;
	return !goal_is_met(search) && (search->code.fd >= 0 || search->id.size);
}

void find_local_debug(struct search *search)
{
	if (!wants_debug_file(search))
		return;
	try_caches(search, STORE_DEBUG);
	if (search->id.size && !goal_is_met(search))
		try_caches(search, STORE_ELF);
	if (!goal_is_met(search))
		try_root(search, &search->finder->root);
	if (!goal_is_met(search) && search->finder->root.fd >= 0 && search->id.size)
		try_debug(search, &OWN_ROOT, path_by_id(search));
	/* A container's debug files count only for its own binaries. */
	if (!goal_is_met(search) && search->code.fd >= 0 && search->code.foreign && open_process_root(search))
		try_root(search, &search->process_root);
}

void download_debug(struct search *search)
{
	CANDIDATE(candidate);
	if (wants_debug_file(search) && download_elf(search, DOWNLOAD_DEBUG_INFO, &candidate))
		offer_debug(search, &candidate);
	/* A server offers a file that has symbols but no DWARF only as an executable. */
	bool named = MAX(richness(&search->code), richness(&search->debug)) > 0;
	if (!named && search->code.fd >= 0 && search->identity->kind == BINARY_FILE && wants_debug_file(search) &&
	    download_elf(search, DOWNLOAD_EXECUTABLE, &candidate))
		offer_debug(search, &candidate);
}

static bool offer_supplement(struct search *search, struct candidate *candidate)
{
	return check_id(search, candidate) && accept_candidate(search, candidate, &search->debug);
}

/* The directory, with its slash, that a file is in or was cached from. A link to the file does not count. */
static const char *home_of(struct search *search, const char *path)
{
	for (const char **cache = search->finder->caches; *cache; cache++) {
		if (!starts_with(path, *cache) || path[strlen(*cache)] != '/')
			continue;
		char *original = arena_strdup(&search->found->arena, path + strlen(*cache));
		return SEARCH_PRINTF(search, "%s/", dirname(dirname(dirname(original)))); /* less NAME/KEY/ROLE */
	}
	CLEANUP(freep) char *real = realpath(path, nullptr);
	return real ? SEARCH_PRINTF(search, "%s/", dirname(real)) : "";
}

void search_supplement(struct search *search, const char *name, const char *debug_path)
{
	if (!search->id.size)
		return;
	CANDIDATE(candidate);
	CLEANUP(cached_files_release)
	struct cached_files files = list_cached(search, &(struct entry_key){ .id = search->id }, STORE_DEBUG);
	VEC_FOR_EACH (file, &files)
		if (open_cached(search, file, true, &candidate) && offer_supplement(search, &candidate))
			return;
	const char *beside =
		name[0] == '/' || !debug_path ? name : SEARCH_PRINTF(search, "%s%s", home_of(search, debug_path), name);
	const struct {
		const struct root *root;
		const char *path;
	} places[] = { { &OWN_ROOT, beside },
		       { &search->finder->root, name },
		       { &search->finder->root, path_by_id(search) } };
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (open_elf(search, places[i].root, places[i].path, &candidate) &&
		    offer_supplement(search, &candidate))
			return;
	if (download_elf(search, DOWNLOAD_DEBUG_INFO, &candidate))
		offer_supplement(search, &candidate);
}
