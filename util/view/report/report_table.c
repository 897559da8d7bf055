#include "view/report_table.h"

#include "word_sort.h"

enum {
	PERCENT_WIDTH = 8,
	COUNT_WIDTH = 12,
	UNNAMED_BINARY_WIDTH = 16, /* perf leaves room for an address */
};

static uint64_t measure_of(const struct row_weight *weight, enum field measure)
{
	switch (measure) {
	case FIELD_CHILDREN:
		return weight->children;
	case FIELD_SYSTEM:
		return weight->kernel_period;
	case FIELD_USER:
		return weight->user_period;
	case FIELD_SAMPLES:
		return weight->samples;
	default:
		return weight->period;
	}
}

double report_table_percent(const struct report_table *table, uint32_t row, enum field measure, uint32_t member)
{
	return percent_of(measure_of(&histogram_weights(table->histogram, row)[member], measure),
			  table->histogram->totals[member].period);
}

size_t report_table_write_measure(const struct report_table *table, uint32_t row, enum field measure, bool colour,
				  struct outbuf *out)
{
	uint32_t members = table->histogram->events.count;
	size_t width = table->report->options.separator ? 0 : table->widths[measure] / members - 1;
	size_t taken = 0;
	for (uint32_t member = 0; member < members; member++) {
		if (field_is_count(measure)) {
			uint64_t count = measure_of(&histogram_weights(table->histogram, row)[member], measure);
			size_t room = MAX(width, decimal_length(count)) + 1;
			outbuf_decimal(out, count, room, ' ');
			taken += room;
		} else {
			double percent = report_table_percent(table, row, measure, member);
			taken += write_percent(out, percent, (width ?: percent_length(percent)) + 1, colour);
		}
	}
	return taken;
}

/* One word of the order of rows. */
struct criterion {
	enum { BY_MEASURE, BY_DEPTH, BY_KEY } kind;
	enum field field;
	uint32_t part; /* a measure's event, or a key's word */
};

struct ordering {
	const struct report_table *table;
	VEC(struct criterion) criteria;
};

static uint64_t word_of_row(void *context, uint32_t row, unsigned word)
{
	const struct ordering *ordering = context;
	const struct histogram *histogram = ordering->table->histogram;
	struct criterion criterion = ordering->criteria.items[word];
	if (criterion.kind == BY_KEY)
		return labels_key_word(ordering->table->labels, row, criterion.field, criterion.part);
	if (criterion.kind == BY_MEASURE)
		return ~measure_of(&histogram_weights(histogram, row)[criterion.part], criterion.field);
	/* A caller comes before the callee that takes all of its time. */
	uint32_t depth = histogram->rows.items[row].depth;
	return histogram->options.callers_first ? ~depth : depth;
}

static void add_criteria(struct ordering *ordering, enum field field)
{
	const struct histogram *histogram = ordering->table->histogram;
	if (field_is_key(field)) {
		for (uint32_t word = 0; word < KEY_WORDS && field_list_has(&histogram->options.keys, field); word++)
			VEC_PUSH(&ordering->criteria, { BY_KEY, field, word });
		return;
	}
	uint64_t asked = ordering->table->report->options.group_sort_index;
	uint32_t chosen = asked < histogram->events.count ? (uint32_t)asked : 0;
	VEC_PUSH(&ordering->criteria, { BY_MEASURE, field, chosen });
	if (field == FIELD_CHILDREN && histogram->options.node_detail)
		VEC_PUSH(&ordering->criteria, { BY_DEPTH, field, 0 });
	for (uint32_t member = 0; field != FIELD_CHILDREN && member < histogram->events.count; member++)
		if (member != chosen)
			VEC_PUSH(&ordering->criteria, { BY_MEASURE, field, member });
}

