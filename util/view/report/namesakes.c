#include "namesakes.h"

#include <inttypes.h>

enum { TAG_DIGITS = 8 };

/* Ways to tell binaries of one name apart, the most helpful first. The last cannot fail. */
enum tag_style { TAG_DIRECTORY, TAG_BUILD_ID, TAG_CONTENT, TAG_NUMBER };

struct named {
	const char *name;
	const char *owner; /* of a function: its binary's name */
	uint32_t number;
};

struct named_list {
	struct named *items;
	size_t count, capacity;
};

struct search {
	struct namesakes *namesakes;
	const struct profile *profile;
	bool binary_is_shown;
};

void namesakes_init(struct namesakes *namesakes, const struct profile *profile)
{
	*namesakes = (struct namesakes){
		.binaries = xcalloc((size_t)catalog_count(replay_catalog(profile->replay)) + 1, sizeof(const char *)),
		.functions = xcalloc((size_t)names_function_count(profile->names) + 1, sizeof(const char *)),
	};
}

void namesakes_release(struct namesakes *namesakes)
{
	free(namesakes->binaries);
	free(namesakes->functions);
	arena_release(&namesakes->arena);
}

static const char *binary_suffix(const struct search *search, uint32_t binary, enum tag_style style, size_t position)
{
	struct arena *arena = &search->namesakes->arena;
	const struct identity *identity = catalog_identity(replay_catalog(search->profile->replay), binary);
	const char *path = names_binary_path(search->profile->names, binary);
	if (style == TAG_DIRECTORY && path_base(path) > path)
		return arena_printf(arena, " (%.*s)", (int)MAX(path_base(path) - path - 1, 1), path);
	const struct build_id *id = profile_build_id(search->profile, binary);
	if (style == TAG_BUILD_ID && id->size)
		return arena_printf(arena, " (%.*s)", TAG_DIGITS, build_id_format(id).text);
	if (style == TAG_CONTENT && identity->fate == FILE_FINGERPRINTED)
		return arena_printf(arena, " (%0*" PRIx32 ")", TAG_DIGITS,
				    (uint32_t)(identity->fingerprint.content.high >> 32));
	return style == TAG_NUMBER ? arena_printf(arena, " (#%zu)", position + 1) : nullptr;
}

static void tag_binaries(const struct search *search, const struct named *group, size_t count)
{
	for (enum tag_style style = 0;; style++) {
		CLEANUP(string_pool_release) struct string_pool distinct = {};
		for (size_t i = 0; i < count; i++) {
			const char *suffix = binary_suffix(search, group[i].number, style, i);
			search->namesakes->binaries[group[i].number] = suffix;
			if (suffix)
				string_pool_intern(&distinct, suffix);
		}
		if (distinct.strings.count == count)
			return;
	}
}

static void tag_functions(const struct search *search, const struct named *group, size_t count)
{
	struct namesakes *namesakes = search->namesakes;
	CLEANUP(u64_map_release) struct u64_map per_binary = {};
	for (size_t i = 0; i < count; i++)
		++*u64_map_ensure(&per_binary, names_function(search->profile->names, group[i].number)->binary, 0);
	for (size_t i = 0; i < count; i++) {
		const struct function *function = names_function(search->profile->names, group[i].number);
		const char *suffix = nullptr;
		if (per_binary.entries.count > 1 && !search->binary_is_shown)
			suffix = namesakes->binaries[function->binary];
		if (*u64_map_ensure(&per_binary, function->binary, 0) > 1)
			suffix = arena_printf(&namesakes->arena, "%s (%#" PRIx64 ")", suffix ? suffix : "",
					      function->symbol.address);
		namesakes->functions[group[i].number] = suffix;
	}
}

static int compare_names(const struct named *a, const struct named *b)
{
	return strcmp(a->name, b->name) ?: strcmp(a->owner, b->owner);
}

static int compare_named(const void *first, const void *second)
{
	const struct named *a = first;
	const struct named *b = second;
	return compare_names(a, b) ?: COMPARE(a->number, b->number);
}

/* Leaves only those whose name occurs twice, so that sorting them costs next to nothing. */
static void keep_repeated(struct named_list *list)
{
	CLEANUP(u64_map_release) struct u64_map counts = {};
	CLEANUP(freep) uint64_t *hashes = xcalloc(list->count + 1, sizeof(*hashes));
	for (size_t i = 0; i < list->count; i++) {
		hashes[i] = hash_bytes(list->items[i].name, strlen(list->items[i].name));
		++*u64_map_ensure(&counts, hashes[i], 0);
	}
	size_t kept = 0;
	for (size_t i = 0; i < list->count; i++)
		if (*u64_map_ensure(&counts, hashes[i], 0) > 1)
			list->items[kept++] = list->items[i];
	list->count = kept;
}

/* Consumes the list. */
static void tag_groups(const struct search *search, struct named_list *list,
		       void (*tag)(const struct search *, const struct named *, size_t))
{
	keep_repeated(list);
	VEC_SORT(list, compare_named);
	for (size_t start = 0, end; start < list->count; start = end) {
		for (end = start + 1; end < list->count && !compare_names(&list->items[start], &list->items[end]);)
			end++;
		if (end - start > 1)
			tag(search, &list->items[start], end - start);
	}
	VEC_RELEASE(list);
}

void namesakes_find(struct namesakes *namesakes, const struct histogram *histogram, bool by_path)
{
	const struct profile *profile = histogram->profile;
	struct names *names = profile->names;
	const char *(*name_of)(struct names *, uint32_t) = by_path ? names_binary_path : names_binary_name;
	CLEANUP(freep) bool *met_binary = xcalloc((size_t)catalog_count(replay_catalog(profile->replay)) + 1, 1);
	CLEANUP(freep) bool *met_function = xcalloc((size_t)names_function_count(names) + 1, 1);
	struct named_list binaries = {};
	struct named_list functions = {};
	for (uint32_t row = 0; row < histogram->rows.count; row++) {
		const struct spot *spot = histogram_spot(histogram, row);
		if (spot->binary != NO_INDEX && !met_binary[spot->binary]) {
			met_binary[spot->binary] = true;
			VEC_PUSH(&binaries, { name_of(names, spot->binary), "", spot->binary });
		}
		if (spot->function != NO_INDEX && !met_function[spot->function]) {
			met_function[spot->function] = true;
			/* By the raw name: overloads and template instances look alike in perf too. */
			const struct function *function = names_function(names, spot->function);
			if (!function->inlined)
				VEC_PUSH(&functions,
					 { function->symbol.name, name_of(names, function->binary), spot->function });
		}
	}
	struct search search = { namesakes, profile, field_list_has(&histogram->options.keys, FIELD_DSO) };
	tag_groups(&search, &binaries, tag_binaries);
	tag_groups(&search, &functions, tag_functions);
}
