#include "jitdump.h"

#include "jit_lines.h"
#include "timeline.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/keyed.h"
#include "base/log.h"
#include "base/table.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	HEADER_SIZE = 40,
	RECORD_HEADER_SIZE = 16,
	FLAG_PROCESSOR_CLOCK = 1,
	EH_FRAME_ALIGNMENT = 8,
	/* V8 and LLVM add this to their lines' addresses, for the ELF header that perf would put before the code. */
	ELF_HEADER_BIAS = 0x40,
	MAX_PIECES = 1 << 24,
};

enum record_type { RECORD_LOAD, RECORD_MOVE, RECORD_LINES, RECORD_CLOSE, RECORD_UNWINDING };

struct piece {
	uint64_t time;
	const char *name;
	struct jit_code code;
	uint32_t line_table; /* or NO_INDEX */
};

struct jitdump {
	struct mapped_file file;
	bool has_monotonic_times;
	uint64_t line_bias;
	VEC(struct piece) pieces;
	VEC(struct jit_lines) line_tables;
	struct timeline timeline;
};

/* What records say about loads that come later. */
struct pending {
	struct u64_map line_tables; /* by address */
	struct u64_map pieces; /* by the runtime's index */
	const uint8_t *eh_frame;
	size_t eh_frame_size;
};

static const uint64_t *find_earlier(const struct u64_map *map, uint64_t key)
{
	return map->entries.items ? u64_map_find(map, key) : nullptr;
}

static void add_piece(struct jitdump *dump, struct pending *pending, uint64_t index, struct piece piece)
{
	piece.code.eh_frame_address = piece.code.address + ALIGN_UP(piece.code.size, EH_FRAME_ALIGNMENT);
	*u64_map_ensure(&pending->pieces, index, 0) = dump->pieces.count;
	VEC_PUSH(&dump->pieces, piece);
}

static void skip_task_and_vma(struct cursor *record)
{
	cursor_bytes(record, 2 * sizeof(uint32_t) + sizeof(uint64_t));
}

static void read_load(struct jitdump *dump, struct pending *pending, struct cursor record, uint64_t time)
{
	struct piece piece = { .time = time, .line_table = NO_INDEX };
	skip_task_and_vma(&record);
	piece.code.address = cursor_u64(&record);
	piece.code.size = cursor_u64(&record);
	uint64_t index = cursor_u64(&record);
	piece.name = cursor_string(&record);
	piece.code.bytes = cursor_bytes(&record, piece.code.size);
	piece.code.eh_frame = TAKE(pending->eh_frame);
	piece.code.eh_frame_size = piece.code.eh_frame ? pending->eh_frame_size : 0;
	const uint64_t *line_table = find_earlier(&pending->line_tables, piece.code.address);
	if (line_table && dump->line_tables.items) {
		piece.line_table = (uint32_t)*line_table;
		dump->line_tables.items[*line_table].code_size = piece.code.size;
		u64_map_remove(&pending->line_tables, piece.code.address);
	}
	if (!record.overrun)
		add_piece(dump, pending, index, piece);
}

static void read_move(struct jitdump *dump, struct pending *pending, struct cursor record, uint64_t time)
{
	skip_task_and_vma(&record);
	cursor_u64(&record); /* the old address */
	uint64_t address = cursor_u64(&record);
	cursor_u64(&record); /* the size, which cannot change */
	uint64_t index = cursor_u64(&record);
	const uint64_t *original = find_earlier(&pending->pieces, index);
	if (record.overrun || !original || !dump->pieces.items)
		return;
	struct piece piece = dump->pieces.items[*original];
	piece.time = time;
	piece.code.address = address;
	add_piece(dump, pending, index, piece);
}

static void read_lines(struct jitdump *dump, struct pending *pending, struct cursor record)
{
	struct jit_lines table = { .code_address = cursor_u64(&record) };
	table.count = cursor_u64(&record);
	table.entries = record;
	uint64_t first_address = cursor_u64(&record);
	if (record.overrun || !table.count)
		return;
	if (first_address - table.code_address < ELF_HEADER_BIAS)
		dump->line_bias = 0;
	*u64_map_ensure(&pending->line_tables, table.code_address, 0) = dump->line_tables.count;
	VEC_PUSH(&dump->line_tables, table);
}

static void read_unwinding(struct pending *pending, struct cursor record)
{
	uint64_t size = cursor_u64(&record);
	uint64_t header_size = cursor_u64(&record);
	cursor_u64(&record); /* how much of it the process has in memory */
	const uint8_t *bytes = cursor_bytes(&record, size);
	pending->eh_frame = header_size < size ? bytes : nullptr;
	pending->eh_frame_size = size - header_size;
}

