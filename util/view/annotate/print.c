#include "print.h"

#include "base/table.h"

#include <inttypes.h>

/* perf's thresholds for red and green. The line summary also starts at the lower one. */
constexpr double HOT_PERCENTAGE = 5.0;
constexpr double WARM_PERCENTAGE = 0.5;

#define RED "\033[31m"
#define GREEN "\033[32m"
#define PLAIN "\033[m"

enum {
	NARROW_COLUMN = 8,
	WIDE_COLUMN = 12,
	ADDRESS_WIDTH = 6,
	LINE_NUMBER_WIDTH = 4,
	RAW_BYTES_WIDTH = 24,
	RULE_OVERHANG = 4, /* for the tab in the heading */
};

static const char *const column_titles[] = { "Percent", "Samples", "Period" };
static const char *const percent_titles[] = { "local period", "local hits", "global period", "global hits" };

struct printer {
	const struct profile *profile;
	const struct annotation *annotation;
	const struct event_columns *columns;
	const struct annotate_style *style;
	struct outbuf *out;
	int column_width, label_width;
};

static double percentage(const struct printer *printer, const struct profile_total *counts, uint32_t event)
{
	enum percent_type type = printer->style->percent_type;
	bool local = type == PERCENT_LOCAL_PERIOD || type == PERCENT_LOCAL_HITS;
	bool hits = type == PERCENT_LOCAL_HITS || type == PERCENT_GLOBAL_HITS;
	const struct profile_total *totals = local ? printer->annotation->totals : printer->profile->totals.items;
	uint64_t whole = hits ? totals[event].samples : totals[event].period;
	return counts ? percent_of(hits ? counts[event].samples : counts[event].period, whole) : 0;
}

static double greatest_percentage(const struct printer *printer, const struct profile_total *counts)
{
	double greatest = 0;
	VEC_FOR_EACH (event, &printer->columns->events)
		greatest = MAX(greatest, percentage(printer, counts, *event));
	return greatest;
}

static void print_cell(const struct printer *printer, const struct profile_total *counts, uint32_t event,
		       enum annotate_column column, int width)
{
	double share = percentage(printer, counts, event);
	bool coloured = printer->style->colour && share > WARM_PERCENTAGE;
	if (coloured)
		outbuf_string(printer->out, share >= HOT_PERCENTAGE ? RED : GREEN);
	struct profile_total count = counts ? counts[event] : (struct profile_total){};
	if (column != COLUMN_PERCENT) {
		outbuf_decimal(printer->out, column == COLUMN_SAMPLES ? count.samples : count.period, (size_t)width,
			       ' ');
	} else if (counts) {
		outbuf_printf(printer->out, "%*.2f", width, share);
	} else {
		outbuf_decimal(printer->out, 0, (size_t)width - MIN((size_t)width, strlen(".00")), ' ');
		outbuf_string(printer->out, ".00");
	}
	if (coloured)
		outbuf_string(printer->out, PLAIN);
}

static const char *shown_path(const struct printer *printer, const char *path)
{
	return printer->style->full_paths ? path : path_base(path);
}

/* The samples of one source line, or of one instruction whose line is unknown. */
struct line_total {
	const struct annotation_line *first;
	struct profile_total *counts;
	double percentage;
};

static int compare_line_totals(const void *left, const void *right)
{
	const struct line_total *a = left, *b = right;
	return a->percentage != b->percentage ? COMPARE(b->percentage, a->percentage) : COMPARE(a->first, b->first);
}

static void print_location(const struct printer *printer, const struct annotation_line *line)
{
	if (line->file)
		outbuf_printf(printer->out, "%s:%u", shown_path(printer, line->file), line->line_number);
	else
		outbuf_printf(printer->out, "%s[%" PRIx64 "]", printer->annotation->binary_name, line->address);
}

static void print_line_summary(const struct printer *printer)
{
	VEC(struct line_total) totals = {};
	CLEANUP(string_pool_release) struct string_pool keys = {};
	VEC_FOR_EACH (line, &printer->annotation->lines) {
		if (!line->counts)
			continue;
		uint64_t key[] = { (uintptr_t)line->file, line->file ? line->line_number : line->address };
		uint32_t index = string_pool_add(&keys, key, sizeof(key));
		if (index >= totals.count)
			VEC_PUSH(&totals, { line, xcalloc(printer->profile->totals.count, sizeof(*line->counts)), 0 });
		struct line_total *total = &totals.items[index];
		VEC_FOR_EACH (event, &printer->columns->events) {
			total->counts[*event].samples += line->counts[*event].samples;
			total->counts[*event].period += line->counts[*event].period;
		}
		total->percentage = greatest_percentage(printer, total->counts);
	}
	VEC_SORT(&totals, compare_line_totals);

	outbuf_printf(printer->out, "\nSorted summary for file %s\n----------------------------------------------\n\n",
		      printer->annotation->binary_path);
	VEC_FOR_EACH (total, &totals) {
		if (total->percentage > WARM_PERCENTAGE) {
			VEC_FOR_EACH (event, &printer->columns->events)
				print_cell(printer, total->counts, *event, COLUMN_PERCENT, NARROW_COLUMN);
			outbuf_char(printer->out, ' ');
			print_location(printer, total->first);
			outbuf_char(printer->out, '\n');
		}
		free(total->counts);
	}
	VEC_RELEASE(&totals);
}

static int columns_width(const struct printer *printer)
{
	return printer->column_width * (int)printer->columns->events.count;
}

static void print_source(const struct printer *printer, const struct annotation_line *line)
{
	CLEANUP(freep) char *number = xasprintf("%u%s", line->line_number, line->is_doubtful ? "?" : "");
	outbuf_printf(printer->out, "%-*s ", LINE_NUMBER_WIDTH, number);
	if (line->text)
		outbuf_string(printer->out, line->text);
	if (!line->text || line->file != printer->annotation->file) {
		outbuf_string(printer->out, line->text ? "  // " : "// ");
		print_location(printer, line);
	}
}

