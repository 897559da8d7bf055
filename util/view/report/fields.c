#include "view/fields.h"

#include "base/text.h"

#include <strings.h>

static const struct {
	const char *name, *heading;
} fields[FIELD_COUNT] = {
	[FIELD_OVERHEAD] = { "overhead", "Overhead" },	[FIELD_SYSTEM] = { "overhead_sys", "sys" },
	[FIELD_USER] = { "overhead_us", "usr" },	[FIELD_CHILDREN] = { "overhead_children", "Children" },
	[FIELD_SAMPLES] = { "sample", "Samples" },	[FIELD_PERIOD] = { "period", "Period" },
	[FIELD_PID] = { "pid", "    Pid:Command" },	[FIELD_COMM] = { "comm", "Command" },
	[FIELD_DSO] = { "dso", "Shared Object" },	[FIELD_SYMBOL] = { "symbol", "Symbol" },
	[FIELD_PARENT] = { "parent", "Parent symbol" }, [FIELD_CPU] = { "cpu", "CPU" },
	[FIELD_SRCLINE] = { "srcline", "Source:Line" }, [FIELD_SRCFILE] = { "srcfile", "Source File" },
	[FIELD_CGROUP] = { "cgroup", "Cgroup" },	[FIELD_SYMOFF] = { "symoff", "Symbol Offset" },
	[FIELD_TGID] = { "tgid", "   Tgid:Command" },	[FIELD_TID] = { "tid", "    Tid:Command" },
};

const char *field_name(enum field field)
{
	return fields[field].name;
}

const char *field_heading(enum field field)
{
	return fields[field].heading;
}

bool field_list_has(const struct field_list *list, enum field field)
{
	for (unsigned i = 0; i < list->count; i++)
		if (list->items[i] == field)
			return true;
	return false;
}

void field_list_add(struct field_list *list, enum field field)
{
	if (!field_list_has(list, field))
		list->items[list->count++] = field;
}

static void add_all(struct field_list *list, const struct field_list *more)
{
	for (unsigned i = 0; i < more->count; i++)
		field_list_add(list, more->items[i]);
}

/* As in perf, a word stands for the first name that it begins. */
static struct error *add_named(struct field_list *list, const char *word, size_t length)
{
	CLEANUP(outbuf_release) struct outbuf known = {};
	for (enum field field = 0; field < FIELD_COUNT; field++) {
		if (strncasecmp(word, fields[field].name, length) == 0) {
			field_list_add(list, field);
			return nullptr;
		}
		outbuf_printf(&known, "%s%s", field ? ", " : "", fields[field].name);
	}
	return error_new(ERROR_USAGE, "the key '%.*s' is unknown or not supported; the keys are %s", (int)length, word,
			 outbuf_text(&known));
}

static struct error *parse_list(struct field_list *list, const char *text)
{
	static const char separators[] = ", +";
	if (!text[strspn(text, separators)])
		return error_new(ERROR_USAGE, "no key was given");
	for (size_t length; *(text += strspn(text, separators)); text += length) {
		length = strcspn(text, separators);
		TRY(add_named(list, text, length));
	}
	return nullptr;
}

static struct error *parse_order(struct report_layout *layout, const struct layout_options *options, bool children)
{
	struct field_list named = {};
	if (options->sort ? *options->sort == '+' : !layout->fixed_columns)
		TRY(parse_list(&named, options->default_sort));
	if (options->sort)
		TRY(error_wrap(parse_list(&named, options->sort), "option --sort"));
	if (options->by_parent)
		field_list_add(&named, FIELD_PARENT);
	if (!layout->fixed_columns) {
		if (children && !field_list_has(&named, FIELD_CHILDREN) && !field_list_has(&named, FIELD_OVERHEAD))
			field_list_add(&layout->order, FIELD_CHILDREN);
		if (!field_list_has(&named, FIELD_OVERHEAD))
			field_list_add(&layout->order, FIELD_OVERHEAD);
	}
	add_all(&layout->order, &named);
	return nullptr;
}

static void add_default_columns(struct field_list *columns, const struct layout_options *options, bool children)
{
	if (children)
		field_list_add(columns, FIELD_CHILDREN);
	field_list_add(columns, FIELD_OVERHEAD);
	if (options->show_modes) {
		field_list_add(columns, FIELD_SYSTEM);
		field_list_add(columns, FIELD_USER);
	}
	if (options->show_samples)
		field_list_add(columns, FIELD_SAMPLES);
	if (options->show_period)
		field_list_add(columns, FIELD_PERIOD);
}

struct error *report_layout_init(struct report_layout *layout, const struct layout_options *options, bool children)
{
	*layout = (struct report_layout){ .fixed_columns = options->fields && *options->fields != '+' };
	TRY(parse_order(layout, options, children));
	if (!layout->fixed_columns)
		add_default_columns(&layout->columns, options, children);
	if (options->fields)
		TRY(error_wrap(parse_list(&layout->columns, options->fields), "option --fields"));
	add_all(&layout->columns, &layout->order);
	add_all(&layout->order, &layout->columns);
	for (unsigned i = 0; i < layout->order.count; i++)
		if (field_is_key(layout->order.items[i]))
			field_list_add(&layout->keys, layout->order.items[i]);
	return nullptr;
}
