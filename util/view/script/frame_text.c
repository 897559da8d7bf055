#include "frame_text.h"

#include <endian.h>

enum { ADDRESS_WIDTH = 16 };

void frame_style_release(struct frame_style *style)
{
	VEC_RELEASE(&style->is_known);
	VEC_RELEASE(&style->texts);
	outbuf_release(&style->scratch);
	arena_release(&style->arena);
}

bool frame_style_has_names(const struct frame_style *style)
{
	return style->fields & (SCRIPT_SYM | SCRIPT_SRCLINE);
}

static void print_offset(struct outbuf *out, uint64_t offset)
{
	outbuf_string(out, "+0x");
	outbuf_hex(out, offset, 0, ' ');
}

/* An inlined function shows the offset within the symbol that holds it, as in perf. */
static void print_function(const struct frame_style *style, uint32_t frame, uint32_t function, bool with_offset,
			   struct outbuf *out)
{
	outbuf_string(out, function == NO_INDEX ? "[unknown]" : names_function_name(style->names, function));
	uint32_t symbol = names_symbol(style->names, frame);
	if (with_offset && symbol != NO_INDEX)
		print_offset(out, replay_frame(style->replay, frame)->offset -
					  names_function(style->names, symbol)->symbol.offset);
}

static void print_binary(const struct frame_style *style, uint32_t frame, struct outbuf *out)
{
	if (!(style->fields & SCRIPT_DSO))
		return;
	const struct frame *at = replay_frame(style->replay, frame);
	outbuf_string(out, " (");
	outbuf_string(out, names_binary_path(style->names, at->binary));
	if (style->fields & SCRIPT_DSOFF && at->binary != NO_INDEX &&
	    catalog_identity(replay_catalog(style->replay), at->binary)->kind != BINARY_KERNEL)
		print_offset(out, at->offset);
	outbuf_char(out, ')');
}

void frame_style_describe(const struct frame_style *style, uint32_t frame, struct outbuf *out)
{
	if (style->fields & SCRIPT_SYM) {
		outbuf_char(out, ' ');
		print_function(style, frame, names_symbol(style->names, frame), style->fields & SCRIPT_SYMOFF, out);
	}
	print_binary(style, frame, out);
}

static void print_source_line(const struct frame_style *style, uint32_t frame, const struct place *place,
			      struct outbuf *out)
{
	const struct frame *at = replay_frame(style->replay, frame);
	if (place->file)
		outbuf_printf(out, "\n  %s:%u",
			      style->options->full_source_paths ? place->file : path_base(place->file), place->line);
	else if (at->binary != NO_INDEX)
		outbuf_printf(out, "\n  %s[%jx]", names_binary_name(style->names, at->binary), (uintmax_t)at->offset);
}

/* Each address goes after a tab, or on a sample's own line after the leading space. */
static void leave_room_for_address(const struct frame_style *style, struct outbuf *out)
{
	outbuf_char(out, style->in_stack ? '\t' : ' ');
	outbuf_fill(out, ' ', ADDRESS_WIDTH - 1);
	outbuf_char(out, '0');
}

static void format_frame(const struct frame_style *style, uint32_t frame, struct outbuf *out)
{
	static const struct place nowhere = { .function = NO_INDEX };
	struct places places =
		frame_style_has_names(style) ? names_places(style->names, frame) : (struct places){ &nowhere, 1 };
	const struct place *place = places.items;
	for (; style->in_stack && place < places.items + places.count - 1; place++) {
		leave_room_for_address(style, out);
		if (style->fields & SCRIPT_SYM) {
			outbuf_char(out, ' ');
			print_function(style, frame, place->function, style->fields & SCRIPT_SYMOFF, out);
		}
		if (style->fields & SCRIPT_SRCLINE)
			print_source_line(style, frame, place, out);
		outbuf_string(out, " (inlined)\n");
	}
	leave_room_for_address(style, out);
	frame_style_describe(style, frame, out);
	if (style->fields & SCRIPT_SRCLINE)
		print_source_line(style, frame, place, out);
	if (style->in_stack)
		outbuf_char(out, '\n');
}

static bool ends_stack(const struct frame_style *style, uint32_t frame)
{
	const struct string_list *stops = &style->options->stop_symbols;
	uint32_t symbol = stops->count ? names_symbol(style->names, frame) : NO_INDEX;
	return symbol != NO_INDEX && string_list_has(stops, names_function_name(style->names, symbol));
}

