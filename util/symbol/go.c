#include "go.h"

#include "base/keyed.h"

static const uint32_t magic_1_18 = 0xfffffff0, magic_1_20 = 0xfffffff1;

enum {
	MAX_INLINE_DEPTH = 1024,
	MAX_CHANGES = 1 << 22,
	INLINE_INDEX_TABLE = 2, /* among a function's tables by address */
	INLINE_TREE_DATA = 3, /* among its other data */
	/* Words of the runtime's moduledata. */
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_1_18 = 38,
	MODULE_FUNCTION_DATA_1_20 = 40,
	MODULE_WORDS,
};

struct step {
	uint64_t end; /* of the code that has this value, from the function's start */
	uint32_t value;
};

/* As much of one table by address as has been read. Look-ups come in order, and inlined calls lead back and forth. */
struct steps {
	uint32_t offset; /* of the table; 0 for none */
	struct cursor rest;
	VEC(struct step) read;
};

struct go_table {
	const struct elf_file *object;
	bool from_1_20;
	uint8_t instruction_size;
	uint64_t function_count;
	uint64_t address, names_address, text;
	struct cursor names, unit_files, files, values, functions;
	struct cursor function_data; /* empty without the moduledata, and then there are no inlined calls */
	struct steps recent_files, recent_lines, recent_inlines;
};

struct go_function {
	uint64_t address;
	uint32_t name, file_table, line_table, inline_table, first_file;
	struct cursor inline_tree;
};

static struct cursor skip(struct cursor cursor, uint64_t bytes)
{
	cursor_bytes(&cursor, bytes);
	return cursor;
}

static uint32_t u32_at(struct cursor cursor, uint64_t index)
{
	cursor_array(&cursor, index, sizeof(uint32_t));
	uint32_t value = cursor_u32(&cursor);
	return cursor.overrun ? UINT32_MAX : value;
}

/* Cuts a table so that every string in it ends. */
static struct cursor strings_until(struct cursor strings, const uint8_t *end)
{
	const uint8_t *last = end > strings.pos ? memrchr(strings.pos, 0, (size_t)(end - strings.pos)) : nullptr;
	strings.end = last ? last + 1 : strings.pos;
	return strings;
}

static const char *string_at(struct cursor strings, uint32_t offset)
{
	return offset < cursor_left(&strings) && strings.pos[offset] ? (const char *)strings.pos + offset : nullptr;
}

static size_t word_size(const struct elf_file *object)
{
	return object->is_64_bit ? sizeof(uint64_t) : sizeof(uint32_t);
}

static bool read_header(struct go_table *table, struct cursor start, uint64_t address)
{
	const struct elf_file *object = table->object;
	struct cursor header = start;
	uint32_t magic = cursor_u32(&header);
	if ((magic != magic_1_18 && magic != magic_1_20) || cursor_u16(&header))
		return false;
	table->from_1_20 = magic == magic_1_20;
	table->address = address;
	table->instruction_size = cursor_u8(&header);
	if (cursor_u8(&header) != word_size(object))
		return false;
	table->function_count = elf_file_word(object, &header);
	elf_file_word(object, &header); /* the number of files */
	table->text = elf_file_word(object, &header);
	struct cursor *parts[] = { &table->names, &table->unit_files, &table->files, &table->values,
				   &table->functions };
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		*parts[i] = skip(start, elf_file_word(object, &header));
		if (parts[i]->overrun || parts[i]->pos < (i ? parts[i - 1] : &header)->pos)
			return false;
	}
	table->names_address = address + (uint64_t)(table->names.pos - start.pos);
	table->names = strings_until(table->names, table->unit_files.pos);
	table->files = strings_until(table->files, table->values.pos);
	return table->function_count && table->function_count < cursor_left(&table->functions) / (2 * sizeof(uint32_t));
}

/* An external linker merges the table's section of a PIE into .data.rel.ro. */
static bool find_header(struct go_table *table)
{
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro" };
	const struct elf_file *object = table->object;
	bool is_go = elf_file_section(object, sections[0]) || elf_file_section(object, ".go.buildinfo") ||
		     elf_file_section(object, ".note.go.buildid");
	for (size_t i = 0; is_go && i < ARRAY_SIZE(sections); i++) {
		const struct elf_section *section = elf_file_section(object, sections[i]);
		struct cursor bytes = elf_file_bytes(object, section);
		for (uint64_t at = 0; at < cursor_left(&bytes); at += word_size(object))
			if (read_header(table, skip(bytes, at), section->header.sh_addr + at))
				return true;
	}
	return false;
}

