#include "debug_lines.h"

#include "base/keyed.h"

enum { FIRST_SELF_DESCRIBING_VERSION = 5, FIRST_VLIW_VERSION = 4, MAX_FORMATS = 16 };

struct source_file {
	const char *name;
	uint64_t directory;
	const uint8_t *md5;
	const char *path; /* joined on first need */
};

struct row {
	uint64_t address;
	uint32_t file, line;
};

/* Rows for one stretch of code, in order of address. */
struct sequence {
	size_t first_row, row_count;
};

struct file_list {
	struct source_file *items;
	size_t count, capacity;
};

struct line_table {
	const struct unit *unit;
	struct encoding encoding;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;
	struct file_list directories, files;
	VEC(struct row) rows;
	VEC(struct sequence) sequences;
	struct range_map ranges; /* to sequences */
};

static void read_described_list(struct line_table *table, struct cursor *header, struct file_list *list)
{
	struct debug_context *context = table->unit->file->context;
	struct {
		uint64_t content, form;
	} formats[MAX_FORMATS];
	size_t format_count = cursor_u8(header);
	if (format_count > MAX_FORMATS) {
		header->overrun = true;
		return;
	}
	for (size_t i = 0; i < format_count; i++) {
		formats[i].content = cursor_uleb(header);
		formats[i].form = cursor_uleb(header);
	}
	uint64_t count = cursor_uleb(header);
	header->overrun |= count > cursor_left(header);
	while (count-- && !header->overrun) {
		struct source_file file = {};
		for (size_t i = 0; i < format_count; i++) {
			struct value value = value_read(context, &table->encoding, header, formats[i].form);
			if (formats[i].content == DW_LNCT_path)
				file.name = unit_string(table->unit, &value);
			else if (formats[i].content == DW_LNCT_directory_index)
				file.directory = value.number;
			else if (formats[i].content == DW_LNCT_MD5 && value.form == DW_FORM_data16)
				file.md5 = value.bytes;
		}
		VEC_PUSH(list, file);
	}
}

/* These lists count from 1. */
static void read_plain_lists(struct line_table *table, struct cursor *header)
{
	VEC_PUSH(&table->directories, { .name = "" });
	for (const char *name; *(name = cursor_string(header));)
		VEC_PUSH(&table->directories, { .name = name });
	VEC_PUSH(&table->files, {});
	for (const char *name; *(name = cursor_string(header));) {
		VEC_PUSH(&table->files, { .name = name, .directory = cursor_uleb(header) });
		cursor_uleb(header); /* time */
		cursor_uleb(header); /* size */
	}
}

static bool read_header(struct line_table *table, struct cursor *cursor)
{
	struct encoding *encoding = &table->encoding;
	encoding->version = cursor_u16(cursor);
	if (encoding->version >= FIRST_SELF_DESCRIBING_VERSION)
		cursor_u16(cursor); /* the sizes of addresses and segment selectors */
	uint64_t size = debug_number(cursor, encoding->offset_size);
	struct cursor header = *cursor;
	cursor_bytes(cursor, size);
	header.end = cursor->pos;

	table->instruction_size = cursor_u8(&header);
	if (encoding->version >= FIRST_VLIW_VERSION)
		cursor_u8(&header); /* operations per instruction */
	cursor_u8(&header); /* whether rows start as statements */
	table->line_base = (int8_t)cursor_u8(&header);
	table->line_range = cursor_u8(&header);
	table->opcode_base = cursor_u8(&header);
	table->operand_counts = cursor_bytes(&header, (uint64_t)table->opcode_base - 1);
	if (encoding->version == FIRST_SELF_DESCRIBING_VERSION) {
		read_described_list(table, &header, &table->directories);
		read_described_list(table, &header, &table->files);
	} else {
		read_plain_lists(table, &header);
	}
	return !cursor->overrun && !header.overrun && table->line_range &&
	       encoding->version <= FIRST_SELF_DESCRIBING_VERSION;
}

struct line_machine {
	struct row row;
	size_t first_row;
};

static struct line_machine start_sequence(const struct line_table *table)
{
	return (struct line_machine){ { .file = 1, .line = 1 }, table->rows.count };
}

/* Of several rows for one address the last counts. */
static void add_row(struct line_table *table, const struct line_machine *machine)
{
	struct row *last = table->rows.count > machine->first_row ? &table->rows.items[table->rows.count - 1] : nullptr;
	if (last && last->address == machine->row.address)
		*last = machine->row;
	else if (!last || last->line != machine->row.line || last->file != machine->row.file)
		VEC_PUSH(&table->rows, machine->row);
}

static void end_sequence(struct line_table *table, struct line_machine *machine)
{
	size_t count = table->rows.count - machine->first_row;
	uint64_t start = count ? table->rows.items[machine->first_row].address : 0;
	if (debug_is_live(table->unit->file->context, start)) {
		range_map_add(&table->ranges, start, machine->row.address, table->sequences.count);
		VEC_PUSH(&table->sequences, { machine->first_row, count });
	} else {
		table->rows.count = machine->first_row;
	}
	*machine = start_sequence(table);
}

