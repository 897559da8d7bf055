#include "diff_table.h"

#include "base/cursor.h"
#include "sheet.h"
#include "word_sort.h"

#include <math.h>

enum { BASELINE_WIDTH = 8, DELTA_WIDTH = 7, NUMBER_WIDTH = 14 };

/* What one recording has of a matched row. */
struct share {
	uint64_t period;
	bool present;
};

/* Where a matched row was first met, which names it. */
struct source {
	uint32_t side, row;
};

struct comparison {
	const struct diff_options *options;
	struct report_table *const *tables;
	size_t sides;
	struct field_list keys; /* that have columns */
	VEC(struct source) sources;
	VEC(struct share) shares; /* `sides` for each source */
	VEC(uint32_t) order;
	struct sheet sheet;
	struct arena headings;
	bool colour;
};

static void comparison_release(struct comparison *comparison)
{
	VEC_RELEASE(&comparison->sources);
	VEC_RELEASE(&comparison->shares);
	VEC_RELEASE(&comparison->order);
	sheet_release(&comparison->sheet);
	arena_release(&comparison->headings);
}

static const struct identity *binary_of_row(const struct report_table *table, uint32_t row)
{
	uint32_t binary = histogram_spot(table->histogram, row)->binary;
	return binary == NO_INDEX ? nullptr : catalog_identity(replay_catalog(table->report->profile->replay), binary);
}

static void write_key(const struct report_table *table, uint32_t row, enum field key, struct outbuf *out)
{
	const struct identity *binary = binary_of_row(table, row);
	if (key == FIELD_DSO && binary && binary->kind == BINARY_JIT)
		outbuf_string(out, "[JIT]"); /* its usual name holds a pid, which no two runs share */
	else
		labels_write_key(table->labels, row, key, out);
}

/* An offset means the same only in the same code. */
static void write_build(const struct report_table *table, uint32_t row, uint32_t side, struct outbuf *out)
{
	const struct identity *binary = binary_of_row(table, row);
	if (!binary || !histogram_spot(table->histogram, row)->offset)
		return;
	const struct build_id *id =
		profile_build_id(table->report->profile, histogram_spot(table->histogram, row)->binary);
	if (id->size)
		outbuf_write(out, id->bytes, BUILD_ID_PERF_SIZE);
	else if (binary->fate == FILE_FINGERPRINTED)
		outbuf_write(out, &binary->fingerprint.content, sizeof(binary->fingerprint.content));
	else
		outbuf_write(out, &side, sizeof(side));
}

static void match_rows(struct comparison *comparison)
{
	CLEANUP(string_pool_release) struct string_pool names = {};
	CLEANUP(outbuf_release) struct outbuf name = {};
	for (uint32_t side = 0; side < comparison->sides; side++) {
		const struct report_table *table = comparison->tables[side];
		for (uint32_t row = 0; table && row < table->histogram->rows.count; row++) {
			const struct field_list *keys = &table->histogram->options.keys;
			name.size = 0;
			for (unsigned i = 0; i < keys->count; i++) {
				write_key(table, row, keys->items[i], &name);
				outbuf_char(&name, '\0');
			}
			write_build(table, row, side, &name);
			size_t match = string_pool_add(&names, outbuf_text(&name), name.size);
			if (match == comparison->sources.count) {
				VEC_PUSH(&comparison->sources, { side, row });
				for (size_t i = 0; i < comparison->sides; i++)
					VEC_PUSH(&comparison->shares, {});
			}
			struct share *share = &comparison->shares.items[match * comparison->sides + side];
			*share = (struct share){ share->period + histogram_weights(table->histogram, row)->period,
						 true };
		}
	}
}

static const struct share *shares_of(const struct comparison *comparison, uint32_t match)
{
	return &comparison->shares.items[match * comparison->sides];
}

static double percent_on(const struct comparison *comparison, const struct share *shares, size_t side)
{
	return percent_of(shares[side].period, comparison->tables[side]->histogram->totals[0].period);
}

static bool is_delta(enum diff_method method)
{
	return method == DIFF_DELTA || method == DIFF_DELTA_ABS;
}

/* For a row that `side` has. */
static double change(const struct comparison *comparison, const struct share *shares, size_t side)
{
	const struct diff_options *options = comparison->options;
	if (is_delta(options->method))
		return percent_on(comparison, shares, side) - percent_on(comparison, shares, 0);
	if (options->method == DIFF_RATIO)
		return (double)shares[side].period / (double)MAX(shares[0].period, 1);
	return (double)shares[side].period * (double)options->weights[1] -
	       (double)shares[0].period * (double)options->weights[0];
}

enum { WORD_FIGURE, WORD_CHANGE, WORD_BASELINE, WORD_SIDE, FIRST_KEY_WORD };

/* Larger numbers get smaller words. */
static uint64_t descending(double number)
{
	const uint64_t sign = UINT64_C(1) << 63;
	uint64_t bits = load_u64(&number);
	return bits & sign ? bits : ~(bits | sign);
}

static uint64_t word_of_match(void *context, uint32_t match, unsigned word)
{
	const struct comparison *comparison = context;
	const struct share *shares = shares_of(comparison, match);
	struct source source = comparison->sources.items[match];
	size_t side = comparison->options->order;
	enum diff_method method = comparison->options->method;
	switch (word) {
	case WORD_FIGURE: /* as in perf, rows that have no figure for the change come last */
		return !side ? 0 : !shares[side].present ? 2 : !is_delta(method) && !shares[0].present;
	case WORD_CHANGE:
		if (!side || !shares[side].present)
			return 0;
		double figure = change(comparison, shares, side);
		return descending(method == DIFF_DELTA_ABS ? fabs(figure) : figure);
	case WORD_BASELINE:
		return ~shares[0].period;
	case WORD_SIDE:
		return source.side;
	default:
		word -= FIRST_KEY_WORD;
		return labels_key_word(comparison->tables[source.side]->labels, source.row,
				       comparison->keys.items[word / KEY_WORDS], word % KEY_WORDS);
	}
}

