#include "collect/pack.h"

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/log.h"
#include "base/table.h"
#include "cache/layout.h"
#include "collect/unpack.h"
#include "fetch.h"
#include "json.h"
#include "members.h"
#include "scratch.h"
#include "tar_writer.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

/* Something to pack: a link if it has a `target`, otherwise the file at `source`. */
struct item {
	const char *name, *source, *target;
};

struct manifest {
	VEC(struct item) items;
	struct string_pool names;
	struct arena arena;
	uint64_t size;
	mode_t mode; /* whom all of the files let read */
};

#define MANIFEST(name) CLEANUP(manifest_release) struct manifest name = { .mode = DEFFILEMODE }

static void manifest_release(struct manifest *manifest)
{
	VEC_RELEASE(&manifest->items);
	string_pool_release(&manifest->names);
	arena_release(&manifest->arena);
}

/* The first item of a name wins. */
static bool add_item(struct manifest *manifest, struct item item)
{
	if (string_pool_add(&manifest->names, item.name, strlen(item.name)) < manifest->items.count)
		return false;
	item.name = manifest->names.strings.items[manifest->items.count].text;
	VEC_PUSH(&manifest->items, item);
	return true;
}

static void add_file(struct manifest *manifest, const char *name, const char *source)
{
	struct stat status;
	if (stat(source, &status) || !S_ISREG(status.st_mode) ||
	    !add_item(manifest, (struct item){ name, source, nullptr }))
		return;
	manifest->size += (uint64_t)status.st_size;
	if (!(status.st_mode & S_IROTH))
		manifest->mode = S_IRUSR | S_IWUSR;
}

/* Consumes `link`. */
static void add_link(struct manifest *manifest, char *link, const char *entry)
{
	CLEANUP(freep) char *target = layout_link_target(link, entry);
	add_item(manifest, (struct item){ link, nullptr, arena_strdup(&manifest->arena, target) });
	free(link);
}

static void add_entry(struct manifest *manifest, const char *cache, const char *entry, bool with_elf_files)
{
	struct arena *arena = &manifest->arena;
	struct entry_key key;
	if (!layout_parse_key(path_base(entry), &key))
		return;
	for (enum store_role role = 0; role < STORE_ROLE_COUNT; role++) {
		if (!with_elf_files && (role == STORE_ELF || role == STORE_DEBUG))
			continue;
		const char *name = arena_printf(arena, "%s/%s", entry, layout_role_name(role));
		const char *source = arena_printf(arena, "%s/%s", cache, name);
		add_file(manifest, name, source);
		struct stamp stamp;
		layout_read_stamp(source, &(struct stat){}, &stamp);
		if (!hash128_is_set(stamp.content))
			continue;
		add_file(manifest, arena_printf(arena, "%s" LAYOUT_STAMP_SUFFIX, name),
			 arena_printf(arena, "%s" LAYOUT_STAMP_SUFFIX, source));
		key.content = stamp.content;
	}
	if (key.id.size > 1)
		add_link(manifest, layout_id_link(&key.id), entry);
	if (hash128_is_set(key.content))
		add_link(manifest, layout_content_link(&key), entry);
}