/* In a PIE the loader fills in the pointers, and lld leaves zeros in their place. */
static uint64_t relocate_module(const struct go_table *table, uint64_t module, uint64_t *words)
{
	const struct elf_file *object = table->object;
	const struct elf_section *section = elf_file_section(object, ".rela.dyn");
	struct cursor cursor =
		elf_file_bytes(object, section ? section : (section = elf_file_section(object, ".rela")));
	for (struct relocation relocation;
	     section && elf_file_next_relocation(object, section, &cursor, &relocation);) {
		uint64_t word = (relocation.offset - module) / word_size(object);
		if (!module && relocation.addend == table->names_address)
			return relocation.offset - MODULE_NAMES * word_size(object);
		if (module && word < MODULE_WORDS && !relocation.symbol)
			words[word] = relocation.addend;
	}
	return 0;
}

/* The moduledata starts with pointers to the table and to its names. */
static uint64_t find_module(const struct go_table *table)
{
	static const char *const sections[] = { ".go.module", ".noptrdata" };
	const struct elf_file *object = table->object;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		const struct elf_section *section = elf_file_section(object, sections[i]);
		struct cursor words = elf_file_bytes(object, section);
		for (uint64_t previous = 0, at = 0; cursor_left(&words); at += word_size(object)) {
			uint64_t word = elf_file_word(object, &words);
			if (word == table->names_address && previous == table->address)
				return section->header.sh_addr + at - word_size(object);
			previous = word;
		}
	}
	return 0;
}

static void read_module(struct go_table *table)
{
	uint64_t words[MODULE_WORDS] = {};
	uint64_t module = find_module(table);
	struct cursor stored = elf_file_bytes_at(table->object, module);
	for (size_t i = 0; module && i < MODULE_WORDS; i++)
		words[i] = elf_file_word(table->object, &stored);
	if (!module)
		relocate_module(table, relocate_module(table, 0, words), words);
	if (words[0] != table->address)
		return;
	table->text = words[MODULE_TEXT];
	table->function_data = elf_file_bytes_at(
		table->object, words[table->from_1_20 ? MODULE_FUNCTION_DATA_1_20 : MODULE_FUNCTION_DATA_1_18]);
}

struct go_table *go_table_new(const struct elf_file *object)
{
	struct go_table table = { .object = object };
	if (!find_header(&table))
		return nullptr;
	read_module(&table);
	const struct elf_section *text = elf_file_section_at(object, table.text);
	return text && (text->header.sh_flags & SHF_EXECINSTR) ? xmemdup(&table, sizeof(table)) : nullptr;
}

void go_table_free(struct go_table *table)
{
	if (!table)
		return;
	VEC_RELEASE(&table->recent_files.read);
	VEC_RELEASE(&table->recent_lines.read);
	VEC_RELEASE(&table->recent_inlines.read);
	free(table);
}

/* The list has two numbers for each function: its start in the text, and its record. One more start ends it. */
static uint64_t function_start(const struct go_table *table, uint64_t index)
{
	return table->text + u32_at(table->functions, 2 * index);
}

static struct go_function read_function(const struct go_table *table, uint64_t index)
{
	enum { NAME = 1, FILES = 5, LINES, TABLE_COUNT, FIRST_FILE, FLAGS, DATA_COUNT_BYTE = 3 };
	struct cursor record = skip(table->functions, u32_at(table->functions, 2 * index + 1));
	struct go_function function = {
		.address = function_start(table, index),
		.name = u32_at(record, NAME),
		.file_table = u32_at(record, FILES),
		.line_table = u32_at(record, LINES),
		.first_file = u32_at(record, FIRST_FILE),
	};
	uint32_t table_count = u32_at(record, TABLE_COUNT);
	record = skip(record, (FLAGS + table->from_1_20) * sizeof(uint32_t) + DATA_COUNT_BYTE);
	if (cursor_u8(&record) > INLINE_TREE_DATA && table_count > INLINE_INDEX_TABLE) {
		function.inline_table = u32_at(record, INLINE_INDEX_TABLE);
		function.inline_tree =
			skip(table->function_data, u32_at(record, (uint64_t)table_count + INLINE_TREE_DATA));
	}
	return function;
}

