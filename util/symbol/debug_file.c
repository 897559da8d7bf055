#include "debug_file.h"

#include "debug_entry.h"
#include "module.h"

#include "base/log.h"
#include "base/pool.h"
#include "base/text.h"
#include "ident/elf_packed.h"

/* Real debug info is parsed about twice at the most. */
enum { ALLOWANCE_PER_BYTE = 32, WORTH_A_THREAD = 64 << 10 };

static const char *const section_names[DEBUG_SECTION_COUNT] = {
	[DEBUG_INFO] = "info",	       [DEBUG_ABBREV] = "abbrev",	    [DEBUG_STR] = "str",
	[DEBUG_RNGLISTS] = "rnglists", [DEBUG_RANGES] = "ranges",	    [DEBUG_ARANGES] = "aranges",
	[DEBUG_ADDR] = "addr",	       [DEBUG_STR_OFFSETS] = "str_offsets", [DEBUG_LINE] = "line",
	[DEBUG_LINE_STR] = "line_str", [DEBUG_CU_INDEX] = "cu_index",
};

static const char plain_prefix[] = ".debug_";
static const char packed_prefix[] = ".zdebug_";

/* The last of that name: gcc gives each type unit of a .dwo file its own section, before that of the real unit. */
static const struct elf_section *find_section(const struct elf_file *object, enum debug_section wanted, bool is_split)
{
	const char *suffix = is_split && wanted != DEBUG_CU_INDEX ? ".dwo" : "";
	const char *stem = section_names[wanted];
	for (size_t i = object->sections.count; i--;) {
		const char *name = object->sections.items[i].name;
		const char *prefix = starts_with(name, plain_prefix) ? plain_prefix : packed_prefix;
		if (starts_with(name, prefix) && starts_with(name + strlen(prefix), stem) &&
		    text_equal(name + strlen(prefix) + strlen(stem), suffix))
			return elf_file_section_numbered(object, i);
	}
	return nullptr;
}

bool debug_file_exists(const struct elf_file *object)
{
	return find_section(object, DEBUG_INFO, false);
}

static void unpack_section(void *context, size_t index)
{
	struct debug_file *file = context;
	struct debug_bytes *loaded = &file->sections[index];
	const struct elf_section *section =
		loaded->loaded ? nullptr : find_section(file->object, index, file->is_split);
	if (!section)
		return;
	if (!elf_section_is_packed(section)) {
		loaded->bytes = elf_file_bytes(file->object, section);
		return;
	}
	size_t size;
	loaded->failure = elf_file_unpack(file->object, section, &loaded->owned, &size);
	if (!loaded->failure)
		loaded->bytes = cursor_over(loaded->owned, size);
}

static void finish_section(struct debug_file *file, enum debug_section index)
{
	struct debug_bytes *loaded = &file->sections[index];
	if (loaded->loaded)
		return;
	loaded->loaded = true;
	size_t size = cursor_left(&loaded->bytes);
	if (size && file->object->header.e_type == ET_REL && !file->is_split) {
		if (!loaded->owned)
			loaded->owned = xmemdup(loaded->bytes.pos, size);
		loaded->failure =
			module_relocate(file->object, find_section(file->object, index, false), loaded->owned, size);
		loaded->bytes = cursor_over(loaded->owned, loaded->failure ? 0 : size);
	}
	/* Strings are used in place, so each must end inside its section. */
	if ((index == DEBUG_STR || index == DEBUG_LINE_STR) && !ends_with_string(loaded->bytes)) {
		loaded->failure = error_new(ERROR_CORRUPT, "its last string has no end");
		loaded->bytes = (struct cursor){};
	}
	if (loaded->failure)
		debug_complain(file->context, "%s%s: %s", plain_prefix, section_names[index], loaded->failure->message);
	loaded->bytes.swap = file->object->swap;
	file->context->allowance += cursor_left(&loaded->bytes) * ALLOWANCE_PER_BYTE;
}

void debug_file_load(struct debug_file *file, enum debug_section end)
{
	unsigned large = 0;
	for (enum debug_section index = 0; index < end; index++) {
		const struct elf_section *section =
			file->sections[index].loaded ? nullptr : find_section(file->object, index, file->is_split);
		large += section && elf_section_is_packed(section) && section->header.sh_size >= WORTH_A_THREAD;
	}
	pool_run_on(large > 1 ? MIN(large, pool_thread_count()) : 1, end, unpack_section, file);
	for (enum debug_section index = 0; index < end; index++)
		finish_section(file, index);
}

void debug_file_release(struct debug_file *file)
{
	VEC_FOR_EACH (table, &file->abbreviations)
		abbreviations_release(*table);
	VEC_RELEASE(&file->abbreviations);
	VEC_RELEASE(&file->units);
	VEC_RELEASE(&file->unit_offsets);
	u64_map_release(&file->unit_numbers);
	u64_map_release(&file->abbreviation_numbers);
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		free(file->sections[i].owned);
		error_free(file->sections[i].failure);
	}
}

struct cursor debug_file_at(struct debug_file *file, enum debug_section section, uint64_t offset)
{
	if (UNLIKELY(!file->sections[section].loaded)) {
		unpack_section(file, section);
		finish_section(file, section);
	}
	struct cursor cursor = file->sections[section].bytes;
	cursor_bytes(&cursor, offset);
	return cursor;
}

void debug_complain(struct debug_context *context, const char *format, ...)
{
	if (context->complained)
		return;
	context->complained = true;
	va_list arguments;
	va_start(arguments, format);
	CLEANUP(freep) char *reason = xvasprintf(format, arguments);
	va_end(arguments);
	log_warning("'%s' has symbols but may lack inlined calls and lines: cannot read all its debug info: %s",
		    context->path, reason);
}

bool debug_is_live(const struct debug_context *context, uint64_t address)
{
	const struct elf_section *section = address ? elf_file_section_at(context->code, address) : nullptr;
	return section && (section->header.sh_flags & SHF_EXECINSTR);
}

struct cursor debug_take_table(struct cursor *cursor, uint8_t *offset_size_ret)
{
	uint64_t length = cursor_u32(cursor);
	*offset_size_ret = length == UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
	if (length == UINT32_MAX)
		length = cursor_u64(cursor);
	const uint8_t *start = cursor_bytes(cursor, length);
	return (struct cursor){ start, start ? cursor->pos : nullptr, cursor->swap, cursor->overrun };
}
