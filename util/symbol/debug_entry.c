#include "debug_entry.h"

enum { MAX_ATTRIBUTES = 256, VARIABLE_SIZE = -1, MD5_SIZE = 16 };

/* Step over `skip` bytes, then read one value. */
struct step {
	uint16_t skip;
	uint16_t form;
	uint8_t field; /* FIELD_COUNT when it is not kept */
	uint64_t constant; /* of DW_FORM_implicit_const */
};

struct abbreviation {
	uint32_t tag, present;
	bool has_children;
	uint16_t step_count, final_skip;
	struct step steps[];
};

static inline int form_size(const struct encoding *encoding, uint64_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return sizeof(uint8_t);
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return sizeof(uint16_t);
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return sizeof(uint16_t) + 1;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return sizeof(uint32_t);
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return sizeof(uint64_t);
	case DW_FORM_addr:
		return encoding->address_size;
	case DW_FORM_ref_addr:
		return encoding->version == 2 ? encoding->address_size : encoding->offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return encoding->offset_size;
	default:
		return VARIABLE_SIZE;
	}
}

struct value value_read(struct debug_context *context, const struct encoding *encoding, struct cursor *cursor,
			uint64_t form)
{
	while (form == DW_FORM_indirect)
		form = cursor_uleb(cursor);
	struct value value = { .form = (uint16_t)form };
	switch (form) {
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value.number = cursor_uleb(cursor);
		break;
	case DW_FORM_sdata:
		value.number = cursor_signed_leb(cursor);
		break;
	case DW_FORM_string:
		value.bytes = (const uint8_t *)cursor_string(cursor);
		break;
	case DW_FORM_exprloc:
	case DW_FORM_block:
		value.bytes = cursor_bytes(cursor, cursor_uleb(cursor));
		break;
	case DW_FORM_block1:
		value.bytes = cursor_bytes(cursor, cursor_u8(cursor));
		break;
	case DW_FORM_block2:
		value.bytes = cursor_bytes(cursor, cursor_u16(cursor));
		break;
	case DW_FORM_block4:
		value.bytes = cursor_bytes(cursor, cursor_u32(cursor));
		break;
	case DW_FORM_data16:
		value.bytes = cursor_bytes(cursor, MD5_SIZE);
		break;
	default: {
		int size = form_size(encoding, form);
		if (size == VARIABLE_SIZE && !cursor->overrun)
			debug_complain(context, "the form %#jx is unknown", (uintmax_t)form);
		if (size)
			value.number = debug_number(cursor, (unsigned)size);
	}
	}
	return value;
}

static enum field field_of(uint64_t tag, uint64_t attribute)
{
	static const struct {
		uint16_t attribute;
		uint8_t field;
	} fields[] = {
		{ DW_AT_name, FIELD_NAME },
		{ DW_AT_linkage_name, FIELD_LINKAGE_NAME },
		{ DW_AT_MIPS_linkage_name, FIELD_LINKAGE_NAME },
		{ DW_AT_abstract_origin, FIELD_ORIGIN },
		{ DW_AT_specification, FIELD_ORIGIN },
		{ DW_AT_low_pc, FIELD_LOW_PC },
		{ DW_AT_high_pc, FIELD_HIGH_PC },
		{ DW_AT_ranges, FIELD_RANGES },
		{ DW_AT_call_file, FIELD_CALL_FILE },
		{ DW_AT_call_line, FIELD_CALL_LINE },
		{ DW_AT_stmt_list, FIELD_LINES },
		{ DW_AT_comp_dir, FIELD_DIRECTORY },
		{ DW_AT_str_offsets_base, FIELD_STRING_BASE },
		{ DW_AT_addr_base, FIELD_ADDRESS_BASE },
		{ DW_AT_GNU_addr_base, FIELD_ADDRESS_BASE },
		{ DW_AT_rnglists_base, FIELD_RANGE_LIST_BASE },
		{ DW_AT_GNU_ranges_base, FIELD_SPLIT_RANGES_BASE },
		{ DW_AT_dwo_name, FIELD_SPLIT_NAME },
		{ DW_AT_GNU_dwo_name, FIELD_SPLIT_NAME },
		{ DW_AT_GNU_dwo_id, FIELD_SPLIT_ID },
	};
	if (attribute == DW_AT_sibling)
		return FIELD_SIBLING;
	if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_compile_unit ||
	    tag == DW_TAG_partial_unit || tag == DW_TAG_skeleton_unit)
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			if (fields[i].attribute == attribute)
				return fields[i].field;
	return FIELD_COUNT;
}

