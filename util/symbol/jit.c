/* Version 0 is the perf map; any other is the jitdump's piece of code of that number, counted from 1. */
#include "jitdump.h"
#include "lines.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/keyed.h"
#include "base/range_map.h"
#include "base/table.h"

/* A map has no times and no end mark, so some of its names are in doubt. They say so wherever they are shown. */
#define REUSED_MARK " [or earlier code at this address]"
#define TORN_MARK " [name may be cut off]"

enum { MAX_NAME_LENGTH = 1 << 20 };

struct map_entry {
	uint64_t start, size;
	struct span name;
	const char *shown[2]; /* made on first need: where it is alone, and where other code came before it */
};

struct listed {
	uint64_t start;
	uint32_t version, map_entry;
};

struct jit {
	struct symbols symbols;
	struct mapped_file map;
	VEC(struct map_entry) entries;
	struct range_map ranges;
	/* Of the hashes of the names at each address. They differ where it was reused. */
	struct range_map least_names, greatest_names;
	bool last_entry_is_torn;
	struct jitdump *dump;
	VEC(struct listed) listing;
	struct arena names;
};

static struct error *read_map(struct jit *jit, int fd, const char *path)
{
	TRY(mapped_file_init(&jit->map, fd, path));
	size_t malformed = 0;
	struct span text = span_of_text(jit->map.bytes, jit->map.size);
	/* Where there are newlines, a CR may be part of a name. */
	char ending = memchr(text.start, '\n', span_length(text)) ? '\n' : '\r';
	while (text.start < text.end) {
		struct map_entry entry = { .name = span_take_until(&text, ending) };
		if (!span_length(entry.name))
			continue;
		if (span_take_hex(&entry.name, &entry.start) && span_take_hex(&entry.name, &entry.size)) {
			uint64_t end = range_end(entry.start, entry.size);
			uint64_t hash = hash_bytes(entry.name.start, span_length(entry.name));
			range_map_add(&jit->ranges, entry.start, end, jit->entries.count);
			range_map_add(&jit->least_names, entry.start, end, hash);
			range_map_add(&jit->greatest_names, entry.start, end, hash);
			jit->last_entry_is_torn = text.start[-1] != ending;
			VEC_PUSH(&jit->entries, entry);
		} else if (text.start[-1] == ending) {
			malformed++; /* but not a last line that the runtime was still writing */
		}
	}
	if (malformed && !jit->entries.count && !jit->dump)
		return error_new(ERROR_CORRUPT, "cannot read the JIT map '%s': no line is 'START SIZE NAME' in hex",
				 path);
	range_map_finish(&jit->ranges, HIGHEST_VALUE_WINS);
	range_map_finish(&jit->least_names, LOWEST_VALUE_WINS);
	range_map_finish(&jit->greatest_names, HIGHEST_VALUE_WINS);
	return nullptr;
}

static bool is_in_dump(const struct jit *jit, uint32_t version)
{
	return version && jit->dump && version <= jitdump_count(jit->dump);
}

static struct symbol make_symbol(const char *name, uint64_t start, uint64_t size)
{
	return (struct symbol){ .name = name, .offset = start, .size = size, .address = start, .binding = 'g' };
}

static struct symbol map_symbol(struct jit *jit, size_t index, bool reused)
{
	struct map_entry *entry = &jit->entries.items[index];
	if (!entry->shown[reused]) {
		bool torn = jit->last_entry_is_torn && index == jit->entries.count - 1;
		int length = (int)MIN(span_length(entry->name), MAX_NAME_LENGTH);
		entry->shown[reused] = arena_printf(&jit->names, "%.*s%s%s", length, entry->name.start,
						    torn ? TORN_MARK : "", reused ? REUSED_MARK : "");
	}
	struct symbol symbol = make_symbol(entry->shown[reused], entry->start, entry->size);
	symbol.reused = reused;
	return symbol;
}

static bool was_reused(const struct jit *jit, uint64_t address)
{
	return range_map_find(&jit->least_names, address)->value !=
	       range_map_find(&jit->greatest_names, address)->value;
}

