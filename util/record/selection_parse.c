/*
 *	list:  item [, item]...
 *	item:  event | [NAME]{event [, event]...}[:MODIFIERS]
 *	event: NAME[:MODIFIERS] | NAME/TERMS/[MODIFIERS] | PMU/TERMS/[MODIFIERS] | mem:ADDRESS[/LENGTH][:ACCESS]
 */
#include "event_names.h"
#include "pmu.h"
#include "selection.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>

enum { MAX_PRECISION = 3, MAX_RAW_DIGITS = 16, MAX_EVENTS = 1024 };

static const char modifier_letters[] = "ukhGHIpPSDe";

/* One event, cut into its parts. */
struct event_text {
	char *name;
	char *terms; /* Null when there are no slashes */
	char *modifiers;
};

struct parser {
	const char *pmu_root;
	struct string_list cores; /* their PMUs, read when first needed */
	bool cores_known;
	const char *core; /* where cores differ, the PMU that events of no particular one go to */
	bool wanted_core; /* there was such an event */
	struct selection_list *list;
	uint32_t position;
};

static void selection_release(struct selection *selection)
{
	free(selection->name);
	free(selection->group_name);
	cpu_list_release(&selection->cpus);
}

void selection_list_release(struct selection_list *list)
{
	VEC_FOR_EACH (selection, list)
		selection_release(selection);
	VEC_RELEASE(list);
}

static const struct string_list *core_pmus(struct parser *parser)
{
	if (!parser->cores_known)
		pmu_list_cores(parser->pmu_root, &parser->cores);
	parser->cores_known = true;
	return &parser->cores;
}

static struct error *apply_modifiers(struct selection *selection, const char *letters)
{
	size_t valid = strspn(letters, modifier_letters);
	if (letters[valid])
		return error_new(ERROR_USAGE, "the modifier '%c' is unknown or not supported: use any of %s",
				 letters[valid], modifier_letters);
	struct perf_event_attr *attr = &selection->attr;
	if (strpbrk(letters, "ukh")) {
		selection->has_privilege = true;
		attr->exclude_user = !strchr(letters, 'u');
		attr->exclude_kernel = !strchr(letters, 'k');
		attr->exclude_hv = !strchr(letters, 'h');
	}
	if (strpbrk(letters, "GH")) {
		selection->has_guest_choice = true;
		attr->exclude_guest = !strchr(letters, 'G');
		attr->exclude_host = !strchr(letters, 'H');
	}
	unsigned precision = 0;
	for (const char *letter = letters; *letter; letter++)
		precision += *letter == 'p';
	if (precision > MAX_PRECISION)
		return error_new(ERROR_USAGE, "the highest precision is ppp");
	selection->most_precise = strchr(letters, 'P');
	attr->precise_ip = selection->most_precise ? MAX_PRECISION : precision;
	attr->exclude_idle = !!strchr(letters, 'I');
	attr->pinned = !!strchr(letters, 'D');
	attr->exclusive = !!strchr(letters, 'e');
	selection->reads_group = strchr(letters, 'S');
	return nullptr;
}

static bool parse_raw(const char *name, __u64 *ret)
{
	if (*name++ != 'r')
		return false;
	name += starts_with(name, "0x") ? strlen("0x") : 0;
	size_t digits = strspn(name, "0123456789abcdefABCDEF");
	if (!digits || digits > MAX_RAW_DIGITS || name[digits])
		return false;
	*ret = strtoull(name, nullptr, 16);
	return true;
}

/* The length of the text before the first comma that is outside braces, slashes and quotes. */
static size_t item_length(const char *text)
{
	bool in_group = false, in_terms = false, in_quotes = false;
	const char *at = text;
	for (; *at && (*at != ',' || in_group || in_terms || in_quotes); at++) {
		if (*at == '\'' || in_quotes)
			in_quotes ^= *at == '\'';
		else if (*at == '{' || *at == '}')
			in_group = *at == '{';
		else if (*at == '/' && (in_terms || !isdigit((unsigned char)at[1]))) /* not a breakpoint's length */
			in_terms = !in_terms;
	}
	return (size_t)(at - text);
}

static char *copy_trimmed(const char *text, size_t length)
{
	for (; length && isspace((unsigned char)*text); length--)
		text++;
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	return xstrndup(text, length);
}

static void split_items(const char *text, struct string_list *ret)
{
	do {
		size_t length = item_length(text);
		VEC_PUSH(ret, copy_trimmed(text, length));
		text += length;
	} while (*text++);
}

