#include "frame_text.h"

#include <endian.h>

enum { ADDRESS_WIDTH = 16 };

void frame_texts_release(struct frame_texts *texts)
{
	VEC_RELEASE(&texts->by_frame);
	outbuf_release(&texts->scratch);
	arena_release(&texts->arena);
}

static void print_offset(struct outbuf *out, uint64_t offset)
{
	outbuf_string(out, "+0x");
	outbuf_hex(out, offset, 0, ' ');
}

/* An inlined function shows the offset within the symbol that holds it, as in perf. */
static void print_function(const struct frame_texts *texts, uint32_t frame, uint32_t function, bool with_offset,
			   struct outbuf *out)
{
	outbuf_string(out, function == NO_INDEX ? "[unknown]" : names_function_name(texts->names, function));
	uint32_t symbol = names_symbol(texts->names, frame);
	if (with_offset && symbol != NO_INDEX)
		print_offset(out, replay_frame(texts->replay, frame)->offset -
					  names_function(texts->names, symbol)->symbol.offset);
}

static void print_binary(const struct frame_texts *texts, uint32_t frame, struct outbuf *out)
{
	if (!(texts->fields & SCRIPT_DSO))
		return;
	const struct frame *at = replay_frame(texts->replay, frame);
	outbuf_string(out, " (");
	outbuf_string(out, names_binary_path(texts->names, at->binary));
	if (texts->fields & SCRIPT_DSOFF && at->binary != NO_INDEX &&
	    catalog_identity(replay_catalog(texts->replay), at->binary)->kind != BINARY_KERNEL)
		print_offset(out, at->offset);
	outbuf_char(out, ')');
}

void frame_texts_describe(const struct frame_texts *texts, uint32_t frame, struct outbuf *out)
{
	if (texts->fields & SCRIPT_SYM) {
		outbuf_char(out, ' ');
		print_function(texts, frame, names_symbol(texts->names, frame), texts->fields & SCRIPT_SYMOFF, out);
	}
	print_binary(texts, frame, out);
}

static void print_source_line(const struct frame_texts *texts, uint32_t frame, const struct place *place,
			      struct outbuf *out)
{
	const struct frame *at = replay_frame(texts->replay, frame);
	if (place->file)
		outbuf_printf(out, "\n  %s:%u",
			      texts->options->full_source_paths ? place->file : path_base(place->file), place->line);
	else if (at->binary != NO_INDEX)
		outbuf_printf(out, "\n  %s[%jx]", names_binary_name(texts->names, at->binary), (uintmax_t)at->offset);
}

/* Each address goes after a tab, or on a sample's own line after the leading space. */
static void leave_room_for_address(const struct frame_texts *texts, struct outbuf *out)
{
	outbuf_char(out, texts->in_stack ? '\t' : ' ');
	outbuf_fill(out, ' ', ADDRESS_WIDTH);
}

static void format_frame(const struct frame_texts *texts, uint32_t frame, struct outbuf *out)
{
	static const struct place nowhere = { .function = NO_INDEX };
	struct places places = texts->fields & (SCRIPT_SYM | SCRIPT_SRCLINE) ? names_places(texts->names, frame) :
									       (struct places){ &nowhere, 1 };
	const struct place *place = places.items;
	for (; texts->in_stack && place < places.items + places.count - 1; place++) {
		leave_room_for_address(texts, out);
		if (texts->fields & SCRIPT_SYM) {
			outbuf_char(out, ' ');
			print_function(texts, frame, place->function, texts->fields & SCRIPT_SYMOFF, out);
		}
		if (texts->fields & SCRIPT_SRCLINE)
			print_source_line(texts, frame, place, out);
		outbuf_string(out, " (inlined)\n");
	}
	leave_room_for_address(texts, out);
	frame_texts_describe(texts, frame, out);
	if (texts->fields & SCRIPT_SRCLINE)
		print_source_line(texts, frame, place, out);
	if (texts->in_stack)
		outbuf_char(out, '\n');
}

static bool ends_stack(const struct frame_texts *texts, uint32_t frame)
{
	const struct string_list *stops = &texts->options->stop_symbols;
	uint32_t symbol = stops->count ? names_symbol(texts->names, frame) : NO_INDEX;
	return symbol != NO_INDEX && string_list_has(stops, names_function_name(texts->names, symbol));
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

static void set_address(struct frame_text *known, uint64_t address)
{
	unsigned zeros = (unsigned)__builtin_clzll(address | 1) / 4;
	uint64_t digits[] = { hex_digits((uint32_t)(address >> 32), zeros),
			      hex_digits((uint32_t)address, zeros - MIN(zeros, 8)) };

	/* Names have been made safe, so the only tabs are those before addresses. */
	const char *end = known->text + known->length;
	for (char *line = known->text; line;
	     line = known->has_inlines ? memchr(line, '\t', (size_t)(end - line)) : NULL) {
		memcpy(line + 1, digits, sizeof(digits));
		line += 1 + sizeof(digits);
	}
	known->address = address;
}

const struct frame_text *frame_text_update(struct frame_texts *texts, uint32_t frame, uint64_t address)
{
	while (texts->by_frame.count <= frame)
		VEC_PUSH(&texts->by_frame, { 0 });
	struct frame_text *known = &texts->by_frame.items[frame];
	if (!known->text) {
		struct outbuf *text = &texts->scratch;
		text->size = 0;
		format_frame(texts, frame, text);
		outbuf_reserve(text, FRAME_TEXT_UNIT);
		*known = (struct frame_text){ .text = arena_memdup(&texts->arena, text->data,
								   ALIGN_UP(text->size, FRAME_TEXT_UNIT)),
					      .length = (uint32_t)text->size,
					      .has_inlines = memchr(text->data + 1, '\t', text->size - 1) != NULL,
					      .ends_stack = ends_stack(texts, frame) };
	}
	set_address(known, address);
	return known;
}

static void print_branch_end(const struct frame_texts *texts, const struct replay_sample *sample, uint64_t address,
			     struct outbuf *out)
{
	bool needs_frame = texts->fields & (SCRIPT_BRSTACKSYM | SCRIPT_BRSTACKOFF | SCRIPT_DSO);
	uint32_t frame = needs_frame ? replay_frame_at(texts->replay, sample, address) : NO_INDEX;
	if (!(texts->fields & SCRIPT_BRSTACK) && texts->fields & SCRIPT_BRSTACKSYM) {
		print_function(texts, frame, names_symbol(texts->names, frame), true, out);
	} else {
		outbuf_string(out, "0x");
		outbuf_hex(out, texts->fields & SCRIPT_BRSTACK ? address : replay_frame(texts->replay, frame)->offset,
			   0, ' ');
	}
	print_binary(texts, frame, out);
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

void frame_texts_branches(const struct frame_texts *texts, const struct replay_sample *sample, struct outbuf *out)
{
	for (size_t i = 0; i < sample->fields.branch_count; i++) {
		struct cursor branch = cursor_over(sample->fields.branches + i * BRANCH_ENTRY_SIZE, BRANCH_ENTRY_SIZE);
		outbuf_char(out, ' ');
		print_branch_end(texts, sample, cursor_u64(&branch), out);
		outbuf_char(out, '/');
		print_branch_end(texts, sample, cursor_u64(&branch), out);
		print_branch_flags(cursor_u64(&branch), out);
	}
}
