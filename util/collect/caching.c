#include "collect/caching.h"

#include "base/log.h"
#include "cache/given.h"
#include "collect/list.h"
#include "collect/unpack.h"
#include "fetch.h"

#include <unistd.h>

static struct error *read_recording(const struct caching *caching, const char *path, enum collection_scope scope,
				    struct collection *ret)
{
	struct replay_options options = caching->replay;
	options.input.path = path;
	options.finder.debuginfod_urls = nullptr;
	return collection_read(&options, scope, ret);
}

static struct error *add_recording(const struct caching *caching, const char *path, enum collection_scope scope)
{
	CLEANUP(collection_release) struct collection collection = {};
	TRY(read_recording(caching, path, scope, &collection));
	CLEANUP(fetched_list_release) struct fetched_list files = {};
	fetched_list_init(&files, &collection);
	fetch_all(&files, &caching->replay.finder);
	size_t failures = 0;
	size_t without_id = 0;
	VEC_FOR_EACH (file, &files) {
		const struct identity *identity = &file->binary->identity;
		struct build_id id = collected_id(file->binary);
		if (!id.size) {
			if (file->problem)
				log_verbose("'%s' has no build id and was not cached: %s", identity->path,
					    file->problem);
			without_id += identity->kind == BINARY_FILE && identity->fate == FILE_PENDING && file->samples;
			continue;
		}
		log_info("%-4s %s %s", file->problem ? "FAIL" : "OK", build_id_format(&id).text, identity->path);
		if (file->problem)
			log_info("     %s", file->problem);
		failures += file->problem != nullptr;
	}
	if (without_id)
		log_warning("the recording has no build id for %zu of its binaries; 'idperf inject --buildid-mmap2' "
			    "adds them",
			    without_id);
	return failures ? error_new(ERROR_REPORTED, "some binaries were not cached") : nullptr;
}

static struct error *add_file(const struct caching *caching, struct finder *finder, const char *verb, const char *path)
{
	if (caching->root < 0 && path_is_archive(path) && !strstr(path_base(path), ".ko."))
		return error_new(ERROR_UNSUPPORTED,
				 "cannot add '%s': if it is an archive, use 'idperf archive --unpack'", path);
	GIVEN_FILE(file);
	TRY(given_file_open(caching->root, path, &file));
	struct error *err = given_file_store(&file, finder);
	const struct fingerprint *fingerprint = &file.fingerprint;
	struct build_id_text label =
		fingerprint->id.size ? build_id_format(&fingerprint->id) : hash128_format(fingerprint->content);
	log_verbose("%s %s %s: %s", verb, label.text, path, err ? "FAIL" : "Ok");
	if (!err && !fingerprint->id.size)
		log_warning("'%s' has no build id: it is kept by its content, which only idperf's recordings know",
			    path);
	return error_wrap(err, "cannot add '%s'", path);
}

static struct error *add_files(const struct caching *caching, const char *verb, const struct string_list *files)
{
	CLEANUP(finder_freep) struct finder *finder = finder_new(&caching->replay.finder);
	struct error *err = nullptr;
	VEC_FOR_EACH (path, files)
		err = error_first(err, error_report(add_file(caching, finder, verb, *path)));
	return err;
}

static bool names_recording(const char *path)
{
	return text_equal(path, "-") || path_is_recording(path);
}

struct error *caching_add(const struct caching *caching, const struct string_list *files)
{
	const char *first = files->items[0];
	bool with_all = files->count == 2 && text_equal(files->items[1], "all");
	/* A recording that is missing must not pass for a list of two files. */
	if (with_all && (names_recording(first) || access("all", F_OK)))
		return add_recording(caching, first, COLLECT_MAPPED);
	VEC_FOR_EACH (path, files) {
		if (!names_recording(*path))
			continue;
		if (files->count == 1)
			return add_recording(caching, first, COLLECT_HIT);
		return error_new(ERROR_USAGE,
				 "syntax error: the recording '%s' must stand alone, or be followed by ',all'", *path);
	}
	return add_files(caching, "Adding", files);
}

/* A file's id and content hash, or the label that stands for a file. */
struct file_keys {
	struct build_id id;
	struct hash128 content;
	bool known;
};

static struct error *read_keys(const struct caching *caching, const char *path, bool allow_label, struct file_keys *ret)
{
	GIVEN_FILE(file);
	struct error *err = given_file_open(caching->root, path, &file);
	*ret = (struct file_keys){ file.fingerprint.id, file.fingerprint.content, !err };
	if (!err || !allow_label || file.fd >= 0 || !build_id_parse(path, &ret->id))
		return err;
	error_free(err);
	ret->known = true;
	return nullptr;
}