void go_table_add_symbols(const struct go_table *table, struct symtab *symbols)
{
	VEC_RESERVE(&symbols->entries, table->function_count);
	for (uint64_t i = 0; i < table->function_count; i++) {
		struct go_function function = read_function(table, i);
		const char *name = string_at(table->names, function.name);
		uint64_t end = function_start(table, i + 1);
		if (name && end > function.address)
			VEC_PUSH(&symbols->entries, { .address = function.address,
						      .name = name,
						      .size = (uint32_t)(end - function.address),
						      .binding = 'g' });
	}
}

struct place {
	struct go_table *table;
	struct go_function function;
	uint64_t distance; /* from the function's start */
};

/* A table is a run of changes to a value that starts at -1 (UINT32_MAX), each with the code that it holds for. */
static uint32_t value_at(const struct place *place, struct steps *steps, uint32_t offset)
{
	const struct go_table *table = place->table;
	if (steps->offset != offset) {
		steps->offset = offset;
		steps->rest = offset ? skip(table->values, offset) : (struct cursor){};
		steps->read.count = 0;
	}
	struct step last =
		steps->read.count ? steps->read.items[steps->read.count - 1] : (struct step){ 0, UINT32_MAX };
	while (last.end <= place->distance && cursor_left(&steps->rest) && steps->read.count < MAX_CHANGES) {
		uint32_t change = (uint32_t)cursor_uleb(&steps->rest);
		uint32_t size = (uint32_t)cursor_uleb(&steps->rest);
		if (steps->rest.overrun || (!change && last.end)) {
			steps->rest = (struct cursor){};
			break;
		}
		last.value += change & 1 ? ~(change >> 1) : change >> 1;
		last.end += (uint64_t)size * table->instruction_size;
		VEC_PUSH(&steps->read, last);
	}
	size_t passed = KEYED_RANK(&steps->read, place->distance);
	return passed < steps->read.count ? steps->read.items[passed].value : UINT32_MAX;
}

static struct source_frame frame_at(const struct place *place, enum source_detail detail)
{
	struct go_table *table = place->table;
	const struct go_function *function = &place->function;
	struct source_frame frame = { .function = string_at(table->names, function->name) };
	uint32_t file =
		detail == SOURCE_LINES ? value_at(place, &table->recent_files, function->file_table) : UINT32_MAX;
	uint32_t line = file != UINT32_MAX ? value_at(place, &table->recent_lines, function->line_table) : UINT32_MAX;
	if (line != UINT32_MAX) {
		frame.file = string_at(table->files, u32_at(table->unit_files, (uint64_t)function->first_file + file));
		frame.line = line;
	}
	return frame;
}

static bool find_function(const struct go_table *table, uint64_t address, struct go_function *ret)
{
	uint64_t low = 0;
	for (uint64_t high = table->function_count + 1; low < high;) {
		uint64_t middle = low + (high - low) / 2;
		if (function_start(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || low > table->function_count)
		return false;
	*ret = read_function(table, low - 1);
	return true;
}

size_t go_table_frames(struct go_table *table, struct source_query query)
{
	/* The words of a node of the inline tree. Its caller's place is the one after its name. */
	enum { NODE_WORDS_1_18 = 5, NAME_1_18 = 3, NODE_WORDS_1_20 = 4, NAME_1_20 = 1 };
	struct place place = { .table = table };
	const struct go_function *function = &place.function;
	if (!find_function(table, query.address, &place.function))
		return 0;
	place.distance = query.address - function->address;
	size_t count = 0;
	for (size_t depth = 0; depth < MAX_INLINE_DEPTH; depth++) {
		query.frames[count] = frame_at(&place, query.detail);
		uint64_t node = value_at(&place, &table->recent_inlines, function->inline_table);
		if (node == UINT32_MAX || !cursor_left(&function->inline_tree))
			return count + 1;
		uint64_t name =
			table->from_1_20 ? node * NODE_WORDS_1_20 + NAME_1_20 : node * NODE_WORDS_1_18 + NAME_1_18;
		query.frames[count].function = string_at(table->names, u32_at(function->inline_tree, name));
		place.distance = u32_at(function->inline_tree, name + 1);
		if (query.frames[count].function && count + 1 < query.max_frames)
			count++;
	}
	return 0;
}