static void print_instruction(const struct printer *printer, const struct annotation_line *line, const char *text)
{
	struct outbuf *out = printer->out;
	if (printer->style->raw_bytes) {
		size_t width = 0;
		for (uint32_t i = 0; i < line->size; i++, width += strlen("00 "))
			outbuf_printf(out, "%02x ", line->bytes[i]);
		outbuf_fill(out, ' ', RAW_BYTES_WIDTH - MIN(width, RAW_BYTES_WIDTH));
	}
	outbuf_string(out, text);
	if (printer->style->line_summary && greatest_percentage(printer, line->counts) > WARM_PERCENTAGE) {
		outbuf_string(out, " // ");
		print_location(printer, line);
	}
}

static void print_full(const struct printer *printer)
{
	const struct annotation *annotation = printer->annotation;
	const struct annotate_style *style = printer->style;
	struct outbuf *out = printer->out;
	int width = columns_width(printer);
	CLEANUP(freep)
	char *heading = xasprintf(
		" %-*s|\tSource code & Disassembly of %s for %s (%" PRIu64 " samples, percent: %s)\n", width,
		column_titles[style->column], style->full_paths ? annotation->binary_path : annotation->binary_name,
		printer->columns->title, annotation->totals[printer->columns->events.items[0]].samples,
		percent_titles[style->percent_type]);
	outbuf_string(out, heading);
	outbuf_fill(out, '-', strlen(heading) + RULE_OVERHANG);
	outbuf_printf(out, "\n%*s :\n%*s :      Disassembly of section %s:\n%*s :\n", width, "", width, "",
		      annotation->section, width, "");
	outbuf_printf(out, "%*s :      %016" PRIx64 " <%s>:\n", width, "", annotation->address, annotation->name);

	VEC_FOR_EACH (line, &annotation->lines) {
		if (line->kind == LINE_SOURCE) {
			outbuf_printf(out, "%*s : ", width, "");
			print_source(printer, line);
		} else {
			VEC_FOR_EACH (event, &printer->columns->events)
				print_cell(printer, line->counts, *event, style->column, printer->column_width);
			outbuf_string(out, " : ");
			outbuf_hex(out, line->address, ADDRESS_WIDTH, ' ');
			outbuf_string(out, ":   ");
			print_instruction(printer, line, line->text);
		}
		outbuf_char(out, '\n');
	}
}

static void print_brief_heading(const struct printer *printer)
{
	const struct event_columns *columns = printer->columns;
	struct profile_total sum = {};
	VEC_FOR_EACH (event, &columns->events) {
		sum.samples += printer->annotation->totals[*event].samples;
		sum.period += printer->annotation->totals[*event].period;
	}
	outbuf_printf(printer->out, "Samples: %s of event%s '%s', ", format_count(sum.samples).text,
		      columns->events.count > 1 ? "s" : "", columns->title);
	const struct event *first = &replay_recording(printer->profile->replay)->events.items[columns->events.items[0]];
	if (first->attr.freq)
		outbuf_printf(printer->out, "%" PRIu64 " Hz, ", (uint64_t)first->attr.sample_freq);
	outbuf_printf(printer->out, "Event count (approx.): %" PRIu64 ", [percent: %s]\n%s() %s\n%s\n", sum.period,
		      percent_titles[printer->style->percent_type], printer->annotation->name,
		      printer->annotation->binary_path, column_titles[printer->style->column]);
}

static const char *arrow(const struct annotation *annotation, const struct annotation_line *line)
{
	if (line->target != NO_INDEX)
		return &annotation->lines.items[line->target] > line ? "↓" : "↑";
	return line->kind == LINE_RETURN ? "←" : line->kind == LINE_INSTRUCTION ? " " : "→";
}

static void print_brief(const struct printer *printer)
{
	const struct annotation *annotation = printer->annotation;
	struct outbuf *out = printer->out;
	print_brief_heading(printer);
	VEC_FOR_EACH (line, &annotation->lines) {
		if (greatest_percentage(printer, line->counts) > 0) {
			VEC_FOR_EACH (event, &printer->columns->events) {
				print_cell(printer, line->counts, *event, printer->style->column,
					   printer->column_width - 1);
				outbuf_char(out, ' ');
			}
		} else {
			outbuf_fill(out, ' ', (size_t)columns_width(printer));
		}
		if (line->is_target)
			outbuf_printf(out, " %*" PRIx64 ": ", printer->label_width,
				      line->address - annotation->address);
		else
			outbuf_printf(out, " %*s  ", printer->label_width, "");
		if (line->kind == LINE_SOURCE) {
			print_source(printer, line);
		} else {
			outbuf_printf(out, "%s ", arrow(annotation, line));
			print_instruction(printer, line, line->brief_text);
		}
		outbuf_char(out, '\n');
	}
}

void print_annotation(const struct profile *profile, const struct annotation *annotation,
		      const struct event_columns *columns, const struct annotate_style *style, struct outbuf *out)
{
	struct printer printer = { profile, annotation, columns,
				   style,   out,	style->column == COLUMN_PERIOD ? WIDE_COLUMN : NARROW_COLUMN,
				   1 };
	const struct annotation_line *last = &annotation->lines.items[annotation->lines.count - 1];
	for (uint64_t distance = last->address - annotation->address; distance >= 0x10; distance /= 0x10)
		printer.label_width++;
	if (style->line_summary)
		print_line_summary(&printer);
	if (style->brief)
		print_brief(&printer);
	else
		print_full(&printer);
}
