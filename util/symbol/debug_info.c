#include "debug_info.h"

#include "debug_lines.h"
#include "debug_scopes.h"
#include "debug_split.h"

#include "base/file.h"

/* For a file so small that its fixed costs would use up what its size allows. */
enum { BASIC_ALLOWANCE = 16 << 20 };

/* A unit that an address has led to. */
struct hit_unit {
	struct unit *unit; /* Null if it is damaged */
	struct scopes *scopes;
	struct line_table *lines;
};

struct debug_info {
	struct debug_context context; /* first, so that it leads here */
	const struct elf_sources *sources;
	struct debug_file file;

	bool looked_for_supplement;
	struct elf_file supplement_object;
	struct debug_file supplement;
	struct split_files split_files;

	bool has_listed_ranges, has_other_ranges;
	struct range_map listed_ranges, other_ranges; /* to units' offsets */
	struct u64_map listed_units, hit_numbers;
	VEC(struct hit_unit) hits;
};

static void open_supplement(struct debug_info *info)
{
	const struct elf_sources *sources = info->sources;
	struct build_id id = {};
	const struct elf_section *link = elf_file_supplement_link(info->file.object);
	const char *name = elf_parse_supplement_link(link, elf_file_bytes(info->file.object, link), &id);
	CLEANUP(fd_closep)
	int fd = id.size && sources->open_supplement ? sources->open_supplement(sources->context, &id, name) : -1;
	CLEANUP(error_freep) struct error *err = fd >= 0 ? elf_file_map(&info->supplement_object, fd, name) : nullptr;
	if (fd >= 0 && !err)
		info->supplement = (struct debug_file){ .context = &info->context, .object = &info->supplement_object };
	else
		debug_complain(&info->context, "the dwz file '%s' with build id %s was not found", name,
			       build_id_format(&id).text);
}

static struct debug_file *supplement(struct debug_context *context)
{
	struct debug_info *info = (struct debug_info *)context;
	if (!info->looked_for_supplement)
		open_supplement(info);
	info->looked_for_supplement = true;
	return info->supplement.object ? &info->supplement : nullptr;
}

struct debug_info *debug_info_new(const struct elf_file *object, const struct elf_sources *sources)
{
	if (!debug_file_exists(object))
		return nullptr;
	struct debug_info *info = xcalloc(1, sizeof(*info));
	info->context = (struct debug_context){
		.path = sources->path, .code = object, .allowance = BASIC_ALLOWANCE, .supplement = supplement
	};
	info->sources = sources;
	info->file = (struct debug_file){ .context = &info->context, .object = object };
	return info;
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	VEC_FOR_EACH (hit, &info->hits) {
		scopes_free(hit->scopes);
		line_table_free(hit->lines);
	}
	VEC_RELEASE(&info->hits);
	u64_map_release(&info->hit_numbers);
	u64_map_release(&info->listed_units);
	range_map_release(&info->listed_ranges);
	range_map_release(&info->other_ranges);
	split_files_release(&info->split_files);
	debug_file_release(&info->supplement);
	debug_file_release(&info->file);
	elf_file_release(&info->supplement_object);
	arena_release(&info->context.arena);
	free(info);
}

/* Where several units claim a function that the linker kept once, the first is the one that it kept. */
static void read_listed_ranges(struct debug_info *info)
{
	for (struct cursor section = debug_file_at(&info->file, DEBUG_ARANGES, 0); cursor_left(&section);) {
		const uint8_t *start = section.pos;
		uint8_t offset_size;
		struct cursor list = debug_take_table(&section, &offset_size);
		cursor_u16(&list); /* version */
		uint64_t unit = debug_number(&list, offset_size);
		unsigned size = cursor_u8(&list);
		if (cursor_u8(&list) || !size) /* the size of a segment selector */
			continue;
		size_t header_size = (size_t)(list.pos - start);
		cursor_bytes(&list, ALIGN_UP(header_size, 2 * size) - header_size);
		u64_map_ensure(&info->listed_units, unit, 0);
		while (cursor_left(&list)) {
			uint64_t address = debug_number(&list, size);
			uint64_t length = debug_number(&list, size);
			if (debug_is_live(&info->context, address))
				range_map_add(&info->listed_ranges, address, range_end(address, length), unit);
		}
	}
	range_map_finish(&info->listed_ranges, LOWEST_VALUE_WINS);
	info->has_listed_ranges = true;
}

