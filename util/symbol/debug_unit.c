#include "debug_unit.h"

#include "base/keyed.h"

enum { OLDEST_VERSION = 2, NEWEST_VERSION = 5 };

static struct abbreviations *abbreviations_at(struct debug_file *file, uint64_t offset, struct encoding encoding)
{
	const uint64_t *number = u64_map_find(&file->abbreviation_numbers, offset);
	struct abbreviations *table = number ? file->abbreviations.items[*number] : nullptr;
	if (table && memcmp(&table->encoding, &encoding, sizeof(encoding)) == 0)
		return table;
	table = arena_alloc(&file->context->arena, sizeof(*table));
	*table = (struct abbreviations){ .context = file->context, .encoding = encoding };
	table->unread = debug_file_at(file, DEBUG_ABBREV, offset);
	*u64_map_ensure(&file->abbreviation_numbers, offset, 0) = file->abbreviations.count;
	VEC_PUSH(&file->abbreviations, table);
	return table;
}

/* Returns the offset of its abbreviations. */
static uint64_t read_header(struct unit *unit, struct cursor *header)
{
	struct encoding *encoding = &unit->encoding;
	unit->has_code = true;
	if (encoding->version < NEWEST_VERSION) {
		uint64_t abbreviations = debug_number(header, encoding->offset_size);
		encoding->address_size = cursor_u8(header);
		return abbreviations;
	}
	uint8_t type = cursor_u8(header);
	encoding->address_size = cursor_u8(header);
	uint64_t abbreviations = debug_number(header, encoding->offset_size);
	if (type == DW_UT_skeleton || type == DW_UT_split_compile)
		unit->split_id = cursor_u64(header);
	if (type == DW_UT_type || type == DW_UT_split_type) {
		cursor_bytes(header, sizeof(uint64_t) + encoding->offset_size);
		unit->has_code = false;
	}
	return abbreviations;
}

static uint64_t indexed_address(const struct unit *unit, uint64_t index)
{
	const struct unit *owner = unit->skeleton ? unit->skeleton : unit;
	unsigned size = unit->encoding.address_size;
	struct cursor cursor = debug_file_at(owner->file, DEBUG_ADDR, owner->address_base + index * size);
	return debug_number(&cursor, size);
}

