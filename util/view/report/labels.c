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

struct labels {
	const struct histogram *histogram;
	struct names *names;
	struct label_options options;
	struct namesakes namesakes;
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
	return spot->function == NO_INDEX ? NULL : names_function_name(labels->names, spot->function);
}

static bool is_inlined(const struct labels *labels, const struct spot *spot)
{
	return spot->function != NO_INDEX && names_function(labels->names, spot->function)->inlined;
}

/* The symbol that holds a named spot. */
static struct symbol holder(struct labels *labels, const struct spot *spot)
{
	uint32_t function = names_symbol(labels->names, spot->frame);
	return function == NO_INDEX ? (struct symbol){ 0 } : names_function(labels->names, function)->symbol;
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
	return found->debug.fd >= 0 ? 'b' : found->cached ? 'B' : 'd';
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

static const char *parent_name(const struct row_context *context)
{
	return context->parent ? context->parent : "[other]";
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
		outbuf_string(out, parent_name(context));
		break;
	case FIELD_DSO:
		outbuf_string(out, binary_name(labels, spot->binary));
		write_optional(out, spot->binary == NO_INDEX ? NULL : labels->namesakes.binaries[spot->binary]);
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

size_t labels_key_width(struct labels *labels, uint32_t row, enum field key, bool is_last_column)
{
	const struct spot *spot = histogram_spot(labels->histogram, row);
	if (is_last_column && (key == FIELD_SYMOFF || key == FIELD_CPU))
		return 0;
	labels->scratch.size = 0;
	labels_write_key(labels, row, key, &labels->scratch);
	size_t width = labels->scratch.size;
	if (key == FIELD_SYMBOL && is_last_column && is_inlined(labels, spot))
		return width - strlen(inlined_mark);
	return width;
}

static int compare_texts(const char *a, const char *b)
{
	return a == b ? 0 : strcmp(a, b);
}

/* Names come before addresses, and those run downwards, as in perf. */
static int compare_symbols(struct labels *labels, const struct spot *a, const struct spot *b)
{
	if (a->function == NO_INDEX || b->function == NO_INDEX)
		return COMPARE(a->function == NO_INDEX, b->function == NO_INDEX) ?: COMPARE(b->offset, a->offset);
	return a->function == b->function ? 0 : compare_texts(function_name(labels, a), function_name(labels, b));
}

static int compare_lines(struct labels *labels, const struct spot *a, const struct spot *b)
{
	struct outbuf *both = &labels->scratch;
	both->size = 0;
	write_line(labels, a, both);
	outbuf_char(both, '\0');
	size_t second = both->size;
	write_line(labels, b, both);
	const char *text = outbuf_text(both);
	return strcmp(text, text + second);
}

static int compare_contexts(const struct row_context *a, const struct row_context *b, enum field key)
{
	switch (key) {
	case FIELD_TGID:
		return COMPARE(a->pid, b->pid);
	case FIELD_CPU:
		return COMPARE(a->cpu, b->cpu);
	case FIELD_COMM:
		return compare_texts(a->comm, b->comm);
	case FIELD_CGROUP:
		return compare_texts(a->cgroup, b->cgroup);
	case FIELD_PARENT:
		return COMPARE(!a->parent, !b->parent) ?: compare_texts(parent_name(a), parent_name(b));
	default:
		return COMPARE(a->tid, b->tid);
	}
}

int labels_compare(struct labels *labels, uint32_t first_row, uint32_t second_row, enum field key)
{
	const struct histogram *histogram = labels->histogram;
	const struct spot *a = histogram_spot(histogram, first_row);
	const struct spot *b = histogram_spot(histogram, second_row);
	switch (key) {
	case FIELD_DSO:
		if (a->binary == b->binary || a->binary == NO_INDEX || b->binary == NO_INDEX)
			return COMPARE(a->binary == NO_INDEX, b->binary == NO_INDEX);
		return compare_texts(binary_name(labels, a->binary), binary_name(labels, b->binary));
	case FIELD_SYMBOL:
		return compare_symbols(labels, a, b);
	case FIELD_SYMOFF:
		return compare_symbols(labels, a, b) ?: COMPARE(b->offset, a->offset);
	case FIELD_SRCLINE:
		return compare_lines(labels, a, b);
	case FIELD_SRCFILE:
		return compare_texts(source_name(labels, a), source_name(labels, b));
	default:
		return compare_contexts(histogram_context(histogram, first_row),
					histogram_context(histogram, second_row), key);
	}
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
