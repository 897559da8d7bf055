/* Chooses the functions to annotate and prints them, hottest first, for each event or group of events. */
#include "lookup.h"
#include "print.h"

#include "base/log.h"
#include "base/table.h"
#include "view/caveats.h"

/* Without a symbol or a limit, this many functions are shown for each event. */
constexpr int DEFAULT_FUNCTION_COUNT = 20;
/* For no more than these is each place listed; buildid-list --explain has all. */
constexpr int MAX_MISSING_BINARIES = 5;

struct ranked_function {
	uint32_t function;
	uint64_t period; /* of the first event */
	double percentage; /* the greatest of any event */
};

struct ranking {
	struct ranked_function *items;
	size_t count, capacity;
};

struct failure {
	char *reason;
	uint32_t function;
	size_t others;
};

struct session {
	const struct profile *profile;
	const struct annotate_options *options;
	struct outbuf *out;
	struct annotator *annotator;
	struct u64_map chosen; /* functions, with a symbol */
	struct u64_map failed; /* functions */
	VEC(struct failure) failures; /* one for each reason */
	struct string_pool notes;
	size_t shown, below_limit, left_out;
};

static void session_release(struct session *session)
{
	annotator_free(session->annotator);
	u64_map_release(&session->chosen);
	u64_map_release(&session->failed);
	VEC_FOR_EACH (failure, &session->failures)
		free(failure->reason);
	VEC_RELEASE(&session->failures);
	string_pool_release(&session->notes);
}

static void event_columns_release(struct event_columns *columns)
{
	VEC_RELEASE(&columns->events);
	free(columns->title);
}

static void ranking_release(struct ranking *ranking)
{
	VEC_RELEASE(ranking);
}

static uint32_t leader_of(const struct session *session, uint32_t event)
{
	enum event_grouping grouping = session->options->grouping;
	if (grouping == GROUP_AS_RECORDED)
		return replay_recording(session->profile->replay)->events.items[event].leader;
	return grouping == GROUP_ALL ? 0 : event;
}

static struct event_columns columns_led_by(const struct session *session, uint32_t leader)
{
	const struct event_list *events = &replay_recording(session->profile->replay)->events;
	struct event_columns columns = {};
	CLEANUP(outbuf_release) struct outbuf names = {};
	for (uint32_t event = leader; event < events->count; event++) {
		if (leader_of(session, event) != leader || event_is_dummy(&events->items[event]))
			continue;
		outbuf_string(&names, columns.events.count ? ", " : "");
		outbuf_safe(&names, events->items[event].name);
		VEC_PUSH(&columns.events, event);
	}
	const char *group = events->items[leader].group_name;
	if (!group || !text_is_safe(group) || text_equal(group, "{anon_group}"))
		group = "anon group";
	columns.title = columns.events.count > 1 ? xasprintf("%s { %s }", group, outbuf_text(&names)) :
						   xstrdup(outbuf_text(&names));
	return columns;
}

static int compare_ranks(const void *left, const void *right)
{
	const struct ranked_function *a = left, *b = right;
	if (a->period != b->period)
		return COMPARE(b->period, a->period);
	return a->percentage != b->percentage ? COMPARE(b->percentage, a->percentage) :
						COMPARE(a->function, b->function);
}

static struct ranking rank_functions(const struct profile *profile, const struct event_columns *columns)
{
	struct ranking ranking = {};
	CLEANUP(u64_map_release) struct u64_map positions = {};
	VEC_FOR_EACH (event, &columns->events) {
		CLEANUP(u64_map_release) struct u64_map periods = {};
		VEC_FOR_EACH (entry, &profile->entries) {
			uint32_t function = entry->event == *event && !entry->filtered ?
						    names_symbol(profile->names, entry->leaf) :
						    NO_INDEX;
			if (function != NO_INDEX)
				*u64_map_ensure(&periods, function, 0) += entry->period;
		}
		VEC_FOR_EACH (sum, &periods.entries) {
			uint64_t position = *u64_map_ensure(&positions, sum->key, ranking.count);
			if (position >= ranking.count)
				VEC_PUSH(&ranking,
					 { (uint32_t)sum->key, event == columns->events.items ? sum->value : 0, 0 });
			double share = percent_of(sum->value, profile->totals.items[*event].period);
			ranking.items[position].percentage = MAX(ranking.items[position].percentage, share);
		}
	}
	VEC_SORT(&ranking, compare_ranks);
	return ranking;
}

static struct error *choose_by_name(struct session *session)
{
	CLEANUP(event_columns_release) struct event_columns all = {};
	for (uint32_t event = 0; event < session->profile->totals.count; event++)
		if (session->profile->totals.items[event].samples)
			VEC_PUSH(&all.events, event);
	CLEANUP(ranking_release) struct ranking ranking = rank_functions(session->profile, &all);
	struct function_list functions = {};
	VEC_FOR_EACH (ranked, &ranking)
		VEC_PUSH(&functions, ranked->function);
	struct error *err = lookup_keep_named(session->profile, session->options->symbol, &functions);
	VEC_FOR_EACH (function, &functions)
		u64_map_ensure(&session->chosen, *function, true);
	VEC_RELEASE(&functions);
	return err;
}