/* clang and Go list no units in .debug_aranges, so each has to be asked. */
static void read_other_ranges(struct debug_info *info)
{
	unit_list_all(&info->file);
	VEC_FOR_EACH (offset, &info->file.unit_offsets) {
		const struct unit *unit =
			u64_map_find(&info->listed_units, *offset) ? nullptr : unit_at(&info->file, *offset);
		if (unit && unit->has_code)
			unit_add_ranges(unit, &unit->root, &info->other_ranges, *offset);
	}
	range_map_finish(&info->other_ranges, LOWEST_VALUE_WINS);
	info->has_other_ranges = true;
}

static struct hit_unit open_unit(struct debug_info *info, uint64_t offset)
{
	struct hit_unit hit = { .unit = unit_at(&info->file, offset) };
	if (!hit.unit)
		return hit;
	bool is_skeleton = entry_field(&hit.unit->root, FIELD_SPLIT_NAME);
	struct unit *split = is_skeleton ? split_files_find(&info->split_files, hit.unit) : nullptr;
	hit.scopes = scopes_new(split ? split : hit.unit);
	return hit;
}

static struct hit_unit *find_unit(struct debug_info *info, uint64_t address)
{
	const struct range *range = range_map_find(&info->listed_ranges, address);
	if (!range && !info->has_other_ranges)
		read_other_ranges(info);
	if (!range)
		range = range_map_find(&info->other_ranges, address);
	if (!range)
		return nullptr;
	uint64_t number = *u64_map_ensure(&info->hit_numbers, range->value, info->hits.count);
	if (number == info->hits.count)
		VEC_PUSH(&info->hits, open_unit(info, range->value));
	return info->hits.items[number].unit ? &info->hits.items[number] : nullptr;
}

/* Of a chain that is too long, the innermost calls are kept, and the function that holds them. */
static size_t fill_chain(struct hit_unit *hit, uint32_t index, struct source_frame here, struct source_query query)
{
	for (size_t count = 0;;) {
		const struct scope *scope = scopes_get(hit->scopes, index);
		here.function = scopes_name(hit->scopes, index);
		query.frames[count] = here;
		if (scope->parent == NO_INDEX)
			return count + 1;
		/* A call without a name, as when a dwz file is missing, would say nothing. */
		if (here.function && count + 1 < query.max_frames)
			count++;
		here = (struct source_frame){};
		if (query.detail == SOURCE_LINES)
			line_table_describe(hit->lines, scope->call_file, scope->call_line, &here);
		index = scope->parent;
	}
}

size_t debug_info_frames(struct debug_info *info, struct source_query query)
{
	if (!info->has_listed_ranges) {
		debug_file_load(&info->file, query.detail == SOURCE_LINES ? DEBUG_CU_INDEX : DEBUG_LINE);
		read_listed_ranges(info);
	}
	struct hit_unit *hit = find_unit(info, query.address);
	if (!hit)
		return 0;
	if (query.detail == SOURCE_LINES && !hit->lines)
		hit->lines = line_table_new(hit->unit);
	struct source_frame here = {};
	bool has_line = query.detail == SOURCE_LINES && line_table_locate(hit->lines, query.address, &here);
	uint32_t innermost = scopes_find(hit->scopes, query.address);
	if (innermost != NO_INDEX)
		return fill_chain(hit, innermost, here, query);
	query.frames[0] = here;
	return has_line;
}
