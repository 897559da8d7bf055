#include "view/labels.h"

#include "namesakes.h"

enum {
	ADDRESS_DIGITS = 16,
	SHORT_ADDRESS_DIGITS = 9, /* of an offset in no symbol */
	VERBOSE_ADDRESS_WIDTH = 18,
	THREAD_ID_WIDTH = 7,
	CPU_DIGITS = 3,
};

static const char inlined_mark[] = " (inlined)";

/* A key's distinct values, as far as they are names. */
struct value_set {
	VEC(uint32_t) rows; /* one that has each */
	uint32_t *ranks; /* by value_number(); from 1 */
	bool ranked;
};

struct labels {
	const struct histogram *histogram;
	struct names *names;
	struct label_options options;
	struct namesakes namesakes;
	struct value_set values[FIELD_COUNT];
	struct outbuf scratch;
};

struct labels *labels_new(const struct histogram *histogram, const struct label_options *options)
{
	struct labels *labels = xmalloc(sizeof(*labels));
	*labels = (struct labels){ .histogram = histogram, .names = histogram->profile->names, .options = *options };
	namesakes_init(&labels->namesakes, histogram->profile);
	if (!options->plain)
		namesakes_find(&labels->namesakes, histogram, options->verbose);
	return labels;
}

void labels_free(struct labels *labels)
{
	if (!labels)
		return;
	namesakes_release(&labels->namesakes);
	for (enum field key = 0; key < FIELD_COUNT; key++) {
		VEC_RELEASE(&labels->values[key].rows);
		free(labels->values[key].ranks);
	}
	outbuf_release(&labels->scratch);
	free(labels);
}

static void write_optional(struct outbuf *out, const char *text)
{
	if (text)
		outbuf_string(out, text);
}

static const char *binary_name(struct labels *labels, uint32_t binary)
{
	return (labels->options.verbose ? names_binary_path : names_binary_name)(labels->names, binary);
}

static const char *function_name(struct labels *labels, const struct spot *spot)
{
	return spot->function == NO_INDEX ? nullptr : names_function_name(labels->names, spot->function);
}

static bool is_inlined(const struct labels *labels, const struct spot *spot)
{
	return spot->function != NO_INDEX && names_function(labels->names, spot->function)->inlined;
}

/* The symbol that holds a named spot. */
static struct symbol holder(struct labels *labels, const struct spot *spot)
{
	uint32_t function = names_symbol(labels->names, spot->frame);
	return function == NO_INDEX ? (struct symbol){} : names_function(labels->names, function)->symbol;
}

static uint64_t offset_in_symbol(struct labels *labels, const struct spot *spot)
{
	return replay_frame(labels->histogram->profile->replay, spot->frame)->offset - holder(labels, spot).offset;
}

/* As printf's %#.*x does it. */
static void write_address(struct outbuf *out, uint64_t address, size_t digits)
{
	outbuf_string(out, address ? "0x" : "");
	outbuf_hex(out, address, digits, '0');
}

/* perf's letter for where a name came from. */
static char origin_letter(struct labels *labels, const struct spot *spot)
{
	if (spot->function == NO_INDEX)
		return '!';
	if (catalog_identity(replay_catalog(labels->histogram->profile->replay), spot->binary)->kind == BINARY_JIT)
		return 'j';
	const struct found *found = names_found(labels->names, spot->binary);
	if (found->kallsyms.fd >= 0)
		return 'k';
	if (found->debug.fd >= 0)
		return 'b';
	return found->cached ? 'B' : 'd';
}

static void write_origin(struct labels *labels, const struct spot *spot, struct outbuf *out)
{
	uint64_t address = spot->offset;
	if (spot->function != NO_INDEX)
		address = holder(labels, spot).address + offset_in_symbol(labels, spot);
	outbuf_printf(out, "%-#*llx %c ", VERBOSE_ADDRESS_WIDTH, (unsigned long long)address,
		      origin_letter(labels, spot));
}

static void write_symbol(struct labels *labels, const struct spot *spot, bool with_offset, struct outbuf *out)
{
	static const char *const modes[] = {
		[FRAME_USER] = "[.] ",	       [FRAME_KERNEL] = "[k] ",	    [FRAME_GUEST_USER] = "[u] ",
		[FRAME_GUEST_KERNEL] = "[g] ", [FRAME_HYPERVISOR] = "[H] ",
	};
	if (labels->options.verbose && !with_offset)
		write_origin(labels, spot, out);
	outbuf_string(out, modes[spot->mode]);
	if (spot->function == NO_INDEX) {
		write_address(out, spot->offset, with_offset ? SHORT_ADDRESS_DIGITS : ADDRESS_DIGITS);
		return;
	}
	outbuf_string(out, function_name(labels, spot));
	if (with_offset) {
		outbuf_string(out, "+0x");
		outbuf_hex(out, offset_in_symbol(labels, spot), 0, '0');
	}
	write_optional(out, is_inlined(labels, spot) ? inlined_mark : labels->namesakes.functions[spot->function]);
}