/* Eight hex digits, with spaces for the zeros that lead. All are worked on at once, each in a byte of a word. */
static uint64_t hex_digits(uint32_t value, unsigned leading_zeros)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t digits = value;
	digits = (digits | digits << 16) & 0x0000ffff0000ffff;
	digits = (digits | digits << 8) & 0x00ff00ff00ff00ff;
	digits = (digits | digits << 4) & 0xf * ones;
	digits += '0' * ones + (((digits + 6 * ones) >> 4) & ones) * ('a' - '0' - 10);
	uint64_t blank = leading_zeros >= 8 ? UINT64_MAX : ~(UINT64_MAX >> 8 * leading_zeros);
	return htobe64(digits - (blank & ('0' - ' ') * ones));
}

void frame_text_set_address(struct frame_text *text, uint64_t address, char *copy)
{
	unsigned zeros = (unsigned)__builtin_clzll(address | 1) / 4;
	uint64_t digits[] = { hex_digits((uint32_t)(address >> 32), zeros),
			      hex_digits((uint32_t)address, zeros - MIN(zeros, 8)) };

	/* Names have been made safe, so the only tabs are those before addresses. */
	const char *end = text->text + text->length;
	for (char *line = text->text; line;
	     line = text->has_inlines ? memchr(line, '\t', (size_t)(end - line)) : nullptr) {
		line++;
		memcpy(copy + (line - text->text), digits, sizeof(digits));
		memcpy(line, digits, sizeof(digits));
		line += sizeof(digits);
	}
	text->address = address;
}

struct frame_text frame_text_make(struct frame_style *style, uint32_t frame)
{
	struct outbuf *text = &style->scratch;
	text->size = 0;
	format_frame(style, frame, text);
	outbuf_reserve(text, FRAME_TEXT_UNIT);
	return (struct frame_text){ .text = arena_memdup(&style->arena, text->data,
							 ALIGN_UP(text->size, FRAME_TEXT_UNIT)),
				    .length = (uint32_t)text->size,
				    .has_inlines = memchr(text->data + 1, '\t', text->size - 1) != nullptr,
				    .ends_stack = ends_stack(style, frame) };
}

static void print_branch_end(const struct frame_style *style, const struct replay_sample *sample, uint64_t address,
			     struct outbuf *out)
{
	bool needs_frame = style->fields & (SCRIPT_BRSTACKSYM | SCRIPT_BRSTACKOFF | SCRIPT_DSO);
	uint32_t frame = needs_frame ? replay_frame_at(style->replay, sample, address) : NO_INDEX;
	if (!(style->fields & SCRIPT_BRSTACK) && style->fields & SCRIPT_BRSTACKSYM) {
		print_function(style, frame, names_symbol(style->names, frame), true, out);
	} else {
		outbuf_string(out, "0x");
		outbuf_hex(out, style->fields & SCRIPT_BRSTACK ? address : replay_frame(style->replay, frame)->offset,
			   0, ' ');
	}
	print_binary(style, frame, out);
}

static void print_branch_flags(uint64_t flags, struct outbuf *out)
{
	enum { MISPREDICTED = 1, PREDICTED = 2, IN_TRANSACTION = 4, ABORTED = 8 };
	enum { CYCLES_SHIFT = 4, TYPE_SHIFT = 20, SPECULATION_SHIFT = 24 };
	static const char *const types[16] = { "",    "COND",	 "UNCOND", "IND",	"CALL",	    "IND_CALL",
					       "RET", "SYSCALL", "SYSRET", "COND_CALL", "COND_RET", "ERET",
					       "IRQ", "SERROR",	 "NO_TX",  "" };
	static const char *const speculations[4] = { "-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
						     "SPEC_CORRECT_PATH" };

	outbuf_string(out, flags & PREDICTED ? "/P/" : flags & MISPREDICTED ? "/M/" : "/-/");
	outbuf_string(out, flags & IN_TRANSACTION ? "X/" : "-/");
	outbuf_string(out, flags & ABORTED ? "A/" : "-/");
	outbuf_decimal(out, (uint16_t)(flags >> CYCLES_SHIFT), 0, ' ');
	outbuf_char(out, '/');
	outbuf_string(out, types[(flags >> TYPE_SHIFT) % ARRAY_SIZE(types)]);
	outbuf_char(out, '/');
	outbuf_string(out, speculations[(flags >> SPECULATION_SHIFT) % ARRAY_SIZE(speculations)]);
	outbuf_char(out, ' ');
}

void frame_style_branches(const struct frame_style *style, const struct replay_sample *sample, struct outbuf *out)
{
	for (size_t i = 0; i < sample->fields.branch_count; i++) {
		struct cursor branch = cursor_over(sample->fields.branches + i * BRANCH_ENTRY_SIZE, BRANCH_ENTRY_SIZE);
		outbuf_char(out, ' ');
		print_branch_end(style, sample, cursor_u64(&branch), out);
		outbuf_char(out, '/');
		print_branch_end(style, sample, cursor_u64(&branch), out);
		print_branch_flags(cursor_u64(&branch), out);
	}
}
