/*
 * The kernel's own symbols are listed in order of address, so a look-up bisects the text itself and a report reads a
 * few hundred of its lines. A module's lines are in no order: they, and a file that is not as the kernel wrote it,
 * are parsed into an index that the same look-up bisects.
 */
#include "backend.h"
#include "lines.h"

#include "base/file.h"
#include "base/keyed.h"
#include "base/table.h"

#include <unistd.h>

enum {
	PAGE = 4096,
	ORDER_PROBES = 32,
	SMALL_FILE = 256 << 10, /* indexed in no time, and no kernel's whole list */
	/* Limits on what a bisection reads around one place; past them, the file is indexed instead. */
	MAX_LINE = 1024,
	MAX_WALK = 512,
	MAX_MATCHES = 1024,
	NEIGHBOURHOOD = 128, /* bytes of code, which mostly belong to one function */
};

struct line {
	uint64_t address;
	char type;
	struct span name, module;
};

struct indexed_line {
	uint64_t address;
	const char *start;
};

struct kallsyms {
	struct symbols symbols;
	struct mapped_file mapping;
	struct outbuf copy;
	struct span text;
	struct span ordered; /* the kernel's lines, while they are trusted to be in order; otherwise empty */
	char *module;
	bool indexed;
	struct symbol recent; /* the last one found: look-ups come in order of address */
	VEC(struct symbol) found;
	struct u64_map found_near; /* the last of those in each NEIGHBOURHOOD */
	VEC(struct indexed_line) index; /* the last line of each address */
	uint64_t shift; /* from the file's addresses to offsets */
	struct string_pool names;
};

/* Parses the first line of `text` and removes it. */
static bool take_line(struct span *text, struct line *ret)
{
	struct span line = span_take_line(text);
	if (!span_take_hex(&line, &ret->address) || span_length(line) < 3 || !is_blank(line.start[1]))
		return false;
	ret->type = *line.start++;
	span_skip_blanks(&line);
	ret->name = line;
	ret->module = (struct span){ line.end, line.end };
	const char *bracket = line.end[-1] == ']' ? memrchr(line.start, '[', span_length(line)) : nullptr;
	if (bracket && bracket > line.start && is_blank(bracket[-1])) {
		ret->module = (struct span){ bracket + 1, line.end - 1 };
		for (ret->name.end = bracket; is_blank(ret->name.end[-1]);)
			ret->name.end--;
	}
	return true;
}

static bool is_text(const struct line *line)
{
	return line->type && strchr("TtWw", line->type);
}

static bool gives_name(const struct line *line)
{
	return (is_text(line) || (line->type && strchr("DdBb", line->type))) && *line->name.start != '$';
}

/* `-` and `_` are the same in a module's name. */
static bool is_ours(const struct kallsyms *kallsyms, const struct line *line)
{
	const char *wanted = kallsyms->module;
	if (span_length(line->module) != strlen(wanted))
		return false;
	for (const char *at = line->module.start; *wanted; at++, wanted++)
		if (*at != *wanted && !(*at == '_' && *wanted == '-'))
			return false;
	return true;
}

/* The line of `text` that holds `at`, which must be a whole one of bounded length. */
static bool line_around(struct span text, const char *at, struct span *extent, struct line *ret)
{
	size_t before = MIN((size_t)(at - text.start), MAX_LINE);
	const char *newline = memrchr(at - before, '\n', before);
	struct span rest = { newline ? newline + 1 : text.start, at + MIN((size_t)(text.end - at), MAX_LINE) };
	extent->start = rest.start;
	bool parsed = (newline || before < MAX_LINE) && take_line(&rest, ret);
	extent->end = rest.start;
	return parsed && (extent->end == text.end || extent->end[-1] == '\n');
}