static void order_rows(struct report_table *table)
{
	const struct field_list *fields = &table->report->layout.order;
	struct ordering ordering = { .table = table };
	for (unsigned i = 0; i < fields->count; i++)
		add_criteria(&ordering, fields->items[i]);
	sort_by_words(table->order.items, table->order.count, (unsigned)ordering.criteria.count, word_of_row,
		      &ordering);
	VEC_RELEASE(&ordering.criteria);
}

static bool passes(const struct report_table *table, uint32_t row, const struct row_filter *filter)
{
	const struct profile *profile = table->report->profile;
	const struct spot *spot = histogram_spot(table->histogram, row);
	if (filter->binary != NO_INDEX && spot->binary != filter->binary)
		return false;
	if (!filter->symbol_part)
		return true;
	uint32_t function = spot->function != NO_INDEX ? spot->function : names_symbol(profile->names, spot->frame);
	return function != NO_INDEX && strstr(names_function_name(profile->names, function), filter->symbol_part);
}

void report_table_select(struct report_table *table, const struct row_filter *filter)
{
	const struct histogram *histogram = table->histogram;
	float limit = (float)table->report->options.percent_limit;
	table->order.count = 0;
	for (uint32_t row = 0; row < histogram->rows.count; row++)
		if ((float)percent_of(histogram_graph_period(histogram, row), histogram->totals[0].period) >= limit &&
		    passes(table, row, filter))
			VEC_PUSH(&table->order, row);
	order_rows(table);
}

const char *report_sole_value(const struct report *report, enum field key)
{
	const struct filter_options *filter = &report->options.profile.filter;
	const struct string_list *list = key == FIELD_COMM   ? &filter->comms :
					 key == FIELD_DSO    ? &filter->dsos :
					 key == FIELD_SYMBOL ? &filter->symbols :
							       nullptr;
	return list && list->count == 1 ? list->items[0] : nullptr;
}

/* A filter picks samples, so their callers and any namesakes still need the column. */
static bool is_redundant(const struct report_table *table, enum field key)
{
	const struct histogram *histogram = table->histogram;
	if (table->report->options.hierarchy || !report_sole_value(table->report, key))
		return false;
	for (uint32_t row = 1; key != FIELD_COMM && row < histogram->rows.count; row++) {
		const struct spot *first = histogram_spot(histogram, 0);
		const struct spot *spot = histogram_spot(histogram, row);
		bool differs = spot->binary != first->binary;
		/* One name in several binaries is as the filter says, and their column tells those apart. */
		if (key == FIELD_SYMBOL && differs)
			differs = labels_key_word(table->labels, row, key, 0) !=
				  labels_key_word(table->labels, 0, key, 0);
		else if (key == FIELD_SYMBOL)
			differs = spot->function != first->function;
		if (differs)
			return false;
	}
	return true;
}

static void choose_columns(struct report_table *table)
{
	const struct field_list *all = &table->report->layout.columns;
	const struct field_list *keys = &table->histogram->options.keys;
	bool any_needed = false;
	for (unsigned i = 0; i < keys->count; i++)
		any_needed |= !is_redundant(table, keys->items[i]);
	for (unsigned i = 0; i < all->count; i++) {
		enum field field = all->items[i];
		if (!field_is_key(field) ||
		    (field_list_has(keys, field) && !(any_needed && is_redundant(table, field))))
			field_list_add(&table->columns, field);
	}
}

const char *report_table_heading(const struct report_table *table, enum field field)
{
	const struct report *report = table->report;
	bool beside_children = report->options.children && field_list_has(&report->layout.columns, FIELD_CHILDREN);
	return field == FIELD_OVERHEAD && beside_children ? "Self" : field_heading(field);
}