static void run_extended(struct line_table *table, struct line_machine *machine, struct cursor *program)
{
	uint64_t size = cursor_uleb(program);
	struct cursor operation = *program;
	if (!size || !cursor_bytes(program, size))
		return;
	uint8_t opcode = cursor_u8(&operation);
	if (opcode == DW_LNE_end_sequence)
		end_sequence(table, machine);
	else if (opcode == DW_LNE_set_address)
		machine->row.address = debug_number(&operation, (unsigned)size - 1);
}

static void run_standard(struct line_table *table, struct line_machine *machine, struct cursor *program, uint8_t opcode)
{
	struct row *row = &machine->row;
	switch (opcode) {
	case DW_LNS_copy:
		add_row(table, machine);
		break;
	case DW_LNS_advance_pc:
		row->address += cursor_uleb(program) * table->instruction_size;
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)cursor_signed_leb(program);
		break;
	case DW_LNS_set_file:
		row->file = (uint32_t)cursor_uleb(program);
		break;
	case DW_LNS_const_add_pc:
		row->address +=
			(uint64_t)((UINT8_MAX - table->opcode_base) / table->line_range) * table->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_u16(program);
		break;
	default:
		for (unsigned operands = table->operand_counts[opcode - 1]; operands && !program->overrun; operands--)
			cursor_uleb(program);
	}
}

static void run_program(struct line_table *table, struct cursor program)
{
	struct line_machine machine = start_sequence(table);
	while (cursor_left(&program)) {
		uint8_t opcode = *program.pos++;
		if (opcode >= table->opcode_base) {
			unsigned special = opcode - table->opcode_base;
			machine.row.address += (uint64_t)(special / table->line_range) * table->instruction_size;
			machine.row.line += (uint32_t)table->line_base + special % table->line_range;
			add_row(table, &machine);
		} else if (opcode) {
			run_standard(table, &machine, &program, opcode);
		} else {
			run_extended(table, &machine, &program);
		}
	}
	range_map_finish(&table->ranges, LOWEST_VALUE_WINS);
}

struct line_table *line_table_new(const struct unit *unit)
{
	struct debug_context *context = unit->file->context;
	struct line_table *table = xcalloc(1, sizeof(*table));
	table->unit = unit;
	table->encoding = unit->encoding;
	if (!entry_field(&unit->root, FIELD_LINES))
		return table;
	uint64_t offset = entry_number(&unit->root, FIELD_LINES);
	struct cursor section = debug_file_at(unit->file, DEBUG_LINE, offset);
	struct cursor cursor = debug_take_table(&section, &table->encoding.offset_size);
	if (!debug_spend(context, cursor_left(&cursor) * sizeof(struct row)))
		return table;
	if (read_header(table, &cursor))
		run_program(table, cursor);
	else
		debug_complain(context, "the line table at %#jx is damaged", (uintmax_t)offset);
	return table;
}

void line_table_free(struct line_table *table)
{
	if (!table)
		return;
	VEC_RELEASE(&table->directories);
	VEC_RELEASE(&table->files);
	VEC_RELEASE(&table->rows);
	VEC_RELEASE(&table->sequences);
	range_map_release(&table->ranges);
	free(table);
}

static const char *join(struct arena *arena, const char *directory, const char *name)
{
	if (!directory || !*directory || *name == '/' || strnlen(directory, PATH_MAX) == PATH_MAX ||
	    strnlen(name, PATH_MAX) == PATH_MAX)
		return name;
	return arena_printf(arena, "%s%s%s", directory, directory[strlen(directory) - 1] == '/' ? "" : "/", name);
}

static const char *full_path(const struct line_table *table, const struct source_file *file)
{
	const struct unit *unit = table->unit;
	struct arena *arena = &unit->file->context->arena;
	const char *directory =
		file->directory < table->directories.count ? table->directories.items[file->directory].name : nullptr;
	const char *path = join(arena, directory, file->name);
	/* In DWARF 5 the first directory is the compiler's. */
	if (table->encoding.version >= FIRST_SELF_DESCRIBING_VERSION && !file->directory && directory && *directory)
		return path;
	return join(arena, unit_string(unit, entry_field(&unit->root, FIELD_DIRECTORY)), path);
}

void line_table_describe(struct line_table *table, uint64_t file, uint32_t line, struct source_frame *frame)
{
	struct source_file *source = file < table->files.count ? &table->files.items[file] : nullptr;
	if (!source || !source->name)
		return;
	if (!source->path)
		source->path = full_path(table, source);
	frame->file = source->path;
	frame->file_md5 = source->md5;
	frame->line = line;
}

bool line_table_locate(struct line_table *table, uint64_t address, struct source_frame *frame)
{
	const struct range *range = range_map_find(&table->ranges, address);
	if (!range)
		return false;
	const struct sequence *sequence = &table->sequences.items[range->value];
	const struct row *rows = table->rows.items + sequence->first_row;
	size_t rank = keyed_rank(rows, sequence->row_count, sizeof(*rows), address);
	if (rank)
		line_table_describe(table, rows[rank - 1].file, rows[rank - 1].line, frame);
	return rank;
}