struct error *caching_update(const struct caching *caching, const struct string_list *files)
{
	CLEANUP(entry_selection_release) struct entry_selection selection = {};
	CLEANUP(string_list_release) struct string_list readable = {};
	struct error *err = nullptr;
	VEC_FOR_EACH (path, files) {
		struct file_keys keys;
		err = error_first(err, error_report(read_keys(caching, *path, false, &keys)));
		if (!keys.known)
			continue;
		entry_selection_add(&selection, &keys.id, keys.content);
		VEC_PUSH(&readable, xstrdup(*path));
	}
	err = error_first(err, error_report(upkeep_remove(&caching->upkeep, &selection, nullptr)));
	return error_first(err, add_files(caching, "Updating", &readable));
}

struct error *caching_remove(const struct caching *caching, const struct string_list *files)
{
	CLEANUP(entry_selection_release) struct entry_selection selection = {};
	CLEANUP(entry_selection_release) struct entry_selection removed = {};
	CLEANUP(freep) struct file_keys *keys = xcalloc(files->count, sizeof(*keys));
	struct error *err = nullptr;
	for (size_t i = 0; i < files->count; i++) {
		err = error_first(err, error_report(read_keys(caching, files->items[i], true, &keys[i])));
		if (keys[i].known)
			entry_selection_add(&selection, &keys[i].id, keys[i].content);
	}
	err = error_first(err, error_report(upkeep_remove(&caching->upkeep, &selection, &removed)));
	for (size_t i = 0; i < files->count; i++)
		if (keys[i].known && !entry_selection_has(&removed, &keys[i].id, keys[i].content))
			err = error_first(err, error_report(error_new(ERROR_NOT_FOUND, "'%s' is not in the cache",
								      files->items[i])));
	return err;
}

struct error *caching_purge(const struct caching *caching, const struct string_list *paths)
{
	CLEANUP(entry_selection_release) struct entry_selection selection = {};
	CLEANUP(entry_selection_release) struct entry_selection removed = {};
	VEC_FOR_EACH (path, paths) {
		CLEANUP(freep) char *resolved = given_path_resolve(caching->root, *path);
		string_pool_intern(&selection.paths, resolved);
	}
	TRY(upkeep_remove(&caching->upkeep, &selection, &removed));
	VEC_FOR_EACH (path, &selection.paths.strings)
		if (string_pool_find(&removed.paths, path->text, path->length) == NO_INDEX)
			log_warning("nothing was cached from '%s'", path->text);
	return nullptr;
}

struct error *caching_list_missing(const struct caching *caching, const char *recording)
{
	CLEANUP(collection_release) struct collection collection = {};
	TRY(read_recording(caching, recording, COLLECT_LISTED, &collection));
	CLEANUP(fetched_list_release) struct fetched_list files = {};
	fetched_list_init(&files, &collection);
	struct finder_options options = { .cache_directory = caching->upkeep.directory };
	CLEANUP(finder_freep) struct finder *finder = finder_new(&options);
	VEC_FOR_EACH (file, &files) {
		struct build_id id = collected_id(file->binary);
		if (!id.size)
			continue;
		CLEANUP(found_release) struct found found;
		finder_find(finder, &file->binary->identity, &file->binary->origin, FIND_CODE, &found);
		if (!found.cached)
			list_line(caching->upkeep.out, &id, file->binary->identity.path);
	}
	return nullptr;
}

struct error *caching_select_needed(const struct caching *caching, const char *recording,
				    struct entry_selection *selection)
{
	/* Without a cache to look in, none of its entries comes to look recently used. */
	struct caching detached = *caching;
	detached.replay.finder.cache_directory = nullptr;
	CLEANUP(collection_release) struct collection collection = {};
	TRY(read_recording(&detached, recording, COLLECT_MAPPED, &collection));
	VEC_FOR_EACH (binary, &collection.binaries) {
		const struct identity *identity = &binary->identity;
		entry_selection_add(selection, &identity->id, identity->jit[JIT_MAP].content);
		entry_selection_add(selection, &identity->fingerprint.id, identity->fingerprint.content);
		if (identity->id.size)
			continue;
		CLEANUP(found_release) struct found found;
		finder_find(replay_finder(collection.replay), identity, &binary->origin, FIND_CODE, &found);
		entry_selection_add(selection, &found.id, found.process_key);
		entry_selection_add(selection, &found.id, identity->jit[JIT_DUMP].content);
	}
	return nullptr;
}
