#include "base/file.h"
#include "search.h"

#include <dirent.h>
#include <unistd.h>

enum { MAX_FILES_WITH_ONE_ID = 64 };

struct listing {
	struct search *search;
	const char *cache;
	enum store_role role;
	struct cached_files files;
};

/* `fallback` lists the link's own path when it cannot be read, so that the attempt shows where we looked. */
static void add_link(struct listing *listing, const char *link, bool fallback)
{
	struct search *search = listing->search;
	CLEANUP(freep) char *entry = layout_read_link(listing->cache, link);
	if (!entry && !fallback)
		return;
	struct cached_file file = { .entry = SEARCH_PRINTF(search, "%s/%s", listing->cache, entry ?: link) };
	VEC_FOR_EACH (listed, &listing->files)
		if (text_equal(listed->entry, file.entry))
			return;
	/* In perf's old layout the link leads to the file itself. */
	struct stat status;
	bool is_file = listing->role != STORE_DEBUG && stat(file.entry, &status) == 0 && S_ISREG(status.st_mode);
	file.path = is_file ? file.entry : SEARCH_PRINTF(search, "%s/%s", file.entry, layout_role_name(listing->role));

	CLEANUP(freep) char *usual = layout_entry(search->identity->path, &(struct entry_key){});
	size_t length = (size_t)(path_base(usual) - usual);
	file.same_path = entry && (size_t)(path_base(entry) - entry) == length && memcmp(entry, usual, length) == 0;
	VEC_PUSH(&listing->files, file);
}

static int is_hash(const struct dirent *name)
{
	struct hash128 hash;
	return hash128_parse(name->d_name, &hash);
}

static void add_links_of_id(struct listing *listing, const struct build_id *id)
{
	CLEANUP(freep) char *link = layout_id_link(id);
	add_link(listing, link, true);
	/* An old perf pads a short id with zeros, though it caches the file under the short one. */
	static const uint8_t short_sizes[] = { 16, 8 };
	for (size_t i = 0; id->size == BUILD_ID_PERF_SIZE && i < ARRAY_SIZE(short_sizes); i++) {
		struct build_id unpadded = *id;
		unpadded.size = short_sizes[i];
		memset(unpadded.bytes + unpadded.size, 0, sizeof(unpadded.bytes) - unpadded.size);
		CLEANUP(freep) char *short_link = layout_id_link(&unpadded);
		if (build_id_matches(id, &unpadded))
			add_link(listing, short_link, false);
	}

	CLEANUP(freep) char *links = layout_content_link(&(struct entry_key){ .id = *id });
	CLEANUP(freep) struct dirent **names = nullptr;
	int count = scandir(SEARCH_PRINTF(listing->search, "%s/%s", listing->cache, links), &names, is_hash, alphasort);
	for (int i = 0; i < count; i++) {
		if (i < MAX_FILES_WITH_ONE_ID)
			add_link(listing, SEARCH_PRINTF(listing->search, "%s/%s", links, names[i]->d_name), false);
		free(names[i]);
	}
}

struct cached_files list_cached(struct search *search, const struct entry_key *key, enum store_role role)
{
	struct listing listing = { .search = search, .role = role };
	CLEANUP(freep) char *link = hash128_is_set(key->content) ? layout_content_link(key) : nullptr;
	for (const char **cache = search->finder->caches; link && (listing.cache = *cache); cache++)
		add_link(&listing, link, !key->id.size);
	for (const char **cache = search->finder->caches; key->id.size && (listing.cache = *cache); cache++)
		add_links_of_id(&listing, &key->id);
	return listing.files;
}

bool caches_hold_files_without_id(struct search *search)
{
	CLEANUP(freep) char *links = layout_content_link(&(struct entry_key){});
	for (const char **cache = search->finder->caches; *cache; cache++)
		if (access(SEARCH_PRINTF(search, "%s/%s", *cache, links), F_OK) == 0)
			return true;
	return false;
}

void cached_files_release(struct cached_files *files)
{
	VEC_RELEASE(files);
}

bool open_cached(struct search *search, const struct cached_file *file, bool is_elf, struct candidate *ret)
{
	if (!(is_elf ? open_elf : open_file)(search, &OWN_ROOT, file->path, ret))
		return false;
	ret->cached = true;
	/* An entry's debug file is as foreign as its binary. */
	struct stamp stamp = {};
	if (is_elf)
		layout_read_stamp(SEARCH_PRINTF(search, "%s/%s", file->entry, layout_role_name(STORE_ELF)),
				  &(struct stat){}, &stamp);
	ret->foreign = stamp.foreign;
	return true;
}