/* Null if it is damaged. */
static const struct abbreviation *compile(struct abbreviations *table)
{
	struct cursor *cursor = &table->unread;
	struct abbreviation head = { .tag = (uint32_t)cursor_uleb(cursor) };
	head.has_children = cursor_u8(cursor);
	struct step steps[MAX_ATTRIBUTES];
	for (size_t count = 0;; count++) {
		uint64_t attribute = cursor_uleb(cursor);
		uint64_t form = cursor_uleb(cursor);
		if (cursor->overrun || count == MAX_ATTRIBUTES || form > UINT16_MAX || !head.tag)
			return nullptr;
		if (!attribute && !form)
			break;
		uint64_t constant = form == DW_FORM_implicit_const ? cursor_signed_leb(cursor) : 0;
		enum field field = field_of(head.tag, attribute);
		int size = form_size(&table->encoding, form);
		if (field == FIELD_COUNT && size != VARIABLE_SIZE) {
			head.final_skip += size;
			continue;
		}
		steps[head.step_count++] = (struct step){ head.final_skip, (uint16_t)form, field, constant };
		head.final_skip = 0;
		head.present |= 1U << field;
	}
	size_t steps_size = head.step_count * sizeof(*steps);
	struct abbreviation *compiled = arena_alloc(&table->context->arena, sizeof(head) + steps_size);
	*compiled = head;
	memcpy(compiled->steps, steps, steps_size);
	return compiled;
}

static const struct abbreviation *find_slowly(struct abbreviations *table, uint64_t wanted)
{
	const uint64_t *number = u64_map_find(&table->other_numbers, wanted);
	if (number)
		return table->others.items[*number];
	for (;;) {
		const uint8_t *start = table->unread.pos;
		uint64_t code = cursor_uleb(&table->unread);
		const struct abbreviation *next = code ? compile(table) : nullptr;
		if (!next ||
		    !debug_spend(table->context, (uint64_t)(table->unread.pos - start) * sizeof(struct step))) {
			table->unread = (struct cursor){};
			return nullptr;
		}
		if (code == table->in_order.count + 1) {
			VEC_PUSH(&table->in_order, next);
		} else {
			u64_map_ensure(&table->other_numbers, code, table->others.count);
			VEC_PUSH(&table->others, next);
		}
		if (code == wanted)
			return next;
	}
}

void abbreviations_release(struct abbreviations *table)
{
	VEC_RELEASE(&table->in_order);
	VEC_RELEASE(&table->others);
	u64_map_release(&table->other_numbers);
}

static bool read_values(struct abbreviations *table, const struct abbreviation *abbreviation, struct cursor *cursor,
			struct entry *ret)
{
	ret->tag = abbreviation->tag;
	ret->has_children = abbreviation->has_children;
	ret->present = abbreviation->present;
	for (const struct step *step = abbreviation->steps; step < abbreviation->steps + abbreviation->step_count;
	     step++) {
		cursor_bytes(cursor, step->skip);
		struct value value = { .form = step->form, .number = step->constant };
		/* Most values have one of these forms. */
		if (step->form == DW_FORM_ref4)
			value.number = cursor_u32(cursor);
		else if (step->form == DW_FORM_strp)
			value.number = debug_number(cursor, table->encoding.offset_size);
		else if (step->form != DW_FORM_implicit_const)
			value = value_read(table->context, &table->encoding, cursor, step->form);
		if (step->field != FIELD_COUNT)
			ret->fields[step->field] = value;
	}
	cursor_bytes(cursor, abbreviation->final_skip);
	return !cursor->overrun;
}

bool entry_read(struct abbreviations *table, struct cursor *cursor, struct entry *ret)
{
	if (!cursor_left(cursor))
		return false;
	const uint8_t *start = cursor->pos;
	uint64_t code = *start <= INT8_MAX ? *cursor->pos++ : cursor_uleb(cursor);
	if (!code) {
		ret->tag = ret->present = 0;
		ret->has_children = false;
		return true;
	}
	const struct abbreviation *abbreviation =
		code <= table->in_order.count ? table->in_order.items[code - 1] : find_slowly(table, code);
	if (abbreviation && read_values(table, abbreviation, cursor, ret))
		return debug_spend(table->context, (uint64_t)(cursor->pos - start) + abbreviation->step_count);
	debug_complain(table->context, "an entry is damaged");
	cursor->overrun = true;
	return false;
}