static void rename_selection(struct selection *selection, const char *name)
{
	size_t length = strlen(name);
	bool quoted = length >= 2 && name[0] == '\'' && name[length - 1] == '\'';
	free(selection->name);
	selection->name = quoted ? xstrndup(name + 1, length - 2) : xstrdup(name);
}

/* A term that any event takes and whose value is no plain number. ERROR_NOT_FOUND for any other. */
static struct error *apply_word_term(struct selection *selection, const char *term, const char *value)
{
	if (value && text_equal(term, "name")) {
		rename_selection(selection, value);
		return nullptr;
	}
	if (value && text_equal(term, "call-graph")) {
		selection->has_call_graph = true;
		return call_graph_parse(value, &selection->call_graph);
	}
	if (value && text_equal(term, "stack-size"))
		return call_graph_parse_stack_size(value, &selection->call_graph);
	if (!value && (text_equal(term, "inherit") || text_equal(term, "no-inherit"))) {
		selection->has_inherit = true;
		selection->attr.inherit = text_equal(term, "inherit");
		return nullptr;
	}
	return error_new(ERROR_NOT_FOUND, "the term '%s' is unknown or not supported", term);
}

static bool apply_number_term(struct selection *selection, const char *term, uint64_t value)
{
	__u64 *word = attr_config_word(&selection->attr, term);
	if (word) {
		*word = value;
	} else if (text_equal(term, "period") || text_equal(term, "freq")) {
		selection->period = text_equal(term, "period") ? value : 0;
		selection->frequency = text_equal(term, "freq") ? value : 0;
	} else if (text_equal(term, "max-stack")) {
		selection->call_graph.max_depth = MIN(value, UINT16_MAX);
	} else {
		return false;
	}
	return true;
}

/* `pmu` is null for an event that is not from sysfs. Changes `term`. */
static struct error *apply_term(const struct parser *parser, struct selection *selection, const char *pmu, char *term)
{
	char *value = term;
	strsep(&value, "=");
	CLEANUP(error_freep) struct error *unknown = apply_word_term(selection, term, value);
	if (!unknown || unknown->kind != ERROR_NOT_FOUND)
		return TAKE(unknown);
	uint64_t number = 1;
	if (value && !parse_u64(value, &number))
		return error_new(ERROR_USAGE, "the value '%s' of '%s' is not a number", value, term);
	if (value && apply_number_term(selection, term, number))
		return nullptr;
	if (!pmu)
		return TAKE(unknown);
	if (!value && parse_raw(term, &selection->attr.config))
		return nullptr;
	return pmu_set_term(parser->pmu_root, pmu, term, number, &selection->attr);
}

/* The terms of an event's file in sysfs. Those that are "?" are left for the user to give. */
static struct error *apply_sysfs_terms(const struct parser *parser, struct selection *selection, const char *pmu,
				       const char *text)
{
	CLEANUP(string_list_release) struct string_list terms = {};
	string_list_split(&terms, text);
	VEC_FOR_EACH (term, &terms)
		if (!ends_with(*term, "=?"))
			TRY(apply_term(parser, selection, pmu, *term));
	return nullptr;
}

/* Sends a hardware or cache event to one kind of core. */
static void direct_to_core(struct parser *parser, struct selection *selection, const char *pmu)
{
	uint32_t type;
	if (core_pmus(parser)->count < 2 || !pmu_type(parser->pmu_root, pmu, &type))
		return;
	if (selection->attr.type == PERF_TYPE_RAW)
		selection->attr.type = type;
	else
		selection->attr.config |= (uint64_t)type << PERF_PMU_TYPE_SHIFT;
}

static struct error *apply_terms(struct parser *parser, struct selection *selection, const char *pmu, const char *text)
{
	CLEANUP(string_list_release) struct string_list terms = {};
	if (text && *text)
		split_items(text, &terms);
	VEC_FOR_EACH (term, &terms) {
		struct perf_event_attr named = {};
		CLEANUP(freep) char *sysfs_terms = pmu ? pmu_event_terms(parser->pmu_root, pmu, *term) : nullptr;
		if (sysfs_terms) {
			TRY(apply_sysfs_terms(parser, selection, pmu, sysfs_terms));
		} else if (pmu && event_name_resolve(*term, &named) &&
			   (named.type == PERF_TYPE_SOFTWARE ? selection->attr.type == PERF_TYPE_SOFTWARE :
							       string_list_has(core_pmus(parser), pmu))) {
			selection->attr.type = named.type;
			selection->attr.config = named.config;
			if (named.type != PERF_TYPE_SOFTWARE)
				direct_to_core(parser, selection, pmu);
		} else {
			TRY(apply_term(parser, selection, pmu, *term));
		}
	}
	return nullptr;
}