/* The start of the first line that is a module's or lies above `address`; null if a line is malformed or astray. */
static const char *bisect(struct span text, uint64_t address)
{
	uint64_t lowest = 0;
	uint64_t highest = UINT64_MAX;
	while (text.start < text.end) {
		struct span extent;
		struct line line;
		if (!line_around(text, text.start + span_length(text) / 2, &extent, &line))
			return nullptr;
		if (span_length(line.module)) {
			text.end = extent.start;
		} else if (line.address < lowest || line.address > highest) {
			return nullptr;
		} else if (line.address > address) {
			text.end = extent.start;
			highest = line.address;
		} else {
			text.start = extent.end;
			lowest = line.address;
		}
	}
	return text.start;
}

/* Do lines from all over the text belong to the kernel and ascend? */
static bool looks_ordered(struct span text)
{
	uint64_t previous = 0;
	for (size_t probe = 0; probe <= ORDER_PROBES; probe++) {
		struct span extent;
		struct line line;
		if (!line_around(text, text.start + (span_length(text) - 1) * probe / ORDER_PROBES, &extent, &line) ||
		    span_length(line.module) || line.address < previous)
			return false;
		previous = line.address;
	}
	return previous != 0;
}

static void build_index(struct kallsyms *kallsyms, struct span text)
{
	kallsyms->indexed = true;
	while (text.start < text.end) {
		const char *start = text.start;
		struct line line;
		if (take_line(&text, &line) && line.address && is_ours(kallsyms, &line) && gives_name(&line))
			VEC_PUSH(&kallsyms->index, { line.address, start });
	}
	KEYED_SORT(&kallsyms->index);
	struct indexed_line *items = kallsyms->index.items;
	size_t kept = 0;
	for (size_t i = 0; i < kallsyms->index.count; i++)
		if (i + 1 == kallsyms->index.count || items[i + 1].address != items[i].address)
			items[kept++] = items[i];
	kallsyms->index.count = kept;
}

/* As in perf, the last symbol reaches to the end of the page after its own. */
static struct symbol make_symbol(struct kallsyms *kallsyms, const struct line *line, const uint64_t *next_address)
{
	uint64_t size = next_address ? *next_address - line->address : -line->address % PAGE + PAGE;
	uint32_t name = string_pool_add(&kallsyms->names, line->name.start, span_length(line->name));
	return (struct symbol){
		.name = kallsyms->names.strings.items[name].text,
		.offset = line->address + kallsyms->shift,
		.size = size,
		.address = line->address + (*kallsyms->module ? 0 : kallsyms->shift),
		.binding = (char)(line->type == 'W' ? 'w' :
				  line->type < 'a'  ? 'g' :
						      'l'),
	};
}

static size_t kallsyms_count(struct symbols *symbols)
{
	struct kallsyms *kallsyms = (struct kallsyms *)symbols;
	if (!kallsyms->indexed)
		build_index(kallsyms, kallsyms->text);
	return kallsyms->index.count;
}

static struct symbol kallsyms_get(struct symbols *symbols, size_t index)
{
	struct kallsyms *kallsyms = (struct kallsyms *)symbols;
	bool is_last = index + 1 == kallsyms_count(symbols);
	struct line line;
	if (!take_line(&(struct span){ kallsyms->index.items[index].start, kallsyms->text.end }, &line))
		return (struct symbol){ .name = "" };
	return make_symbol(kallsyms, &line, is_last ? nullptr : &kallsyms->index.items[index + 1].address);
}

enum walk { WALK_FOUND, WALK_ENDED, WALK_FAILED };

/* Finds the nearest line that gives a name, before or after `boundary`, the place of `address` in the text. */
static enum walk walk(struct span text, const char *boundary, uint64_t address, bool forwards, struct line *ret)
{
	for (size_t steps = 0; steps < MAX_WALK; steps++) {
		if (boundary == (forwards ? text.end : text.start))
			return WALK_ENDED;
		struct span extent;
		if (!line_around(text, forwards ? boundary : boundary - 1, &extent, ret) || span_length(ret->module) ||
		    (ret->address > address) != forwards)
			break;
		if (gives_name(ret))
			return WALK_FOUND;
		boundary = forwards ? extent.end : extent.start;
	}
	return WALK_FAILED;
}