static const char *source_name(const struct labels *labels, const struct spot *spot)
{
	if (!spot->file)
		return "";
	return labels->options.full_source_path ? spot->file : path_base(spot->file);
}

static void write_line(struct labels *labels, const struct spot *spot, struct outbuf *out)
{
	if (spot->file) {
		outbuf_string(out, source_name(labels, spot));
		outbuf_char(out, ':');
		outbuf_decimal(out, spot->line, 0, ' ');
	} else if (spot->function != NO_INDEX) {
		outbuf_string(out, function_name(labels, spot));
		outbuf_char(out, '+');
		outbuf_decimal(out, offset_in_symbol(labels, spot), 0, ' ');
	} else if (spot->binary != NO_INDEX) {
		outbuf_printf(out, "%s[%llx]", names_binary_name(labels->names, spot->binary),
			      (unsigned long long)spot->offset);
	} else {
		outbuf_string(out, "??:0");
	}
}

void labels_write_key(struct labels *labels, uint32_t row, enum field key, struct outbuf *out)
{
	const struct row_context *context = histogram_context(labels->histogram, row);
	const struct spot *spot = histogram_spot(labels->histogram, row);
	switch (key) {
	case FIELD_PID:
	case FIELD_TID:
		outbuf_printf(out, "%*d:%s", THREAD_ID_WIDTH, context->tid, context->thread_name);
		break;
	case FIELD_TGID:
		outbuf_printf(out, "%*d:%s", THREAD_ID_WIDTH, context->pid, context->process_name);
		break;
	case FIELD_CPU:
		outbuf_printf(out, "%.*d", CPU_DIGITS, context->cpu);
		break;
	case FIELD_COMM:
		outbuf_string(out, context->comm);
		break;
	case FIELD_CGROUP:
		outbuf_string(out, context->cgroup);
		break;
	case FIELD_PARENT:
		outbuf_string(out, context->parent ? context->parent : "[other]");
		break;
	case FIELD_DSO:
		outbuf_string(out, binary_name(labels, spot->binary));
		write_optional(out, spot->binary == NO_INDEX ? nullptr : labels->namesakes.binaries[spot->binary]);
		break;
	case FIELD_SRCLINE:
		write_line(labels, spot, out);
		break;
	case FIELD_SRCFILE:
		outbuf_string(out, source_name(labels, spot));
		break;
	default:
		write_symbol(labels, spot, key == FIELD_SYMOFF, out);
	}
}

/* Rows with one number have one name. */
static uint32_t value_number(const struct histogram *histogram, uint32_t row, enum field key)
{
	if (key == FIELD_DSO)
		return histogram_spot(histogram, row)->binary + 1;
	if (key == FIELD_SYMBOL || key == FIELD_SYMOFF)
		return histogram_spot(histogram, row)->function + 1;
	const struct row *numbers = &histogram->rows.items[row];
	return key == FIELD_SRCLINE || key == FIELD_SRCFILE ? numbers->spot : numbers->context;
}

static struct value_set *values_of(struct labels *labels, enum field key)
{
	const struct histogram *histogram = labels->histogram;
	struct value_set *values = &labels->values[key];
	if (values->ranks)
		return values;
	size_t limit = MAX(
		MAX(histogram->spots.items.count, histogram->contexts.count),
		MAX(names_function_count(labels->names), catalog_count(replay_catalog(histogram->profile->replay))));
	values->ranks = xcalloc(limit + 1, sizeof(*values->ranks));
	for (uint32_t row = 0; row < histogram->rows.count; row++) {
		uint32_t *rank = &values->ranks[value_number(histogram, row, key)];
		if (!*rank)
			VEC_PUSH(&values->rows, row);
		*rank = 1;
	}
	return values;
}