static bool is_indexed_address(uint16_t form)
{
	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t address_of(const struct unit *unit, const struct value *value)
{
	if (!value)
		return 0;
	return is_indexed_address(value->form) ? indexed_address(unit, value->number) : value->number;
}

/* A split unit states no bases: its tables start after the headers of its share of each section. */
static void set_bases(struct unit *unit, const struct contributions *contributions)
{
	if (unit->skeleton) {
		size_t length =
			unit->encoding.offset_size == sizeof(uint32_t) ? sizeof(uint32_t) : 3 * sizeof(uint32_t);
		size_t header = unit->encoding.version < NEWEST_VERSION ? 0 : length + sizeof(uint32_t);
		unit->string_base = contributions->string_offsets + header;
		unit->range_list_base = contributions->range_lists + header + sizeof(uint32_t);
		unit->base_address = unit->skeleton->base_address;
		return;
	}
	unit->string_base = entry_number(&unit->root, FIELD_STRING_BASE);
	unit->address_base = entry_number(&unit->root, FIELD_ADDRESS_BASE);
	unit->range_list_base = entry_number(&unit->root, FIELD_RANGE_LIST_BASE);
	unit->base_address = address_of(unit, entry_field(&unit->root, FIELD_LOW_PC));
}

static bool read_unit(struct unit *unit, const struct contributions *contributions)
{
	struct debug_context *context = unit->file->context;
	struct cursor rest = unit->bytes = debug_file_at(unit->file, DEBUG_INFO, unit->offset);
	struct cursor cursor = debug_take_table(&rest, &unit->encoding.offset_size);
	unit->bytes.end = rest.pos;
	unit->encoding.version = cursor_u16(&cursor);
	uint64_t abbreviations = read_header(unit, &cursor);
	uint8_t address_size = unit->encoding.address_size;
	if (!cursor.overrun && (unit->encoding.version < OLDEST_VERSION || unit->encoding.version > NEWEST_VERSION)) {
		debug_complain(context, "DWARF version %u is unknown", unit->encoding.version);
		return false;
	}
	if (cursor.overrun || (address_size != sizeof(uint32_t) && address_size != sizeof(uint64_t))) {
		debug_complain(context, "the unit at %#jx is damaged", (uintmax_t)unit->offset);
		return false;
	}
	unit->abbreviations =
		abbreviations_at(unit->file, contributions->abbreviations + abbreviations, unit->encoding);
	if (!debug_spend(context, sizeof(*unit)) || !entry_read(unit->abbreviations, &cursor, &unit->root))
		return false;
	unit->children = unit->root.has_children ? cursor.pos : cursor.end;
	if (entry_field(&unit->root, FIELD_SPLIT_ID))
		unit->split_id = entry_number(&unit->root, FIELD_SPLIT_ID);
	set_bases(unit, contributions);
	return true;
}

struct unit *unit_split_at(struct debug_file *file, uint64_t offset, struct unit *skeleton,
			   const struct contributions *contributions)
{
	const uint64_t *number = u64_map_find(&file->unit_numbers, offset);
	if (number)
		return file->units.items[*number];
	struct unit unit = { .file = file, .offset = offset, .skeleton = skeleton };
	struct unit *kept =
		read_unit(&unit, contributions) ? arena_memdup(&file->context->arena, &unit, sizeof(unit)) : nullptr;
	u64_map_ensure(&file->unit_numbers, offset, file->units.count);
	VEC_PUSH(&file->units, kept);
	return kept;
}

struct unit *unit_at(struct debug_file *file, uint64_t offset)
{
	return unit_split_at(file, offset, nullptr, &(struct contributions){});
}

void unit_list_all(struct debug_file *file)
{
	if (file->unit_offsets.count)
		return;
	struct cursor cursor = debug_file_at(file, DEBUG_INFO, 0);
	for (const uint8_t *start = cursor.pos; cursor_left(&cursor);) {
		uint64_t offset = (uint64_t)(cursor.pos - start);
		struct cursor unit = debug_take_table(&cursor, &(uint8_t){});
		if (cursor_left(&unit) || cursor.overrun)
			VEC_PUSH(&file->unit_offsets, offset);
	}
}

static const char *string_at(struct debug_file *file, enum debug_section section, uint64_t offset)
{
	struct cursor cursor = file ? debug_file_at(file, section, offset) : (struct cursor){};
	return cursor_left(&cursor) ? (const char *)cursor.pos : nullptr;
}

const char *unit_string(const struct unit *unit, const struct value *value)
{
	struct debug_file *file = unit->file;
	switch (value ? value->form : 0) {
	case DW_FORM_string:
		return (const char *)value->bytes;
	case DW_FORM_strp:
		return string_at(file, DEBUG_STR, value->number);
	case DW_FORM_line_strp:
		return string_at(file, DEBUG_LINE_STR, value->number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return string_at(file->context->supplement(file->context), DEBUG_STR, value->number);
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index: {
		unsigned size = unit->encoding.offset_size;
		struct cursor cursor = debug_file_at(file, DEBUG_STR_OFFSETS, unit->string_base + value->number * size);
		uint64_t offset = debug_number(&cursor, size);
		return cursor.overrun ? nullptr : string_at(file, DEBUG_STR, offset);
	}
	default:
		return nullptr;
	}
}

static struct reference reference_within(struct unit *unit, uint64_t offset)
{
	if (!unit || offset >= cursor_left(&unit->bytes))
		return (struct reference){};
	return (struct reference){ unit, unit->bytes.pos + offset };
}

static struct reference reference_in_file(struct debug_file *file, uint64_t offset)
{
	if (!file || file->is_split)
		return (struct reference){};
	unit_list_all(file);
	const uint64_t *start = KEYED_FLOOR(&file->unit_offsets, offset);
	return start ? reference_within(unit_at(file, *start), offset - *start) : (struct reference){};
}

static bool is_local_reference(uint16_t form)
{
	return form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata;
}

struct reference unit_follow(struct unit *unit, const struct value *value)
{
	struct debug_context *context = unit->file->context;
	uint16_t form = value ? value->form : 0;
	if (is_local_reference(form))
		return reference_within(unit, value->number);
	if (form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8)
		return reference_in_file(context->supplement(context), value->number);
	if (form != DW_FORM_ref_addr)
		return (struct reference){};
	struct reference nearby = reference_within(unit, value->number - unit->offset);
	return nearby.unit ? nearby : reference_in_file(unit->file, value->number);
}

bool unit_jump_to_sibling(const struct unit *unit, const struct entry *entry, struct cursor *cursor)
{
	const struct value *sibling = entry_field(entry, FIELD_SIBLING);
	if (!sibling || !is_local_reference(sibling->form) || sibling->number > cursor_left(&unit->bytes) ||
	    unit->bytes.pos + sibling->number < cursor->pos)
		return false;
	cursor->pos = unit->bytes.pos + sibling->number;
	return true;
}

struct range_sink {
	const struct unit *unit;
	struct range_map *map;
	uint64_t value;
};

static bool add_range(const struct range_sink *sink, uint64_t start, uint64_t end)
{
	struct debug_context *context = sink->unit->file->context;
	if (debug_is_live(context, start))
		range_map_add(sink->map, start, end, sink->value);
	return debug_spend(context, sizeof(struct range));
}

/* The list of DWARF 4 and earlier. */
static void add_address_pairs(const struct range_sink *sink, uint64_t offset)
{
	const struct unit *unit = sink->unit;
	const struct unit *owner = unit->skeleton ? unit->skeleton : unit;
	if (unit->skeleton)
		offset += entry_number(&owner->root, FIELD_SPLIT_RANGES_BASE);
	unsigned size = unit->encoding.address_size;
	uint64_t selects_base = size == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX;
	struct cursor cursor = debug_file_at(owner->file, DEBUG_RANGES, offset);
	bool base_is_discarded = false;
	for (uint64_t base = unit->base_address; debug_spend(unit->file->context, size);) {
		uint64_t start = debug_number(&cursor, size);
		uint64_t end = debug_number(&cursor, size);
		if (cursor.overrun || (!start && !end))
			return;
		if (start == selects_base) {
			base = end;
			base_is_discarded = base && !debug_is_live(unit->file->context, base);
		} else if (!base_is_discarded) {
			add_range(sink, base + start, base + end);
		}
	}
}

static void add_range_list(const struct range_sink *sink, uint64_t offset)
{
	const struct unit *unit = sink->unit;
	unsigned size = unit->encoding.address_size;
	struct cursor cursor = debug_file_at(unit->file, DEBUG_RNGLISTS, offset);
	uint64_t base = unit->base_address;
	bool base_is_discarded = false;
	for (bool going = true; going;) {
		const uint8_t *before = cursor.pos;
		uint8_t kind = cursor_u8(&cursor);
		uint64_t start = 0;
		uint64_t end = 0;
		if (kind == DW_RLE_base_addressx || kind == DW_RLE_startx_endx || kind == DW_RLE_startx_length)
			start = indexed_address(unit, cursor_uleb(&cursor));
		else if (kind == DW_RLE_base_address || kind == DW_RLE_start_end || kind == DW_RLE_start_length)
			start = debug_number(&cursor, size);
		else if (kind == DW_RLE_offset_pair)
			start = base + cursor_uleb(&cursor);
		else
			return;

		if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
			base = start;
			base_is_discarded = !debug_is_live(unit->file->context, base);
		} else if (kind == DW_RLE_offset_pair) {
			end = base + cursor_uleb(&cursor);
		} else if (kind == DW_RLE_startx_endx) {
			end = indexed_address(unit, cursor_uleb(&cursor));
		} else if (kind == DW_RLE_start_end) {
			end = debug_number(&cursor, size);
		} else {
			end = start + cursor_uleb(&cursor);
		}
		going = !cursor.overrun && debug_spend(unit->file->context, (uint64_t)(cursor.pos - before)) &&
			((kind == DW_RLE_offset_pair && base_is_discarded) || add_range(sink, start, end));
	}
}

void unit_add_ranges(const struct unit *unit, const struct entry *entry, struct range_map *map, uint64_t value)
{
	struct range_sink sink = { unit, map, value };
	const struct value *list = entry_field(entry, FIELD_RANGES);
	const struct value *high = entry_field(entry, FIELD_HIGH_PC);
	if (list && unit->encoding.version < NEWEST_VERSION) {
		add_address_pairs(&sink, list->number);
	} else if (list && list->form == DW_FORM_rnglistx) {
		unsigned size = unit->encoding.offset_size;
		struct cursor index =
			debug_file_at(unit->file, DEBUG_RNGLISTS, unit->range_list_base + list->number * size);
		uint64_t offset = debug_number(&index, size);
		if (!index.overrun)
			add_range_list(&sink, unit->range_list_base + offset);
	} else if (list) {
		add_range_list(&sink, list->number);
	} else if (high) {
		uint64_t start = address_of(unit, entry_field(entry, FIELD_LOW_PC));
		bool is_address = high->form == DW_FORM_addr || is_indexed_address(high->form);
		add_range(&sink, start, is_address ? address_of(unit, high) : start + high->number);
	}
}
