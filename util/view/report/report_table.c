#include "view/report_table.h"

enum {
	PERCENT_WIDTH = 8,
	COUNT_WIDTH = 12,
	UNNAMED_BINARY_WIDTH = 16, /* perf leaves room for an address */
	THOUSAND = 1000,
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
		outbuf_char(out, ' ');
		if (field_is_count(measure)) {
			uint64_t count = measure_of(&histogram_weights(table->histogram, row)[member], measure);
			size_t digits = 1;
			for (uint64_t rest = count; rest >= 10; rest /= 10)
				digits++;
			outbuf_decimal(out, count, width, ' ');
			taken += 1 + MAX(digits, width);
		} else {
			taken += 1 +
				 write_percent(out, report_table_percent(table, row, measure, member), width, colour);
		}
	}
	return taken;
}

static uint32_t sorting_member(const struct report_table *table)
{
	uint64_t index = table->report->options.group_sort_index;
	return index < table->histogram->events.count ? (uint32_t)index : 0;
}

static int compare_measures(const struct report_table *table, uint32_t first, uint32_t second, enum field measure)
{
	const struct histogram *histogram = table->histogram;
	const struct row_weight *a = histogram_weights(histogram, first);
	const struct row_weight *b = histogram_weights(histogram, second);
	uint32_t chosen = sorting_member(table);
	int order = COMPARE(measure_of(&b[chosen], measure), measure_of(&a[chosen], measure));
	for (uint32_t member = 0; !order && member < histogram->events.count; member++)
		order = COMPARE(measure_of(&b[member], measure), measure_of(&a[member], measure));
	if (order || measure != FIELD_CHILDREN || !histogram->options.node_detail)
		return order;
	/* A caller comes before the callee that takes all of its time. */
	order = COMPARE(histogram->rows.items[first].depth, histogram->rows.items[second].depth);
	return histogram->options.callers_first ? -order : order;
}

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct report_table *table = context;
	const struct field_list *fields = &table->report->layout.order;
	uint32_t a = *(const uint32_t *)first;
	uint32_t b = *(const uint32_t *)second;
	int order = 0;
	for (unsigned i = 0; !order && i < fields->count; i++) {
		enum field field = fields->items[i];
		if (!field_is_key(field))
			order = compare_measures(table, a, b, field);
		else if (field_list_has(&table->histogram->options.keys, field))
			order = labels_compare(table->labels, a, b, field);
	}
	return order ?: COMPARE(a, b);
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
	if (table->order.count)
		qsort_r(table->order.items, table->order.count, sizeof(*table->order.items), compare_rows, table);
}

const char *report_sole_value(const struct report *report, enum field key)
{
	const struct filter_options *filter = &report->options.profile.filter;
	const struct string_list *list = key == FIELD_COMM   ? &filter->comms :
					 key == FIELD_DSO    ? &filter->dsos :
					 key == FIELD_SYMBOL ? &filter->symbols :
							       NULL;
	return list && list->count == 1 ? list->items[0] : NULL;
}

/* A filter picks samples, so their callers and any namesakes still need the column. */
static bool is_redundant(const struct report_table *table, enum field key)
{
	const struct histogram *histogram = table->histogram;
	if (!report_sole_value(table->report, key))
		return false;
	for (uint32_t row = 1; key != FIELD_COMM && row < histogram->rows.count; row++) {
		const struct spot *first = histogram_spot(histogram, 0);
		const struct spot *spot = histogram_spot(histogram, row);
		if (key == FIELD_DSO ? spot->binary != first->binary :
				       labels_compare(table->labels, 0, row, key) ||
					       (spot->binary == first->binary && spot->function != first->function))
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
	size_t width = strlen(field_heading(key));
	for (uint32_t row = 0; row < histogram->rows.count; row++) {
		size_t needed = labels_key_width(table->labels, row, key, is_last);
		width = MAX(width, needed);
		if (leaves_room && width < UNNAMED_BINARY_WIDTH &&
		    names_symbol(histogram->profile->names, histogram_spot(histogram, row)->frame) == NO_INDEX)
			width = UNNAMED_BINARY_WIDTH;
	}
	return width;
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
	report_table_select(table, &(struct row_filter){ NO_INDEX, is_whole ? report->options.symbol_filter : NULL });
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
	struct profile_total total = { 0 };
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
	double samples = (double)report_table_total(table).samples;
	const char *unit = " KMG";
	for (; samples > THOUSAND && unit[1]; unit++)
		samples /= THOUSAND;
	bool several = events.count > 1 || report_event(table->report, events.items[0])->member_count > 1;
	outbuf_printf(out, "Samples: %llu%c of event%s '", (unsigned long long)samples, *unit, several ? "s" : "");
	write_event_names(table, out);
	outbuf_char(out, '\'');
}