/* A torn last record is left out: the runtime may have been writing it. */
static void read_records(struct jitdump *dump, struct cursor records, const char *path)
{
	struct pending pending = {};
	while (dump->pieces.count <= MAX_PIECES && dump->line_tables.count <= MAX_PIECES) {
		size_t offset = (size_t)(records.pos - (const uint8_t *)dump->file.bytes);
		uint32_t type = cursor_u32(&records);
		uint32_t size = cursor_u32(&records);
		uint64_t time = cursor_u64(&records);
		const uint8_t *body = cursor_bytes(&records, (uint64_t)size - RECORD_HEADER_SIZE);
		if (records.overrun && size && type > RECORD_UNWINDING)
			log_warning("the jitdump for '%s' is damaged at offset %#zx: later code is unnamed or misnamed",
				    path, offset);
		if (records.overrun)
			break;
		struct cursor record = { .pos = body, .end = records.pos, .swap = records.swap };
		if (type == RECORD_LOAD)
			read_load(dump, &pending, record, time);
		else if (type == RECORD_MOVE)
			read_move(dump, &pending, record, time);
		else if (type == RECORD_LINES)
			read_lines(dump, &pending, record);
		else if (type == RECORD_UNWINDING)
			read_unwinding(&pending, record);
	}
	u64_map_release(&pending.line_tables);
	u64_map_release(&pending.pieces);
}

static struct error *read_dump(struct jitdump *dump, const char *path)
{
	struct cursor cursor = cursor_over(dump->file.bytes, dump->file.size);
	uint32_t magic = cursor_u32(&cursor);
	cursor.swap = magic != JITDUMP_MAGIC;
	if (!cursor.overrun && cursor.swap && __builtin_bswap32(magic) != JITDUMP_MAGIC)
		return error_new(ERROR_CORRUPT, "not a jitdump");
	cursor_u32(&cursor); /* version */
	uint32_t header_size = cursor_u32(&cursor);
	cursor_bytes(&cursor, 3 * sizeof(uint32_t) + sizeof(uint64_t)); /* machine, padding, pid, time */
	dump->has_monotonic_times = !(cursor_u64(&cursor) & FLAG_PROCESSOR_CLOCK);
	cursor_bytes(&cursor, (uint64_t)header_size - HEADER_SIZE);
	dump->line_bias = ELF_HEADER_BIAS;
	read_records(dump, cursor, path);
	if (dump->pieces.count > MAX_PIECES || dump->line_tables.count > MAX_PIECES)
		return error_new(ERROR_LIMIT, "more than %d pieces of code", MAX_PIECES);

	KEYED_SORT(&dump->pieces);
	CLEANUP(range_map_release) struct range_map ranges = {};
	for (size_t i = 0; i < dump->pieces.count; i++) {
		const struct jit_code *code = &dump->pieces.items[i].code;
		range_map_add(&ranges, code->address, range_end(code->address, code->size), i);
	}
	timeline_init(&dump->timeline, &ranges);
	return nullptr;
}

struct error *jitdump_open(int fd, const char *path, struct jitdump **ret)
{
	CLEANUP(jitdump_freep) struct jitdump *dump = xcalloc(1, sizeof(*dump));
	TRY(mapped_file_init(&dump->file, fd, path));
	TRY(error_wrap(read_dump(dump, path), "cannot read the jitdump for '%s'", path));
	*ret = TAKE(dump);
	return nullptr;
}

void jitdump_free(struct jitdump *dump)
{
	if (!dump)
		return;
	VEC_FOR_EACH (table, &dump->line_tables)
		jit_lines_release(table);
	VEC_RELEASE(&dump->line_tables);
	VEC_RELEASE(&dump->pieces);
	timeline_release(&dump->timeline);
	mapped_file_release(&dump->file);
	free(dump);
}

uint32_t jitdump_count(const struct jitdump *dump)
{
	return (uint32_t)dump->pieces.count;
}

uint32_t jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time)
{
	if (time && dump->has_monotonic_times)
		return timeline_find(&dump->timeline, address, (uint32_t)KEYED_RANK(&dump->pieces, time));
	uint32_t last = timeline_find(&dump->timeline, address, jitdump_count(dump));
	return last != NO_INDEX && timeline_find(&dump->timeline, address, last) == NO_INDEX ? last : NO_INDEX;
}

const char *jitdump_name(const struct jitdump *dump, uint32_t piece)
{
	return dump->pieces.items[piece].name;
}

const struct jit_code *jitdump_code(const struct jitdump *dump, uint32_t piece)
{
	return &dump->pieces.items[piece].code;
}

bool jitdump_frame(struct jitdump *dump, uint32_t piece, uint64_t address, struct source_frame *ret)
{
	const struct piece *found = &dump->pieces.items[piece];
	*ret = (struct source_frame){ .function = found->name };
	return found->line_table != NO_INDEX && jit_lines_locate(&dump->line_tables.items[found->line_table],
								 dump->line_bias, address - found->code.address, ret);
}