static size_t width_of(struct labels *labels, uint32_t row, enum field key, bool is_last_column)
{
	const struct spot *spot = histogram_spot(labels->histogram, row);
	labels->scratch.size = 0;
	labels_write_key(labels, row, key, &labels->scratch);
	size_t width = labels->scratch.size;
	if (key == FIELD_SYMBOL && is_last_column && is_inlined(labels, spot))
		return width - strlen(inlined_mark);
	if (key == FIELD_SYMBOL && spot->function == NO_INDEX && !spot->offset)
		return width + strlen("0x");
	return width;
}

size_t labels_key_width(struct labels *labels, enum field key, bool is_last_column)
{
	if (is_last_column && (key == FIELD_SYMOFF || key == FIELD_CPU))
		return 0;
	const struct value_set *values = values_of(labels, key);
	bool every_row = key == FIELD_SYMOFF;
	size_t widest = 0;
	for (uint32_t i = 0; i < (every_row ? labels->histogram->rows.count : values->rows.count); i++) {
		size_t width = width_of(labels, every_row ? i : values->rows.items[i], key, is_last_column);
		widest = MAX(widest, width);
	}
	return widest;
}

static const char *line_text(struct labels *labels, const struct spot *spot, struct arena *arena)
{
	labels->scratch.size = 0;
	write_line(labels, spot, &labels->scratch);
	return arena_strdup(arena, outbuf_text(&labels->scratch));
}

/* What a row is ordered by. Null, for no name, comes last. */
static const char *sorting_text(struct labels *labels, uint32_t row, enum field key, struct arena *arena)
{
	const struct row_context *context = histogram_context(labels->histogram, row);
	const struct spot *spot = histogram_spot(labels->histogram, row);
	switch (key) {
	case FIELD_COMM:
		return context->comm;
	case FIELD_CGROUP:
		return context->cgroup;
	case FIELD_PARENT:
		return context->parent;
	case FIELD_DSO:
		return spot->binary == NO_INDEX ? nullptr : binary_name(labels, spot->binary);
	case FIELD_SRCLINE:
		return line_text(labels, spot, arena);
	case FIELD_SRCFILE:
		return source_name(labels, spot);
	default:
		return function_name(labels, spot);
	}
}

struct named_value {
	const char *text;
	uint32_t number;
};

static int compare_values(const void *first, const void *second)
{
	const char *a = ((const struct named_value *)first)->text;
	const char *b = ((const struct named_value *)second)->text;
	return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

static void rank_values(struct labels *labels, enum field key)
{
	struct value_set *values = values_of(labels, key);
	CLEANUP(arena_release) struct arena texts = {};
	VEC(struct named_value) named = {};
	VEC_FOR_EACH (row, &values->rows)
		VEC_PUSH(&named,
			 { sorting_text(labels, *row, key, &texts), value_number(labels->histogram, *row, key) });
	VEC_SORT(&named, compare_values);
	uint32_t rank = 0;
	VEC_FOR_EACH (value, &named) {
		rank += value == named.items || compare_values(value - 1, value);
		values->ranks[value->number] = rank;
	}
	VEC_RELEASE(&named);
	values->ranked = true;
}

uint64_t labels_key_word(struct labels *labels, uint32_t row, enum field key, unsigned word)
{
	const struct histogram *histogram = labels->histogram;
	if (word && key == FIELD_SYMBOL)
		return histogram_spot(histogram, row)->offset;
	if (word)
		return key == FIELD_SYMOFF ? ~histogram_spot(histogram, row)->offset : 0;
	if (key == FIELD_PID || key == FIELD_TID || key == FIELD_TGID || key == FIELD_CPU) {
		const struct row_context *context = histogram_context(histogram, row);
		int64_t number = key == FIELD_CPU ? context->cpu : key == FIELD_TGID ? context->pid : context->tid;
		return (uint64_t)(number - INT32_MIN);
	}
	if (!labels->values[key].ranked)
		rank_values(labels, key);
	return labels->values[key].ranks[value_number(histogram, row, key)];
}

void labels_write_node(struct labels *labels, const struct spot *spot, enum graph_key key, struct outbuf *out)
{
	if (spot->function == NO_INDEX) {
		write_address(out, spot->offset, 0);
		return;
	}
	outbuf_string(out, function_name(labels, spot));
	if (key != GRAPH_BY_FUNCTION && spot->file) {
		outbuf_char(out, ' ');
		write_line(labels, spot, out);
	} else if (key != GRAPH_BY_FUNCTION) {
		outbuf_string(out, " +");
		outbuf_decimal(out, offset_in_symbol(labels, spot), 0, ' ');
	}
	if (is_inlined(labels, spot))
		outbuf_string(out, inlined_mark);
}