static struct symbol dump_symbol(const struct jit *jit, uint32_t version)
{
	const struct jit_code *code = jitdump_code(jit->dump, version - 1);
	return make_symbol(jitdump_name(jit->dump, version - 1), code->address, code->size);
}

static bool jit_find(struct symbols *symbols, uint64_t offset, uint32_t version, struct symbol *ret)
{
	struct jit *jit = (struct jit *)symbols;
	if (is_in_dump(jit, version)) {
		*ret = dump_symbol(jit, version);
		return offset - ret->offset < ret->size;
	}
	const struct range *range = range_map_find(&jit->ranges, offset);
	if (range)
		*ret = map_symbol(jit, range->value, was_reused(jit, offset));
	return range;
}

static size_t jit_count(struct symbols *symbols)
{
	struct jit *jit = (struct jit *)symbols;
	return jit->entries.count + (jit->dump ? jitdump_count(jit->dump) : 0);
}

static struct symbol jit_get(struct symbols *symbols, size_t index)
{
	struct jit *jit = (struct jit *)symbols;
	if (!jit->listing.count) {
		for (uint32_t i = 0; i < jit->entries.count; i++)
			VEC_PUSH(&jit->listing, { jit->entries.items[i].start, 0, i });
		for (uint32_t version = 1; is_in_dump(jit, version); version++)
			VEC_PUSH(&jit->listing, { dump_symbol(jit, version).offset, version, 0 });
		KEYED_SORT(&jit->listing);
	}
	const struct listed *item = &jit->listing.items[index];
	return item->version ? dump_symbol(jit, item->version) : map_symbol(jit, item->map_entry, false);
}

static size_t jit_source_frames(struct symbols *symbols, uint32_t version, struct source_query query)
{
	struct jit *jit = (struct jit *)symbols;
	if (query.detail != SOURCE_LINES || !is_in_dump(jit, version))
		return 0;
	return jitdump_frame(jit->dump, version - 1, query.address, query.frames);
}

static uint32_t jit_version_at(struct symbols *symbols, uint64_t offset, uint64_t time)
{
	struct jit *jit = (struct jit *)symbols;
	uint32_t piece = jit->dump ? jitdump_find(jit->dump, offset, time) : NO_INDEX;
	return piece == NO_INDEX ? 0 : piece + 1;
}

static bool jit_code(struct symbols *symbols, uint32_t version, struct jit_code *ret)
{
	struct jit *jit = (struct jit *)symbols;
	if (!is_in_dump(jit, version))
		return false;
	*ret = *jitdump_code(jit->dump, version - 1);
	return true;
}

static void jit_free(struct symbols *symbols)
{
	struct jit *jit = (struct jit *)symbols;
	mapped_file_release(&jit->map);
	VEC_RELEASE(&jit->entries);
	VEC_RELEASE(&jit->listing);
	range_map_release(&jit->ranges);
	range_map_release(&jit->least_names);
	range_map_release(&jit->greatest_names);
	jitdump_free(jit->dump);
	arena_release(&jit->names);
	free(jit);
}

static const struct symbols_backend backend = {
	.free = jit_free,
	.find = jit_find,
	.count = jit_count,
	.get = jit_get,
	.source_frames = jit_source_frames,
	.version_at = jit_version_at,
	.jit_code = jit_code,
};

struct error *symbols_from_jit(int map_fd, int dump_fd, const char *path, struct symbols **ret)
{
	struct jit *jit = xcalloc(1, sizeof(*jit));
	jit->symbols.backend = &backend;
	CLEANUP(symbols_freep) struct symbols *symbols = &jit->symbols;
	if (dump_fd >= 0) {
		struct error *err = jitdump_open(dump_fd, path, &jit->dump);
		if (err && map_fd < 0)
			return err;
		error_warn(err);
	}
	if (map_fd >= 0)
		TRY(read_map(jit, map_fd, path));
	symbols->source = !jit->dump ? "JIT map" : map_fd < 0 ? "jitdump" : "jitdump and JIT map";
	*ret = TAKE(symbols);
	return nullptr;
}
