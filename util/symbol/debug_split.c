#include "debug_split.h"

#include "base/file.h"
#include "base/text.h"

struct split_file {
	struct elf_file object;
	struct debug_file debug;
};

static void split_file_free(struct split_file *file)
{
	if (!file)
		return;
	debug_file_release(&file->debug);
	elf_file_release(&file->object);
	free(file);
}
DEFINE_FREEP(split_file);

/* The file stays mapped but not open: a program can have thousands. */
static struct split_file *split_file_open(struct debug_context *context, const char *path)
{
	CLEANUP(split_file_freep) struct split_file *file = xcalloc(1, sizeof(*file));
	file->debug = (struct debug_file){ .context = context, .object = &file->object, .is_split = true };
	CLEANUP(fd_closep) int fd = -1;
	CLEANUP(error_freep) struct error *err = file_open_regular(-1, path, &fd, nullptr);
	if (!err)
		err = elf_file_map(&file->object, fd, path);
	return err ? nullptr : TAKE(file);
}

static bool belongs_to(const struct unit *unit, const struct unit *skeleton)
{
	return unit && unit->has_code && unit->skeleton == skeleton && unit->split_id == skeleton->split_id;
}

/* The row of an id in a package's hash table, from 1; 0 if it has none. */
static uint32_t find_row(struct debug_context *context, struct cursor *index, uint32_t slot_count, uint64_t id)
{
	enum { HALF_BITS = 32 };
	struct cursor ids = *index;
	cursor_array(index, slot_count, sizeof(uint64_t));
	struct cursor rows = *index;
	cursor_array(index, slot_count, sizeof(uint32_t));
	uint64_t slot = id;
	for (uint32_t tries = 0; tries < slot_count && !index->overrun && debug_spend(context, 1); tries++) {
		struct cursor slot_id = ids;
		struct cursor slot_row = rows;
		cursor_array(&slot_id, slot & (slot_count - 1), sizeof(uint64_t));
		cursor_array(&slot_row, slot & (slot_count - 1), sizeof(uint32_t));
		uint32_t row = cursor_u32(&slot_row);
		if (!row || cursor_u64(&slot_id) == id)
			return row;
		slot += id >> HALF_BITS | 1;
	}
	return 0;
}

static struct unit *find_in_package(struct split_file *package, struct unit *skeleton)
{
	/* DWARF 5 calls these DW_SECT_*, which older dwarf.h lack. */
	enum { COLUMN_INFO = 1, COLUMN_ABBREV = 3, COLUMN_STR_OFFSETS = 6, COLUMN_RNGLISTS = 8, MAX_COLUMNS = 16 };
	struct cursor index = debug_file_at(&package->debug, DEBUG_CU_INDEX, sizeof(uint32_t)); /* after the version */
	uint32_t column_count = cursor_u32(&index);
	cursor_u32(&index); /* the number of units */
	uint32_t slot_count = cursor_u32(&index);
	uint32_t row = find_row(skeleton->file->context, &index, slot_count, skeleton->split_id);
	if (!row || column_count > MAX_COLUMNS)
		return nullptr;
	struct cursor offsets = index;
	cursor_array(&offsets, row, column_count * sizeof(uint32_t));
	uint64_t by_section[MAX_COLUMNS] = {};
	for (uint32_t column = 0; column < column_count; column++) {
		uint32_t section = cursor_u32(&index);
		by_section[section < MAX_COLUMNS ? section : 0] = cursor_u32(&offsets);
	}
	struct contributions shares = { by_section[COLUMN_ABBREV], by_section[COLUMN_STR_OFFSETS],
					by_section[COLUMN_RNGLISTS] };
	struct unit *unit = unit_split_at(&package->debug, by_section[COLUMN_INFO], skeleton, &shares);
	return belongs_to(unit, skeleton) ? unit : nullptr;
}

/* Takes over `path`. Sets `*stale` if the file is there but is from another build. */
static struct unit *find_in_file(struct split_files *files, struct unit *skeleton, char *path, bool *stale)
{
	CLEANUP(split_file_freep) struct split_file *file = split_file_open(skeleton->file->context, path);
	free(path);
	if (!file)
		return nullptr;
	unit_list_all(&file->debug);
	VEC_FOR_EACH (offset, &file->debug.unit_offsets) {
		struct unit *unit = unit_split_at(&file->debug, *offset, skeleton, &(struct contributions){});
		if (belongs_to(unit, skeleton)) {
			VEC_PUSH(&files->files, TAKE(file));
			return unit;
		}
	}
	*stale = true;
	return nullptr;
}

struct unit *split_files_find(struct split_files *files, struct unit *skeleton)
{
	struct debug_context *context = skeleton->file->context;
	if (!files->looked_for_package) {
		CLEANUP(freep) char *path = xasprintf("%s.dwp", context->path);
		files->package = split_file_open(context, path);
		files->looked_for_package = true;
	}
	struct unit *unit = files->package ? find_in_package(files->package, skeleton) : nullptr;
	const char *name = unit_string(skeleton, entry_field(&skeleton->root, FIELD_SPLIT_NAME));
	const char *directory = unit_string(skeleton, entry_field(&skeleton->root, FIELD_DIRECTORY));
	if (unit || !name)
		return unit;

	bool stale = false;
	int beside = (int)(path_base(context->path) - context->path);
	unit = find_in_file(files, skeleton,
			    *name == '/' || !directory ? xstrdup(name) : xasprintf("%s/%s", directory, name), &stale);
	if (!unit && *name != '/')
		unit = find_in_file(files, skeleton, xasprintf("%.*s%s", beside, context->path, name), &stale);
	if (!unit && path_base(name) != name)
		unit = find_in_file(files, skeleton, xasprintf("%.*s%s", beside, context->path, path_base(name)),
				    &stale);
	if (!unit)
		debug_complain(context, "'%s' %s", name, stale ? "is from another build" : "was not found");
	return unit;
}

void split_files_release(struct split_files *files)
{
	VEC_FOR_EACH (file, &files->files)
		split_file_free(*file);
	VEC_RELEASE(&files->files);
	split_file_free(files->package);
}