static void order_rows(struct comparison *comparison)
{
	for (uint32_t match = 0; match < comparison->sources.count; match++) {
		const struct share *shares = shares_of(comparison, match);
		size_t present = 0;
		for (size_t side = 0; side < comparison->sides; side++)
			present += shares[side].present;
		if (!comparison->options->baseline_only || (shares[0].present && present > 1))
			VEC_PUSH(&comparison->order, match);
	}
	sort_by_words(comparison->order.items, comparison->order.count,
		      FIRST_KEY_WORD + comparison->keys.count * KEY_WORDS, word_of_match, comparison);
}

static void add_number_column(struct comparison *comparison, const char *heading, size_t width, size_t side)
{
	if (comparison->sides > 2)
		heading = arena_printf(&comparison->headings, "%s/%zu", heading, side);
	VEC_PUSH(&comparison->sheet.columns,
		 { .heading = heading, .width = MAX(width, strlen(heading)), .is_number = true });
}

static void add_columns(struct comparison *comparison)
{
	static const char *const headings[] = { "Delta", "Delta Abs", "Ratio", "Weighted diff" };
	const struct diff_options *options = comparison->options;
	for (size_t side = 0; side < comparison->sides; side++) {
		if (side == 0)
			add_number_column(comparison, "Baseline", BASELINE_WIDTH, side);
		else
			add_number_column(comparison, headings[options->method],
					  is_delta(options->method) ? DELTA_WIDTH : NUMBER_WIDTH, side);
		if (options->show_period)
			add_number_column(comparison, side ? "Period" : "Base period", NUMBER_WIDTH, side);
	}
	const struct field_list *columns = &comparison->tables[0]->columns;
	for (unsigned i = 0; i < columns->count; i++) {
		enum field key = columns->items[i];
		if (!field_is_key(key))
			continue;
		field_list_add(&comparison->keys, key);
		sheet_add_field(&comparison->sheet, comparison->tables[0], key);
		size_t *width = &comparison->sheet.columns.items[comparison->sheet.columns.count - 1].width;
		for (size_t side = 1; side < comparison->sides; side++)
			if (comparison->tables[side])
				*width = MAX(*width, comparison->tables[side]->widths[key]);
	}
}

/* Writes the figure in the sheet's cell, aligned to the right. */
static void write_figure(struct comparison *comparison, size_t column, enum heat heat)
{
	struct sheet *sheet = &comparison->sheet;
	size_t length = sheet->cell.size;
	size_t width = MAX(length, sheet->separator ? 0 : sheet->columns.items[column].width);
	sheet_begin_cell(sheet, column);
	outbuf_fill(sheet->out, ' ', width - length);
	write_heated(sheet->out, outbuf_text(&sheet->cell), comparison->colour ? heat : HEAT_NONE);
	sheet_end_cell(sheet, column, width);
	sheet->cell.size = 0;
}

static enum heat format_change(struct comparison *comparison, const struct share *shares, size_t side)
{
	struct outbuf *cell = &comparison->sheet.cell;
	enum diff_method method = comparison->options->method;
	double value = side ? change(comparison, shares, side) : percent_on(comparison, shares, 0);
	if (side == 0 || is_delta(method)) {
		outbuf_string(cell, side == 0 ? "" : value < 0 ? "-" : "+");
		write_percent(cell, fabs(value), 0, false);
		cell->size -= side == 0 && comparison->sheet.separator; /* perf gives this one no % */
		return heat_of_percent(value);
	}
	if (!shares[0].present)
		outbuf_string(cell, "N/A");
	else
		outbuf_printf(cell, method == DIFF_RATIO ? "%f" : "%.0f", value);
	return HEAT_NONE;
}

static void write_row(struct comparison *comparison, uint32_t match)
{
	struct sheet *sheet = &comparison->sheet;
	const struct share *shares = shares_of(comparison, match);
	size_t column = 0;
	for (size_t side = 0; side < comparison->sides; side++) {
		write_figure(comparison, column++,
			     shares[side].present ? format_change(comparison, shares, side) : HEAT_NONE);
		if (comparison->options->show_period) {
			if (side == 0 || shares[side].present)
				outbuf_decimal(&sheet->cell, shares[side].period, 0, ' ');
			write_figure(comparison, column++, HEAT_NONE);
		}
	}
	struct source source = comparison->sources.items[match];
	for (unsigned i = 0; i < comparison->keys.count; i++) {
		write_key(comparison->tables[source.side], source.row, comparison->keys.items[i], &sheet->cell);
		sheet_write_cell(sheet, column++);
	}
}

void diff_table_print(const struct diff_options *options, struct report_table *const *tables, size_t count,
		      struct console *console)
{
	CLEANUP(comparison_release)
	struct comparison comparison = {
		.options = options,
		.tables = tables,
		.sides = count,
		.sheet = { .out = &console->out, .separator = options->report.separator },
		.colour = console->colour,
	};
	add_columns(&comparison);
	match_rows(&comparison);
	order_rows(&comparison);
	if (!options->report.quiet)
		sheet_write_heading(&comparison.sheet);
	VEC_FOR_EACH (match, &comparison.order)
		write_row(&comparison, *match);
}