static struct error *refuse_tracepoint(void)
{
	return error_new(ERROR_UNSUPPORTED, "tracepoints are not supported: use perf for them");
}

static struct error *use_pmu(struct parser *parser, struct selection *selection, const char *pmu, const char *terms)
{
	pmu_type(parser->pmu_root, pmu, &selection->attr.type);
	if (selection->attr.type == PERF_TYPE_TRACEPOINT)
		return refuse_tracepoint();
	pmu_cpus(parser->pmu_root, pmu, &selection->cpus);
	return apply_terms(parser, selection, pmu, terms);
}

static void name_after_core(const struct parser *parser, struct selection *selection, const struct event_text *text)
{
	free(selection->name);
	selection->name = xasprintf("%s/%s%s%s/%s", parser->core, text->name, text->terms ? "," : "",
				    text->terms ? text->terms : "", text->modifiers);
}

/* The PMU that has an event of this name, or null. The caller frees it. */
static char *find_pmu_of(struct parser *parser, const char *name)
{
	CLEANUP(string_list_release) struct string_list pmus = {};
	if (parser->core)
		VEC_PUSH(&pmus, xstrdup(parser->core));
	else
		system_list(&pmus, "%s", parser->pmu_root);
	VEC_FOR_EACH (pmu, &pmus) {
		CLEANUP(freep) char *terms = pmu_event_terms(parser->pmu_root, *pmu, name);
		if (terms)
			return xstrdup(*pmu);
	}
	return nullptr;
}

static struct error *resolve_event(struct parser *parser, struct selection *selection, const struct event_text *text)
{
	struct perf_event_attr *attr = &selection->attr;
	attr->type = PERF_TYPE_RAW;
	if (event_name_resolve(text->name, attr) || parse_raw(text->name, &attr->config)) {
		parser->wanted_core |= attr->type != PERF_TYPE_SOFTWARE;
		if (parser->core && attr->type != PERF_TYPE_SOFTWARE) {
			direct_to_core(parser, selection, parser->core);
			name_after_core(parser, selection, text);
		}
		return apply_terms(parser, selection, nullptr, text->terms);
	}
	if (text->terms && pmu_type(parser->pmu_root, text->name, &attr->type))
		return use_pmu(parser, selection, text->name, text->terms);

	CLEANUP(freep) char *pmu = find_pmu_of(parser, text->name);
	if (!pmu && !text->terms && text->modifiers[strspn(text->modifiers, modifier_letters)])
		return refuse_tracepoint();
	if (!pmu)
		return error_new(ERROR_NOT_FOUND,
				 "this machine has no event or PMU '%s'; 'idperf list' shows its events", text->name);
	parser->wanted_core |= string_list_has(core_pmus(parser), pmu);
	if (parser->core)
		name_after_core(parser, selection, text);
	TRY(use_pmu(parser, selection, pmu, text->name));
	return apply_terms(parser, selection, pmu, text->terms);
}

/* `text->modifiers` is "ADDRESS[/LENGTH][:ACCESS][:MODIFIERS]", and is left as the modifiers. */
static struct error *resolve_breakpoint(struct selection *selection, struct event_text *text)
{
	char *rest = text->modifiers;
	char *length_text = strsep(&rest, ":");
	const char *address_text = strsep(&length_text, "/");
	const char *access = rest && strspn(rest, "rwx") ? strsep(&rest, ":") : "rw";
	bool executes = strchr(access, 'x');
	uint64_t address, length = executes ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	if (!parse_u64(address_text, &address) || (length_text && !parse_u64(length_text, &length)) ||
	    access[strspn(access, "rwx")])
		return error_new(ERROR_USAGE, "a breakpoint is mem:ADDRESS[/LENGTH][:rwx]");
	selection->attr.type = PERF_TYPE_BREAKPOINT;
	selection->attr.bp_addr = address;
	selection->attr.bp_len = length;
	selection->attr.bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
				  (strchr(access, 'w') ? HW_BREAKPOINT_W : 0) | (executes ? HW_BREAKPOINT_X : 0);
	selection->attr.sample_period = 1;
	text->modifiers = rest ? rest : strchr(text->modifiers, '\0');
	return nullptr;
}

