#include "fields.h"

#include "base/cli.h"

enum {
	DEFAULT_FIELDS = SCRIPT_COMM | SCRIPT_TID | SCRIPT_CPU | SCRIPT_TIME | SCRIPT_PERIOD | SCRIPT_EVENT |
			 SCRIPT_IP | SCRIPT_SYM | SCRIPT_SYMOFF | SCRIPT_DSO,
};

static const struct field {
	const char *name;
	enum script_field bit;
	uint64_t needs; /* of the attr's sample_type */
	const char *record_option;
} all_fields[] = {
	{ "comm", SCRIPT_COMM, 0, nullptr },
	{ "pid", SCRIPT_PID, PERF_SAMPLE_TID, nullptr },
	{ "tid", SCRIPT_TID, PERF_SAMPLE_TID, nullptr },
	{ "cpu", SCRIPT_CPU, PERF_SAMPLE_CPU, "--sample-cpu" },
	{ "misc", SCRIPT_MISC, 0, nullptr },
	{ "time", SCRIPT_TIME, PERF_SAMPLE_TIME, "-T" },
	{ "period", SCRIPT_PERIOD, 0, nullptr },
	{ "event", SCRIPT_EVENT, 0, nullptr },
	{ "addr", SCRIPT_ADDR, PERF_SAMPLE_ADDR, "-d" },
	{ "ip", SCRIPT_IP, PERF_SAMPLE_IP, nullptr },
	{ "sym", SCRIPT_SYM, 0, nullptr },
	{ "symoff", SCRIPT_SYMOFF, 0, nullptr },
	{ "dso", SCRIPT_DSO, 0, nullptr },
	{ "dsoff", SCRIPT_DSOFF, 0, nullptr },
	{ "srcline", SCRIPT_SRCLINE, 0, nullptr },
	{ "brstack", SCRIPT_BRSTACK, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "brstacksym", SCRIPT_BRSTACKSYM, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "brstackoff", SCRIPT_BRSTACKOFF, PERF_SAMPLE_BRANCH_STACK, "-b" },
	{ "cgroup", SCRIPT_CGROUP, PERF_SAMPLE_CGROUP, "--all-cgroups" },
	{ "trace", SCRIPT_TRACE, 0, nullptr },
};

static struct error *find_field(const char *name, unsigned *ret)
{
	const char *names[ARRAY_SIZE(all_fields) + 1] = {};
	for (size_t i = 0; i < ARRAY_SIZE(all_fields); i++)
		names[i] = all_fields[i].name;
	int index;
	TRY(cli_choose(name, names, &index));
	*ret = all_fields[index].bit;
	return nullptr;
}

static struct error *apply_list(struct script_choice *choice, const struct string_list *words)
{
	bool relative = words->count && strchr("+-", words->items[0][0]);
	if (!relative)
		*choice = (struct script_choice){ .replaced = true };
	VEC_FOR_EACH (word, words) {
		if (relative != (strchr("+-", **word) != nullptr))
			return error_new(ERROR_USAGE, "either every field has a + or - before it, or none");
		unsigned field;
		TRY(find_field(*word + relative, &field));
		choice->added = **word == '-' ? choice->added & ~field : choice->added | field;
		choice->removed = **word == '-' ? choice->removed | field : choice->removed & ~field;
	}
	return nullptr;
}

struct error *script_fields_parse(struct script_fields *fields, const char *text)
{
	static const char *const types[] = { "hw", "sw", "trace", "cache", "raw", "break", nullptr };
	int only_type = -1;
	const char *colon = strchr(text, ':');
	if (colon) {
		CLEANUP(freep) char *type = xstrndup(text, (size_t)(colon - text));
		TRY(cli_choose(type, types, &only_type));
	}
	CLEANUP(string_list_release) struct string_list words = {};
	string_list_split(&words, colon ? colon + 1 : text);
	if (!words.count && !colon)
		return error_new(ERROR_USAGE, "no fields were given");
	for (int type = 0; type < SCRIPT_EVENT_TYPES; type++)
		if (only_type < 0 || type == only_type)
			TRY(apply_list(&fields->by_type[type], &words));
	return nullptr;
}

static unsigned chosen_fields(const struct script_choice *choice)
{
	unsigned fields = ((choice->replaced ? 0 : DEFAULT_FIELDS) | choice->added) & ~choice->removed;
	return fields & SCRIPT_DSOFF ? fields | SCRIPT_DSO : fields;
}

struct error *script_fields_of_event(const struct script_fields *fields, const struct event *event, unsigned *ret)
{
	const struct script_choice *choice = &fields->by_type[MIN(event->attr.type, SCRIPT_EVENT_TYPES - 1)];
	*ret = chosen_fields(choice);
	if (choice->added & SCRIPT_TRACE && event->attr.type == PERF_TYPE_TRACEPOINT)
		return error_new(ERROR_UNSUPPORTED, "cannot print the payload of the tracepoint '%s': use perf script",
				 event->name);
	for (const struct field *field = all_fields; field < all_fields + ARRAY_SIZE(all_fields); field++) {
		if (!field->needs || event->attr.sample_type & field->needs)
			continue;
		*ret &= ~(unsigned)field->bit;
		if (choice->added & field->bit && !event_is_dummy(event))
			return error_new(ERROR_UNSUPPORTED, "cannot print '%s': the samples of '%s' lack it%s%s",
					 field->name, event->name, field->record_option ? "; record with " : "",
					 field->record_option ? field->record_option : "");
	}
	return nullptr;
}

bool script_fields_include(const struct script_fields *fields, unsigned field)
{
	for (size_t type = 0; type < SCRIPT_EVENT_TYPES; type++)
		if (chosen_fields(&fields->by_type[type]) & field)
			return true;
	return false;
}
