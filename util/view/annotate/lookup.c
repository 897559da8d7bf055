#include "lookup.h"

#include "code_file.h"

#include <strings.h>

#define ANONYMOUS "(anonymous namespace)"
constexpr int MAX_SUGGESTIONS = 5;
/* A near name differs in at most one character in this many, or in two. */
constexpr int CHARACTERS_PER_EDIT = 4;
constexpr int LEAST_EDITS = 2;

static bool demangles_to(const char *raw, const char *name, struct outbuf *scratch)
{
	if (text_equal(raw, name))
		return true;
	for (enum demangle_style style = DEMANGLE_SHORT; style <= DEMANGLE_FULL; style++) {
		scratch->size = 0;
		demangle(raw, style, scratch);
		if (text_equal(outbuf_text(scratch), name))
			return true;
	}
	return false;
}

/* "memcpy" finds "memcpy@@GLIBC_2.14", but not the stub "memcpy@plt". */
static bool is_versioned(const char *shown, const char *name)
{
	return starts_with(shown, name) && shown[strlen(name)] == '@' && !ends_with(shown, "@plt");
}

/* Only functions whose raw name has `part` in it are demangled. */
static void find_by_name(struct names *names, const char *name, const char *part, const struct function_list *sampled,
			 struct function_list *ret)
{
	CLEANUP(outbuf_release) struct outbuf scratch = {};
	VEC_FOR_EACH (function, sampled) {
		const char *raw = names_function(names, *function)->symbol.name;
		if (!strstr(raw, part))
			continue;
		const char *shown = names_function_name(names, *function);
		if (text_equal(shown, name) || is_versioned(shown, name) || demangles_to(raw, name, &scratch))
			VEC_PUSH(ret, *function);
	}
}

char *lookup_identifier(const char *name)
{
	const char *start = name, *end = name + strcspn(name, "(<~");
	if (starts_with(end, ANONYMOUS))
		return lookup_identifier(end + strlen(ANONYMOUS));
	for (const char *at = name; at < end; at++)
		if (*at == ':' || *at == ' ')
			start = at + 1;
	return xstrndup(start, (size_t)(end - start));
}

static bool has_symbol(struct symbols *symbols, const char *name)
{
	/* This spares demangling nearly all of them. */
	CLEANUP(freep) char *identifier = lookup_identifier(name);
	CLEANUP(outbuf_release) struct outbuf scratch = {};
	struct symbol_list like = symbols_search(symbols, identifier);
	bool found = false;
	VEC_FOR_EACH (symbol, &like)
		found = found || demangles_to(symbol->name, name, &scratch);
	VEC_RELEASE(&like);
	return found;
}

/* Adds the sampled functions of a binary that have `name` as an alias. Returns whether it has that symbol at all. */
static bool search_binary(struct names *names, uint32_t binary, const char *name, const struct function_list *sampled,
			  struct function_list *ret)
{
	struct symbols *symbols = names_symbols(names, binary);
	if (!symbols)
		return false;
	CLEANUP(code_file_freep) struct code_file *file = code_file_new(names_found(names, binary), symbols);
	uint64_t address;
	if (!file || !code_file_find_alias(file, name, &address))
		return has_symbol(symbols, name);
	VEC_FOR_EACH (number, sampled) {
		const struct function *function = names_function(names, *number);
		if (function->binary == binary && function->symbol.address == address)
			VEC_PUSH(ret, *number);
	}
	return true;
}

struct suggestion {
	size_t distance, rank;
	const char *name;
};

static int compare_suggestions(const void *left, const void *right)
{
	const struct suggestion *a = left, *b = right;
	return a->distance != b->distance ? COMPARE(a->distance, b->distance) : COMPARE(a->rank, b->rank);
}

/* `sampled` has the hottest first, and so do equally near names. */
static void suggest(struct names *names, const char *name, const struct function_list *sampled, struct outbuf *out)
{
	VEC(struct suggestion) near = {};
	size_t length = strlen(name), most = MAX(LEAST_EDITS, length / CHARACTERS_PER_EDIT);
	for (size_t i = 0; i < sampled->count; i++) {
		const char *shown = names_function_name(names, sampled->items[i]);
		size_t distance = strcasestr(shown, name)	? 0 :
				  strlen(shown) > length + most ? SIZE_MAX :
								  text_distance(name, shown);
		if (distance <= most)
			VEC_PUSH(&near, { distance, i, shown });
	}
	VEC_SORT(&near, compare_suggestions);
	if (sampled->count)
		outbuf_string(out, near.count ? "; near names with samples: " : "; the hottest are: ");
	for (size_t i = 0; i < MIN(near.count ? near.count : sampled->count, MAX_SUGGESTIONS); i++)
		outbuf_printf(out, "%s'%s'", i ? ", " : "",
			      near.count ? near.items[i].name : names_function_name(names, sampled->items[i]));
	VEC_RELEASE(&near);
}

static bool is_filtered_out(const struct profile *profile, const char *name)
{
	VEC_FOR_EACH (entry, &profile->entries) {
		uint32_t function = names_symbol(profile->names, entry->leaf);
		if (entry->filtered && function != NO_INDEX &&
		    text_equal(names_function_name(profile->names, function), name))
			return true;
	}
	return false;
}

char *lookup_describe_id(const struct identity *identity, const struct found *found)
{
	const struct build_id *id = identity->id.size ? &identity->id : &found->id;
	return id->size ? xasprintf(" with build id %s", build_id_format(id).text) : xstrdup("");
}

char *lookup_describe_attempts(const struct found *found)
{
	struct outbuf tried = {};
	VEC_FOR_EACH (attempt, &found->attempts) {
		if (!attempt->refusal)
			continue;
		outbuf_printf(&tried, "%s'%s'", tried.size ? ", " : "; tried ", attempt->path);
		if (!attempt->absent)
			outbuf_printf(&tried, " (%s)", attempt->refusal);
	}
	outbuf_text(&tried);
	return tried.data;
}

struct error *lookup_keep_named(const struct profile *profile, const char *name, struct function_list *sampled)
{
	struct names *names = profile->names;
	struct function_list found = {};
	CLEANUP(freep) char *identifier = lookup_identifier(name);
	find_by_name(names, name, identifier, sampled, &found);
	if (!found.count)
		find_by_name(names, name, "", sampled, &found);

	uint32_t holder = NO_INDEX;
	bool some_lack_names = false;
	for (uint32_t binary = 0; !found.count && binary < catalog_count(replay_catalog(profile->replay)); binary++) {
		if (!names_needed(names, binary) || names_representative(names, binary) != binary)
			continue;
		some_lack_names |= names_problem(names, binary) != nullptr;
		if (search_binary(names, binary, name, sampled, &found) && holder == NO_INDEX)
			holder = binary;
	}
	if (found.count) {
		VEC_RELEASE(sampled);
		*sampled = found;
		return nullptr;
	}

	if (is_filtered_out(profile, name))
		return error_new(ERROR_NOT_FOUND, "symbol '%s' has no samples that pass the filters", name);
	CLEANUP(outbuf_release) struct outbuf near = {};
	suggest(names, name, sampled, &near);
	if (holder != NO_INDEX)
		return error_new(ERROR_NOT_FOUND, "symbol '%s' of '%s' has no samples%s", name,
				 names_binary_path(names, holder), outbuf_text(&near));
	return error_new(ERROR_NOT_FOUND, "unknown symbol '%s': no binary with samples has it%s%s", name,
			 some_lack_names ? ", unless one that was not found does" : "", outbuf_text(&near));
}