/* Cuts `copy` up in place. */
static struct error *cut_event(char *copy, struct event_text *ret)
{
	char *end = copy + strcspn(copy, "/:");
	ret->name = copy;
	ret->modifiers = end + (*end != '\0');
	if (*end == '/') {
		ret->terms = end + 1;
		char *closing = strrchr(ret->terms, '/');
		if (!closing)
			return error_new(ERROR_USAGE, "its terms lack their closing slash");
		*closing++ = '\0';
		ret->modifiers = closing + (*closing == ':');
	}
	*end = '\0';
	return *copy ? nullptr : error_new(ERROR_USAGE, "a name is missing");
}

static struct error *parse_event(struct parser *parser, const char *whole, const char *group_modifiers)
{
	if (parser->list->count == MAX_EVENTS)
		return error_new(ERROR_LIMIT, "there are more than %d events", MAX_EVENTS);
	CLEANUP(freep) char *copy = xstrdup(whole);
	struct event_text text = {};
	TRY(cut_event(copy, &text));
	uint32_t index = (uint32_t)parser->list->count;
	VEC_PUSH(parser->list, { .name = xstrdup(whole), .position = parser->position++, .leader = index });
	struct selection *selection = &parser->list->items[index];
	if (text_equal(text.name, "mem") && !text.terms)
		TRY(resolve_breakpoint(selection, &text));
	else
		TRY(resolve_event(parser, selection, &text));
	if (parser->core && !selection->cpus.count)
		pmu_cpus(parser->pmu_root, parser->core, &selection->cpus);
	CLEANUP(freep) char *modifiers = xasprintf("%s%s", text.modifiers, group_modifiers);
	return apply_modifiers(selection, modifiers);
}

static struct error *parse_item(struct parser *parser, const char *item)
{
	const char *opening = item + strcspn(item, "{/");
	if (*opening != '{')
		return parse_event(parser, item, "");
	const char *closing = strrchr(item, '}');
	if (!closing || closing < opening || (closing[1] && closing[1] != ':') || strchr(opening + 1, '{'))
		return error_new(ERROR_USAGE, "a group is {EVENT,...} or {EVENT,...}:MODIFIERS");
	CLEANUP(freep) char *inside = xstrndup(opening + 1, (size_t)(closing - opening - 1));
	CLEANUP(string_list_release) struct string_list members = {};
	split_items(inside, &members);

	uint32_t first = (uint32_t)parser->list->count;
	VEC_FOR_EACH (member, &members) {
		TRY(parse_event(parser, *member, closing + 1 + (closing[1] == ':')));
		struct selection *added = &parser->list->items[parser->list->count - 1];
		added->leader = first;
		if (member != members.items)
			added->attr.pinned = added->attr.exclusive = false; /* the leader speaks for the group */
	}
	struct selection *leader = &parser->list->items[first];
	leader->member_count = members.count > 1 ? (uint32_t)members.count : 0;
	leader->group_name = opening > item ? xstrndup(item, (size_t)(opening - item)) : nullptr;
	return nullptr;
}

/* Where cores differ, an item with an event of no particular core stands for one such item on each kind. */
static struct error *parse_item_for_cores(struct parser *parser, const char *item)
{
	size_t first = parser->list->count;
	uint32_t position = parser->position;
	parser->core = nullptr;
	parser->wanted_core = false;
	TRY(parse_item(parser, item));
	if (!parser->wanted_core || core_pmus(parser)->count < 2)
		return nullptr;
	while (parser->list->count > first)
		selection_release(&parser->list->items[--parser->list->count]);
	VEC_FOR_EACH (core, &parser->cores) {
		parser->core = *core;
		parser->position = position;
		size_t count = parser->list->count;
		CLEANUP(error_freep) struct error *err = parse_item(parser, item);
		if (err && err->kind != ERROR_NOT_FOUND)
			return TAKE(err);
		while (err && parser->list->count > count) /* this kind lacks the event */
			selection_release(&parser->list->items[--parser->list->count]);
	}
	if (parser->list->count == first)
		return error_new(ERROR_NOT_FOUND, "no kind of core has all of these events");
	return nullptr;
}

struct error *selection_parse(struct selection_list *list, const char *text, const char *pmu_root)
{
	struct parser parser = { .pmu_root = pmu_root,
				 .list = list,
				 .position = list->count ? list->items[list->count - 1].position + 1 : 0 };
	CLEANUP(string_list_release) struct string_list items = {};
	split_items(text, &items);
	struct error *err = nullptr;
	for (size_t i = 0; i < items.count && !err; i++)
		err = error_wrap(parse_item_for_cores(&parser, items.items[i]), "cannot use the event '%s'",
				 items.items[i]);
	string_list_release(&parser.cores);
	return err;
}