static enum walk find_in_text(struct kallsyms *kallsyms, uint64_t address, struct symbol *ret)
{
	const char *boundary = bisect(kallsyms->ordered, address);
	struct line line;
	enum walk before = boundary ? walk(kallsyms->ordered, boundary, address, false, &line) : WALK_FAILED;
	if (before != WALK_FOUND)
		return before;
	if (!line.address)
		return WALK_ENDED;
	struct line next;
	enum walk after = walk(kallsyms->ordered, boundary, address, true, &next);
	if (after == WALK_FAILED)
		return after;
	*ret = make_symbol(kallsyms, &line, after == WALK_FOUND ? &next.address : nullptr);
	return WALK_FOUND;
}

static bool kallsyms_find(struct symbols *symbols, uint64_t offset, [[maybe_unused]] uint32_t version,
			  struct symbol *ret)
{
	struct kallsyms *kallsyms = (struct kallsyms *)symbols;
	if (offset - kallsyms->recent.offset < kallsyms->recent.size) {
		*ret = kallsyms->recent;
		return true;
	}
	const uint64_t *near = u64_map_find(&kallsyms->found_near, offset / NEIGHBOURHOOD);
	if (near && offset - kallsyms->found.items[*near].offset < kallsyms->found.items[*near].size) {
		*ret = kallsyms->recent = kallsyms->found.items[*near];
		return true;
	}
	uint64_t address = offset - kallsyms->shift;
	enum walk result = kallsyms->indexed ? WALK_FAILED : find_in_text(kallsyms, address, ret);
	if (result == WALK_ENDED)
		return false;
	if (result != WALK_FOUND) {
		size_t rank = kallsyms_count(symbols) ? KEYED_RANK(&kallsyms->index, address) : 0;
		if (!rank)
			return false;
		*ret = kallsyms_get(symbols, rank - 1);
	}
	if (offset - ret->offset >= ret->size)
		return false;
	uint64_t place = *u64_map_ensure(&kallsyms->found_near, offset / NEIGHBOURHOOD, kallsyms->found.count);
	kallsyms->recent = *ret;
	if (place == kallsyms->found.count)
		VEC_PUSH(&kallsyms->found, *ret);
	else
		kallsyms->found.items[place] = *ret;
	return true;
}

static bool kallsyms_search(struct symbols *symbols, const char *part, struct symbol_list *ret)
{
	struct kallsyms *kallsyms = (struct kallsyms *)symbols;
	struct span text = kallsyms->ordered;
	for (size_t matches = 0; !kallsyms->indexed && matches < MAX_MATCHES; matches++) {
		const char *at = memmem(text.start, span_length(text), part, strlen(part));
		if (!at)
			return true;
		struct span extent;
		struct line line;
		struct symbol symbol = {};
		if (at == text.end || !line_around(text, at, &extent, &line))
			break;
		text.start = extent.end;
		if (!kallsyms_find(symbols, line.address + kallsyms->shift, 0, &symbol) || !strstr(symbol.name, part))
			continue;
		if (!ret->count || symbol.offset > ret->items[ret->count - 1].offset)
			VEC_PUSH(ret, symbol);
		else if (symbol.offset < ret->items[ret->count - 1].offset)
			break;
	}
	return false;
}

static void kallsyms_free(struct symbols *symbols)
{
	struct kallsyms *kallsyms = (struct kallsyms *)symbols;
	mapped_file_release(&kallsyms->mapping);
	outbuf_release(&kallsyms->copy);
	string_pool_release(&kallsyms->names);
	VEC_RELEASE(&kallsyms->index);
	VEC_RELEASE(&kallsyms->found);
	u64_map_release(&kallsyms->found_near);
	free(kallsyms->module);
	free(kallsyms);
}

