#include "collect/list.h"

#include "base/file.h"
#include "explain.h"
#include "json.h"

#include <elf.h>

void list_line(struct outbuf *out, const struct build_id *id, const char *path)
{
	outbuf_printf(out, "%-*s ", 2 * BUILD_ID_PERF_SIZE, build_id_format(id).text);
	outbuf_safe(out, path);
	outbuf_char(out, '\n');
}

static struct error *read_file_id(const char *path, struct build_id *ret)
{
	CLEANUP(fd_closep) int fd = -1;
	TRY(file_open_regular(-1, path, &fd, nullptr));
	TRY(error_wrap(elf_read_build_id(fd, ret), "cannot read '%s'", path));
	return ret->size ? nullptr : error_new(ERROR_NOT_FOUND, "'%s' has no build id", path);
}

struct error *list_elf_files(const char *const *paths, bool json, struct outbuf *out)
{
	struct json_array array = { .out = out };
	struct error *err = nullptr;
	for (const char *const *path = paths; *path; path++) {
		struct build_id id = {};
		err = error_first(err, error_report(read_file_id(*path, &id)));
		if (!id.size)
			continue;
		if (json)
			json_begin_binary(&array, &id, *path);
		else if (paths[1])
			list_line(out, &id, *path);
		else
			outbuf_printf(out, "%s\n", build_id_format(&id).text);
	}
	if (json)
		json_finish(&array);
	return err;
}

static bool path_is_elf(const char *path)
{
	CLEANUP(fd_closep) int fd = -1;
	char magic[SELFMAG] = {};
	error_free(file_open_regular(-1, path, &fd, nullptr));
	return fd >= 0 && fd_read_at(fd, magic, SELFMAG, 0) > 0 && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* One line, or one JSON object. */
struct row {
	struct collected binary;
	size_t order;
};

struct rows {
	struct row *items;
	size_t count, capacity;
};

static int compare_lines(const struct row *a, const struct row *b)
{
	struct build_id ids[] = { collected_id(&a->binary), collected_id(&b->binary) };
	int order = strcmp(a->binary.identity.path, b->binary.identity.path);
	return order ? order : memcmp(&ids[0], &ids[1], sizeof(ids[0]));
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left;
	const struct row *b = right;
	int order = compare_lines(a, b);
	return order ? order : COMPARE(a->order, b->order);
}

static void add_header_table(const struct recording *recording, struct rows *rows)
{
	const struct feature_body *table = &recording->features.bodies[FEATURE_BUILD_ID];
	struct cursor entries = cursor_over(table->bytes, table->size);
	for (struct build_id_entry entry; build_id_entry_next(&entries, &entry);) {
		struct identity identity = { .kind = BINARY_OTHER, .path = entry.name, .id = entry.id };
		VEC_PUSH(rows, { .binary = { .binary = NO_INDEX, .identity = identity }, .order = rows->count });
	}
}

/* The header's table is all there is to list, unless mappings carry ids of their own. */
static bool header_table_suffices(const struct recording *recording)
{
	for (size_t i = 0; i < recording->events.count; i++)
		if (recording->events.items[i].attr.build_id)
			return false;
	return features_has(&recording->features, FEATURE_BUILD_ID);
}

static void print_lines(const struct rows *rows, struct outbuf *out)
{
	VEC_FOR_EACH (row, rows) {
		struct build_id id = collected_id(&row->binary);
		if (row == rows->items || compare_lines(row - 1, row) != 0)
			list_line(out, &id, row->binary.identity.path);
	}
}

static void print_objects(const struct rows *rows, uint64_t total_samples, struct outbuf *out)
{
	struct json_array array = { .out = out };
	for (size_t next = 0; next < rows->count;) {
		struct collected binary = rows->items[next++].binary;
		for (; next < rows->count && collected_same(&binary, &rows->items[next].binary); next++) {
			binary.hits.samples += rows->items[next].binary.hits.samples;
			binary.hits.hit |= rows->items[next].binary.hits.hit;
		}
		json_begin_collected(&array, &binary, total_samples);
	}
	json_finish(&array);
}

static struct error *list_recording(const struct list_options *options, struct outbuf *out)
{
	CLEANUP(collection_release) struct collection collection = {};
	TRY(collection_open(&options->replay, &collection));
	const struct recording *recording = replay_recording(collection.replay);
	bool only_hits = options->with_hits || options->explain;
	if (only_hits || options->json || !header_table_suffices(recording))
		TRY(collection_gather(&collection, only_hits ? COLLECT_HIT : COLLECT_LISTED));
	if (options->explain) {
		explain_collection(&collection, options->json, out);
		return nullptr;
	}

	struct rows rows = {};
	VEC_FOR_EACH (binary, &collection.binaries)
		VEC_PUSH(&rows, { *binary, rows.count });
	if (!only_hits && !options->json)
		add_header_table(recording, &rows);
	VEC_SORT(&rows, compare_rows);
	if (options->json)
		print_objects(&rows, collection.samples, out);
	else
		print_lines(&rows, out);
	VEC_RELEASE(&rows);
	return nullptr;
}

struct error *list_input(const struct list_options *options, struct outbuf *out)
{
	const char *path = options->replay.input.path;
	if (!path || !path_is_elf(path))
		return list_recording(options, out);
	if (options->explain)
		return error_new(ERROR_USAGE, "--explain takes a recording, and '%s' is an ELF file", path);
	return list_elf_files((const char *[]){ path, nullptr }, options->json, out);
}