static struct error *add_recording(struct manifest *manifest, const char *path)
{
	struct arena *arena = &manifest->arena;
	CLEANUP(freep) char *real = realpath(path, nullptr);
	struct stat status;
	if (!real || stat(real, &status) || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return error_new(ERROR_USAGE, "--all needs a recording in a file, and '%s' is none", path);
	if (S_ISREG(status.st_mode)) {
		add_file(manifest, path_base(path), path);
		return nullptr;
	}
	CLEANUP(freep) struct dirent **names = nullptr;
	int count = scandir(real, &names, nullptr, versionsort);
	if (count < 0)
		return error_errno(errno, "cannot read '%s'", path);
	for (int i = 0; i < count; i++) {
		const char *name = names[i]->d_name;
		if (is_part_of_directory_recording(name))
			add_file(manifest, arena_printf(arena, "%s/%s", path_base(real), name),
				 arena_printf(arena, "%s/%s", real, name));
		free(names[i]);
	}
	return nullptr;
}

static struct error *write_item(struct tar_writer *writer, const struct item *item)
{
	if (item->target)
		return tar_writer_add_link(writer, item->name, item->target);
	log_verbose("Packing %s", item->name);
	CLEANUP(fd_closep) int fd = -1;
	TRY(file_open_regular(-1, item->source, &fd, nullptr));
	return tar_writer_add_file(writer, item->name, fd);
}

static struct error *write_archive(const struct manifest *manifest, const char *path)
{
	const struct compression *compression;
	TRY(compression_for_name(path, &compression));
	CLEANUP(atomic_file_release) struct atomic_file file = ATOMIC_FILE_INIT;
	TRY(atomic_file_create(&file, path, manifest->mode));
	CLEANUP(tar_writer_freep) struct tar_writer *writer = nullptr;
	TRY(tar_writer_open(file.fd, path, compression, manifest->size, &writer));
	VEC_FOR_EACH (item, &manifest->items)
		TRY(write_item(writer, item));
	TRY(tar_writer_finish(writer));
	TRY(file_keep_as_old(path));
	return atomic_file_commit(&file);
}

/* The first word of each line is an id. buildid-list leaves its columns blank where there is none. */
static struct error *read_exclusions(const char *path, struct string_pool *ret)
{
	CLEANUP(string_list_release) struct string_list lines = {};
	TRY(string_list_read(&lines, path));
	for (size_t number = 1; number <= lines.count; number++) {
		char *line = lines.items[number - 1];
		char *word = line + strspn(line, " \t");
		word[strcspn(word, " \t")] = '\0';
		if (!*word || *word == '#' || word >= line + 2 * BUILD_ID_PERF_SIZE)
			continue;
		struct build_id id;
		if (!build_id_parse(word, &id))
			return error_new(ERROR_CORRUPT, "cannot read '%s': line %zu: '%s' is not a build id", path,
					 number, word);
		id = build_id_for_perf(&id);
		string_pool_add(ret, id.bytes, id.size);
	}
	return nullptr;
}

struct packing {
	struct pack_options options; /* with the defaults filled in */
	char *default_output;
	const char *scratch; /* Null unless it is needed */
	bool nested; /* the entries go in an archive of their own, as in perf's --all */
	struct string_pool excluded;
};

static void packing_release(struct packing *packing)
{
	free(packing->default_output);
	string_pool_release(&packing->excluded);
}

static struct error *choose_names(struct packing *packing)
{
	struct pack_options *options = &packing->options;
	const char *input = options->replay.input.path = options->replay.input.path ?: "perf.data";
	if (path_is_archive(input))
		return error_new(ERROR_USAGE,
				 "'%s' is compressed or an archive, not a recording; --unpack takes archives", input);
	if (text_equal(input, "-") && (!options->output || options->with_recording))
		return error_new(ERROR_USAGE, "a recording on standard input needs -o, and cannot go with --all");
	size_t length = strlen(input);
	while (length > 1 && input[length - 1] == '/')
		length--;
	packing->default_output = xasprintf("%.*s.tar.bz2", (int)length, input);
	options->output = options->output ?: packing->default_output;
	const struct compression *compression;
	TRY(compression_for_name(options->output, &compression));
	if (path_is_recording(options->output))
		return error_new(ERROR_USAGE, "'%s' is a recording: choose another name for the archive",
				 options->output);
	packing->nested = options->with_recording && fnmatch("perf.all*.tar.bz2", path_base(options->output), 0) == 0;
	return nullptr;
}

/* Without a cache that we may write to, a temporary one collects the entries. */
static struct error *choose_cache(struct packing *packing)
{
	struct finder_options *finder = &packing->options.replay.finder;
	finder->cache_vmlinux = (finder->cache_vmlinux || finder->vmlinux) && !finder->ignore_vmlinux;
	if (finder->cache_directory)
		error_free(make_directories(finder->cache_directory, ACCESSPERMS & ~(S_IWGRP | S_IWOTH)));
	bool writable = finder->cache_directory && access(finder->cache_directory, W_OK) == 0;
	if (!writable || packing->nested)
		TRY(scratch_directory_new(nullptr, &packing->scratch));
	if (!writable) {
		finder->archive_directory = finder->cache_directory;
		finder->cache_directory = packing->scratch;
	}
	return nullptr;
}

static void drop_excluded(struct fetched_list *files, const struct string_pool *excluded)
{
	size_t kept = 0;
	VEC_FOR_EACH (file, files) {
		struct build_id id = collected_id(file->binary);
		if (string_pool_find(excluded, id.bytes, id.size) == NO_INDEX)
			files->items[kept++] = *file;
	}
	files->count = kept;
}

/* Returns whether it will have its names on the other machine. */
static bool report_gaps(const struct fetched *file, uint64_t total_samples)
{
	const struct identity *identity = &file->binary->identity;
	struct build_id id = collected_id(file->binary);
	double share = percent_of(file->samples, total_samples);
	if (file->problem) {
		log_warning("missing from the archive: %s%s%s (%.2f%% of the samples): %s", build_id_format(&id).text,
			    id.size ? " " : "", identity->path, share, file->problem);
		return false;
	}
	bool known_by_kernel = identity->kind == BINARY_VDSO && file->binary->origin.kernel_id.size;
	if (!id.size && !known_by_kernel && identity->kind != BINARY_JIT && identity->fate != FILE_FINGERPRINTED)
		log_warning("the recording has no build id for %s (%.2f%% of the samples), so another machine cannot "
			    "recognize it; 'idperf inject --buildid-mmap2' adds one",
			    identity->path, share);
	return true;
}

static struct error *write_archives(const struct packing *packing, struct manifest *entries)
{
	const struct pack_options *options = &packing->options;
	if (!packing->nested) {
		if (options->with_recording)
			TRY(add_recording(entries, options->replay.input.path));
		return write_archive(entries, options->output);
	}
	MANIFEST(outer);
	const char *inner = arena_printf(&outer.arena, "%s/" NESTED_ARCHIVE, packing->scratch);
	TRY(add_recording(&outer, options->replay.input.path));
	TRY(write_archive(entries, inner));
	add_file(&outer, NESTED_ARCHIVE, inner);
	return write_archive(&outer, options->output);
}

static void report_result(const struct pack_options *options, size_t packed, size_t wanted)
{
	struct stat status = {};
	stat(options->output, &status);
	log_info("[ idperf archive: Wrote %s (%s) with %s%zu of %zu binaries ]", options->output,
		 format_size((uint64_t)status.st_size).text, options->with_recording ? "the recording and " : "",
		 packed, wanted);
	log_info("On the other machine, run: idperf %s %s", options->with_recording ? "report -i" : "archive --unpack",
		 path_base(options->output));
}

struct error *archive_pack(const struct pack_options *given)
{
	CLEANUP(packing_release) struct packing packing = { .options = *given };
	const struct pack_options *options = &packing.options;
	const struct finder_options *finder = &options->replay.finder;
	TRY(choose_names(&packing));
	if (options->exclusions)
		TRY(read_exclusions(options->exclusions, &packing.excluded));
	TRY(choose_cache(&packing));

	CLEANUP(collection_release) struct collection collection = {};
	TRY(collection_read(&options->replay, COLLECT_HIT, &collection));
	CLEANUP(fetched_list_release) struct fetched_list files = {};
	fetched_list_init(&files, &collection);
	drop_excluded(&files, &packing.excluded);
	fetch_all(&files, finder);

	MANIFEST(manifest);
	size_t packed = 0;
	VEC_FOR_EACH (file, &files) {
		packed += report_gaps(file, collection.samples);
		VEC_FOR_EACH (entry, &file->entries)
			add_entry(&manifest, finder->cache_directory, *entry,
				  !starts_with(*entry, LAYOUT_KERNEL) || finder->cache_vmlinux);
	}
	if (!manifest.items.count)
		return error_new(ERROR_NOT_FOUND, "there is nothing to pack for '%s': %s", options->replay.input.path,
				 files.count		   ? "none of its binaries was found" :
				 collection.binaries.count ? "all of its binaries are excluded" :
							     "no sample fell in any binary");
	TRY(write_archives(&packing, &manifest));
	report_result(options, packed, files.count);
	return nullptr;
}