static const struct symbols_backend backend = {
	.free = kallsyms_free,
	.find = kallsyms_find,
	.count = kallsyms_count,
	.get = kallsyms_get,
	.search = kallsyms_search,
};

static struct error *read_text(struct kallsyms *kallsyms, const struct kallsyms_source *source)
{
	TRY(mapped_file_init(&kallsyms->mapping, source->fd, source->path));
	kallsyms->text = span_of_text(kallsyms->mapping.bytes, kallsyms->mapping.size);
	if (kallsyms->mapping.size)
		return nullptr;
	/* /proc/kallsyms has no size. */
	lseek(source->fd, 0, SEEK_SET);
	TRY(fd_read_all(source->fd, source->path, &kallsyms->copy));
	kallsyms->text = span_of_text(kallsyms->copy.data, kallsyms->copy.size);
	return nullptr;
}

static struct error *shift_kernel(struct kallsyms *kallsyms, const struct kallsyms_source *source)
{
	if (!source->reference_symbol || !*source->reference_symbol || !source->reference_address)
		return nullptr;
	for (struct span text = kallsyms->text; text.start < text.end;) {
		struct line line;
		if (take_line(&text, &line) && !span_length(line.module) &&
		    span_is(line.name, source->reference_symbol)) {
			kallsyms->shift = source->reference_address - line.address;
			return nullptr;
		}
	}
	return error_new(ERROR_NOT_FOUND, "cannot place the kernel: '%s' has no symbol '%s'", source->path,
			 source->reference_symbol);
}

static uint64_t lowest_function(const struct kallsyms *kallsyms)
{
	VEC_FOR_EACH (item, &kallsyms->index) {
		struct line line;
		if (take_line(&(struct span){ item->start, kallsyms->text.end }, &line) && is_text(&line))
			return line.address;
	}
	return 0;
}

/* A module's data may lie below its code, where there are no offsets. */
static void shift_module(struct kallsyms *kallsyms, uint64_t start)
{
	size_t below = start ? KEYED_RANK(&kallsyms->index, start - 1) : kallsyms->index.count;
	kallsyms->index.count -= below;
	if (kallsyms->index.count)
		memmove(kallsyms->index.items, kallsyms->index.items + below,
			kallsyms->index.count * sizeof(*kallsyms->index.items));
	kallsyms->shift = -start;
}

struct error *symbols_from_kallsyms(const struct kallsyms_source *source, struct symbols **ret)
{
	struct kallsyms *kallsyms = xcalloc(1, sizeof(*kallsyms));
	kallsyms->symbols = (struct symbols){ &backend, "kallsyms" };
	kallsyms->module = xstrdup(source->module ? source->module : "");
	CLEANUP(symbols_freep) struct symbols *symbols = &kallsyms->symbols;
	TRY(read_text(kallsyms, source));

	struct span text = kallsyms->text;
	const char *modules = span_length(text) > SMALL_FILE ? bisect(text, UINT64_MAX) : nullptr;
	bool ordered = modules && modules > text.start && looks_ordered((struct span){ text.start, modules });
	if (ordered && !source->module)
		kallsyms->ordered = (struct span){ text.start, modules };
	else
		build_index(kallsyms, (struct span){ ordered ? modules : text.start, text.end });
	if (kallsyms->indexed && !kallsyms->index.count) {
		if (source->module)
			return error_new(ERROR_NOT_FOUND, "'%s' has no addresses for the module '%s'", source->path,
					 source->module);
		return error_new(ERROR_NOT_FOUND,
				 "'%s' has no addresses: it is not a symbol list, or kernel.kptr_restrict hid them",
				 source->path);
	}
	if (source->module)
		shift_module(kallsyms, source->module_start ? source->module_start : lowest_function(kallsyms));
	else
		TRY(shift_kernel(kallsyms, source));
	*ret = TAKE(symbols);
	return nullptr;
}
