#include "debug_scopes.h"

enum { MAX_ORIGIN_HOPS = 16, MAX_DEPTH = 1024 };

struct function {
	const uint8_t *entry;
	bool is_read;
	struct range_map ranges; /* to scopes */
};

struct scopes {
	struct unit *unit;
	bool searched_everywhere;
	VEC(struct function) functions;
	struct range_map function_ranges;
	VEC(struct scope) scopes;
};

/*
 * Nearly all functions stand at the top or in a namespace, so the first listing jumps over the insides of types and
 * functions. Those of local classes, and nested ones, need a listing that looks everywhere.
 */
static void list_functions(struct scopes *scopes, bool everywhere)
{
	struct unit *unit = scopes->unit;
	range_map_release(&scopes->function_ranges);
	struct cursor cursor = unit_cursor(unit, unit->children);
	struct entry entry;
	for (const uint8_t *start = cursor.pos; entry_read(unit->abbreviations, &cursor, &entry); start = cursor.pos) {
		if (entry.tag == DW_TAG_subprogram && entry_has_code(&entry)) {
			size_t ranges_before = scopes->function_ranges.count;
			unit_add_ranges(unit, &entry, &scopes->function_ranges, scopes->functions.count);
			if (scopes->function_ranges.count > ranges_before)
				VEC_PUSH(&scopes->functions, { .entry = start });
		}
		if (entry.has_children && !everywhere && entry.tag != DW_TAG_namespace && entry.tag != DW_TAG_module)
			unit_jump_to_sibling(unit, &entry, &cursor);
	}
	range_map_finish(&scopes->function_ranges, HIGHEST_VALUE_WINS);
	scopes->searched_everywhere = everywhere;
}

struct scopes *scopes_new(struct unit *unit)
{
	struct scopes *scopes = xcalloc(1, sizeof(*scopes));
	scopes->unit = unit;
	list_functions(scopes, false);
	return scopes;
}

void scopes_free(struct scopes *scopes)
{
	if (!scopes)
		return;
	VEC_FOR_EACH (function, &scopes->functions)
		range_map_release(&function->ranges);
	VEC_RELEASE(&scopes->functions);
	VEC_RELEASE(&scopes->scopes);
	range_map_release(&scopes->function_ranges);
	free(scopes);
}

static uint32_t add_scope(struct scopes *scopes, struct function *function, const uint8_t *start,
			  const struct entry *entry, uint32_t parent)
{
	uint32_t index = (uint32_t)scopes->scopes.count;
	unit_add_ranges(scopes->unit, entry, &function->ranges, index);
	VEC_PUSH(&scopes->scopes, { .entry = start,
				    .parent = parent,
				    .call_file = (uint32_t)entry_number(entry, FIELD_CALL_FILE),
				    .call_line = (uint32_t)entry_number(entry, FIELD_CALL_LINE) });
	return index;
}

static bool may_hold_calls(uint32_t tag)
{
	return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
	       tag == DW_TAG_catch_block;
}

/* An inner scope comes after the ones around it, so at any address the last is the innermost. */
static void read_function(struct scopes *scopes, struct function *function)
{
	struct unit *unit = scopes->unit;
	struct cursor cursor = unit_cursor(unit, function->entry);
	struct entry entry;
	function->is_read = true;
	if (!entry_read(unit->abbreviations, &cursor, &entry))
		return;
	VEC(uint32_t) open = {}; /* the scope of each open list of children; NO_INDEX inside what is not its code */
	uint32_t outermost = add_scope(scopes, function, function->entry, &entry, NO_INDEX);
	if (entry.has_children)
		VEC_PUSH(&open, outermost);
	for (const uint8_t *start = cursor.pos; open.count && entry_read(unit->abbreviations, &cursor, &entry);
	     start = cursor.pos) {
		uint32_t scope =
			may_hold_calls(entry.tag) && open.count < MAX_DEPTH ? open.items[open.count - 1] : NO_INDEX;
		if (entry.tag == DW_TAG_inlined_subroutine && scope != NO_INDEX)
			scope = add_scope(scopes, function, start, &entry, scope);
		if (!entry.tag)
			open.count--;
		else if (entry.has_children && (scope != NO_INDEX || !unit_jump_to_sibling(unit, &entry, &cursor)))
			VEC_PUSH(&open, scope);
	}
	VEC_RELEASE(&open);
	/* With only some of the calls, a chain could be wrong. */
	if (cursor.overrun)
		range_map_release(&function->ranges);
	range_map_finish(&function->ranges, HIGHEST_VALUE_WINS);
}

uint32_t scopes_find(struct scopes *scopes, uint64_t address)
{
	const struct range *range = range_map_find(&scopes->function_ranges, address);
	if (!range && !scopes->searched_everywhere) {
		list_functions(scopes, true);
		range = range_map_find(&scopes->function_ranges, address);
	}
	if (!range)
		return NO_INDEX;
	struct function *function = &scopes->functions.items[range->value];
	if (!function->is_read)
		read_function(scopes, function);
	range = range_map_find(&function->ranges, address);
	return range ? (uint32_t)range->value : NO_INDEX;
}

const struct scope *scopes_get(const struct scopes *scopes, uint32_t index)
{
	return &scopes->scopes.items[index];
}

static const char *look_up_name(struct reference at)
{
	const char *plain = nullptr;
	for (unsigned hops = 0; at.unit && hops < MAX_ORIGIN_HOPS; hops++) {
		struct cursor cursor = unit_cursor(at.unit, at.entry);
		struct entry entry;
		if (!entry_read(at.unit->abbreviations, &cursor, &entry))
			break;
		const char *linkage = unit_string(at.unit, entry_field(&entry, FIELD_LINKAGE_NAME));
		if (linkage)
			return linkage;
		if (!plain)
			plain = unit_string(at.unit, entry_field(&entry, FIELD_NAME));
		at = unit_follow(at.unit, entry_field(&entry, FIELD_ORIGIN));
	}
	return plain;
}

const char *scopes_name(struct scopes *scopes, uint32_t index)
{
	struct scope *scope = &scopes->scopes.items[index];
	if (!scope->name) {
		const char *name = look_up_name((struct reference){ scopes->unit, scope->entry });
		scope->name = name ? name : "";
	}
	return *scope->name ? scope->name : nullptr;
}