static void record_failure(struct session *session, uint32_t function, struct error *err)
{
	CLEANUP(error_freep) struct error *owned = err;
	u64_map_ensure(&session->failed, function, true);
	VEC_FOR_EACH (failure, &session->failures) {
		if (text_equal(failure->reason, owned->message)) {
			failure->others++;
			return;
		}
	}
	VEC_PUSH(&session->failures, { xstrdup(owned->message), function, 0 });
}

static bool show_function(struct session *session, uint32_t function, const struct event_columns *columns)
{
	if (u64_map_find(&session->failed, function))
		return false;
	CLEANUP(annotation_freep) struct annotation *annotation = nullptr;
	struct error *err = annotator_annotate(session->annotator, function, &annotation);
	if (err) {
		record_failure(session, function, err);
		return false;
	}
	VEC_FOR_EACH (note, &annotation->notes)
		string_pool_intern(&session->notes, *note);
	print_annotation(session->profile, annotation, columns, &session->options->style, session->out);
	session->shown++;
	return true;
}

static void show_events(struct session *session, const struct event_columns *columns)
{
	const struct annotate_options *options = session->options;
	CLEANUP(ranking_release) struct ranking ranking = rank_functions(session->profile, columns);
	size_t room = options->symbol || options->percent_limit >= 0 ? SIZE_MAX : DEFAULT_FUNCTION_COUNT;
	VEC_FOR_EACH (ranked, &ranking) {
		if (session->out->failure || (options->symbol && !u64_map_find(&session->chosen, ranked->function)))
			continue;
		if (!options->symbol && ranked->percentage < options->percent_limit)
			session->below_limit++;
		else if (!room)
			session->left_out++;
		else
			room -= show_function(session, ranked->function, columns);
	}
}

static void print_messages(const struct session *session, bool with_caveats)
{
	struct names *names = session->profile->names;
	CLEANUP(string_list_release) struct string_list warnings = {};
	if (with_caveats)
		caveats_of_profile(session->profile, &warnings);
	VEC_FOR_EACH (note, &session->notes.strings)
		VEC_PUSH(&warnings, xstrdup(note->text));
	caveats_print(&warnings);

	VEC_FOR_EACH (failure, &session->failures) {
		CLEANUP(freep)
		char *others = failure->others ? xasprintf(" and %zu more", failure->others) : xstrdup("");
		CLEANUP(freep)
		char *line =
			xasprintf("cannot annotate '%s' of '%s'%s: %s", names_function_name(names, failure->function),
				  names_binary_path(names, names_function(names, failure->function)->binary), others,
				  failure->reason);
		if (!session->shown)
			log_error("%s", line);
		else if (log_level() >= LOG_NORMAL)
			log_warning("%s", line);
	}
	if (session->left_out)
		log_info("idperf: %zu colder functions are not shown: name one, or give --percent-limit",
			 session->left_out);
}

/* The function that was wanted may be in one of these. */
static void print_missing_binaries(const struct profile *profile)
{
	struct catalog *catalog = replay_catalog(profile->replay);
	size_t room = MAX_MISSING_BINARIES;
	for (uint32_t binary = 0; room && binary < catalog_count(catalog); binary++) {
		const struct identity *identity = catalog_identity(catalog, binary);
		if (!names_problem(profile->names, binary) || names_representative(profile->names, binary) != binary ||
		    identity->kind == BINARY_JIT)
			continue;
		const struct found *found = names_found(profile->names, binary);
		if (found->code.fd >= 0 || found->debug.fd >= 0)
			continue;
		CLEANUP(freep) char *with_id = lookup_describe_id(identity, found);
		CLEANUP(freep) char *tried = lookup_describe_attempts(found);
		log_error("the binary '%s'%s was not found%s", identity->path, with_id, tried);
		room--;
	}
}

static struct error *explain_nothing_shown(const struct session *session)
{
	const struct profile *profile = session->profile;
	const char *input = replay_recording(profile->replay)->name;
	if (session->failures.count)
		return error_new(ERROR_REPORTED, "nothing could be annotated");
	if (session->below_limit)
		return error_new(ERROR_NOT_FOUND, "no function of '%s' has %g%% of the samples", input,
				 session->options->percent_limit);
	VEC_FOR_EACH (entry, &profile->entries)
		if (!entry->filtered)
			return error_new(ERROR_NOT_FOUND,
					 "nothing to annotate: no sample of '%s' is in a function with a name", input);
	return error_new(ERROR_NOT_FOUND, "'%s' has no samples%s", input,
			 replay_totals(profile->replay)->samples ? " that pass the filters" : "");
}

struct error *annotate_print(const struct profile *profile, const struct annotate_options *options, struct outbuf *out)
{
	CLEANUP(session_release) struct session session = { .profile = profile, .options = options, .out = out };
	if (!profile->entries.count)
		return explain_nothing_shown(&session);
	struct error *err = options->symbol ? choose_by_name(&session) : nullptr;
	if (err) {
		print_messages(&session, true);
		print_missing_binaries(profile);
		return err;
	}
	session.annotator = annotator_new(profile, &options->annotator);
	for (uint32_t event = 0; event < profile->totals.count; event++) {
		if (leader_of(&session, event) != event)
			continue;
		CLEANUP(event_columns_release) struct event_columns columns = columns_led_by(&session, event);
		show_events(&session, &columns);
	}
	TRY(outbuf_flush(out));
	print_messages(&session, !options->symbol);
	if (!session.shown && !options->symbol)
		print_missing_binaries(profile);
	return session.shown ? nullptr : explain_nothing_shown(&session);
}