static size_t fit_key(const struct report_table *table, enum field key, bool is_last)
{
	const struct histogram *histogram = table->histogram;
	const struct report_options *options = &table->report->options;
	bool leaves_room =
		key == FIELD_DSO && !options->separator && !options->widths && !options->profile.filter.dsos.count;
	size_t width = labels_key_width(table->labels, key, is_last);
	for (uint32_t row = 0; leaves_room && width < UNNAMED_BINARY_WIDTH && row < histogram->rows.count; row++)
		if (names_symbol(histogram->profile->names, histogram_spot(histogram, row)->frame) == NO_INDEX)
			width = UNNAMED_BINARY_WIDTH;
	return MAX(width, strlen(field_heading(key)));
}

static void fit_columns(struct report_table *table)
{
	const struct report *report = table->report;
	const struct field_list *all = &report->layout.columns;
	for (unsigned i = 0; i < all->count; i++) {
		enum field field = all->items[i];
		size_t fixed = i < report->fixed_widths.count ? report->fixed_widths.items[i] : 0;
		if (!field_is_key(field)) {
			size_t usual = field_is_count(field) ? COUNT_WIDTH : PERCENT_WIDTH;
			size_t least = field_is_count(field) ? strlen(field_heading(field)) : PERCENT_WIDTH;
			table->widths[field] = MAX(fixed ?: usual, least) * table->histogram->events.count;
		} else if (field_list_has(&table->columns, field)) {
			bool is_last = field == table->columns.items[table->columns.count - 1];
			table->widths[field] = fixed ?: fit_key(table, field, is_last);
		}
	}
}

struct report_table *report_table_new(const struct report *report, struct event_set events,
				      const struct table_scope *scope)
{
	struct histogram_options options = report->histogram;
	if (scope->keys)
		options.keys = *scope->keys;
	if (scope->without_graphs || !replay_event_has_stacks(report_event(report, events.items[0])))
		options.node_detail = 0;
	options.callers_first ^= scope->inverted;
	options.one_thread = scope->one_thread;
	options.tid = scope->tid;

	struct report_table *table = xcalloc(1, sizeof(*table));
	table->report = report;
	table->histogram = histogram_new(report->profile, &options, events);
	table->labels = labels_new(table->histogram, &report->options.labels);
	choose_columns(table);
	fit_columns(table);
	if (scope->unordered)
		return table;
	/* A hierarchy's upper levels have no symbols to filter. */
	bool is_whole = options.keys.count == report->layout.keys.count;
	report_table_select(table,
			    &(struct row_filter){ NO_INDEX, is_whole ? report->options.symbol_filter : nullptr });
	return table;
}

void report_table_free(struct report_table *table)
{
	if (!table)
		return;
	labels_free(table->labels);
	histogram_free(table->histogram);
	VEC_RELEASE(&table->order);
	free(table);
}

struct profile_total report_table_total(const struct report_table *table)
{
	struct profile_total total = {};
	for (uint32_t member = 0; member < table->histogram->events.count; member++) {
		total.samples += table->histogram->totals[member].samples;
		total.period += table->histogram->totals[member].period;
	}
	return total;
}

static void write_event_names(const struct report_table *table, struct outbuf *out)
{
	struct event_set events = table->histogram->events;
	const struct report *report = table->report;
	bool braces = events.count > 1 && !report->options.force_group;
	if (braces) {
		const char *name = report_event(report, report_event(report, events.items[0])->leader)->group_name;
		outbuf_safe(out, name && !text_equal(name, "{anon_group}") ? name : "anon group");
		outbuf_string(out, " { ");
	}
	for (uint32_t member = 0; member < events.count; member++) {
		outbuf_string(out, member ? ", " : "");
		outbuf_safe(out, report_event(report, events.items[member])->name);
	}
	outbuf_string(out, braces ? " }" : "");
}

void report_table_write_title(const struct report_table *table, struct outbuf *out)
{
	struct event_set events = table->histogram->events;

	bool several = events.count > 1 || report_event(table->report, events.items[0])->member_count > 1;
	outbuf_printf(out, "Samples: %s of event%s '", format_count(report_table_total(table).samples).text,
		      several ? "s" : "");
	write_event_names(table, out);
	outbuf_char(out, '\'');
}
