#include "view/histogram.h"

#include "base/text.h"

/* What tells contexts apart. It has no padding, so its bytes are its identity. */
struct context_key {
	const char *comm, *parent;
	uint64_t cgroup;
	int32_t pid, tid, cpu, unused;
};

/* A spot's first row. Most spots occur in one context, so only their other rows enter the table. */
struct first_row {
	uint32_t context_plus_one, row;
};

/* Merging equal traces only saves work, so a cache that the processor holds does better than a whole table. */
struct recent_trace {
	uint32_t hash, trace_plus_one;
};

enum { RECENT_TRACES = 1 << 16, ENTRIES_AHEAD = 4, TRACES_AHEAD = 2 };

enum pattern { PATTERN_PARENT, PATTERN_IGNORED, PATTERN_COUNT };
enum verdict { NOT_TRIED, MATCHES, DIFFERS };

struct row_index {
	unsigned key_bits;
	struct string_pool context_keys, texts;
	struct index_table rows;
	struct recent_trace *recent_traces; /* RECENT_TRACES of them, while entries are added */
	VEC(uint32_t) context_of_task; /* plus one, while the task alone decides it */
	VEC(struct first_row) first_rows; /* by spot */
	uint8_t *verdicts[PATTERN_COUNT]; /* enum verdict, by function */
};

static bool has_key(const struct histogram *histogram, enum field field)
{
	return histogram->index->key_bits & (1U << field);
}

static const char *keep_safe(struct histogram *histogram, const char *text)
{
	CLEANUP(outbuf_release) struct outbuf safe = {};
	outbuf_safe(&safe, text);
	return string_pool_intern(&histogram->index->texts, outbuf_text(&safe));
}

static const char *last_name(struct histogram *histogram, int32_t pid, int32_t tid)
{
	struct replay *replay = histogram->profile->replay;
	return keep_safe(histogram, replay_task(replay, replay_task_of(replay, pid, tid))->comm);
}

static void describe_context(struct histogram *histogram, const struct context_key *key)
{
	struct row_context context = { .parent = key->parent, .pid = key->pid, .tid = key->tid, .cpu = key->cpu };
	if (key->comm)
		context.comm = keep_safe(histogram, key->comm);
	if (has_key(histogram, FIELD_PID) || has_key(histogram, FIELD_TID))
		context.thread_name = last_name(histogram, key->pid, key->tid);
	if (has_key(histogram, FIELD_TGID))
		context.process_name = last_name(histogram, key->pid, key->pid);
	if (has_key(histogram, FIELD_CGROUP)) {
		const char *path = replay_cgroup_path(histogram->profile->replay, key->cgroup);
		context.cgroup = keep_safe(histogram, path ? path : key->cgroup ? "unknown" : "N/A");
	}
	VEC_PUSH(&histogram->contexts, context);
}

/* Keeps of `full` what the keys tell apart. */
static uint32_t context_of(struct histogram *histogram, const struct context_key *full)
{
	bool by_thread = has_key(histogram, FIELD_PID) || has_key(histogram, FIELD_TID);
	struct context_key key = {
		.comm = has_key(histogram, FIELD_COMM) ? full->comm : nullptr,
		.cgroup = has_key(histogram, FIELD_CGROUP) ? full->cgroup : 0,
		.pid = by_thread || has_key(histogram, FIELD_TGID) ? full->pid : 0,
		.tid = by_thread ? full->tid : 0,
		.cpu = has_key(histogram, FIELD_CPU) ? full->cpu : 0,
	};
	if (full->parent && has_key(histogram, FIELD_PARENT))
		key.parent = string_pool_intern(&histogram->index->texts, full->parent);
	uint32_t context = string_pool_add(&histogram->index->context_keys, &key, sizeof(key));
	if (context == histogram->contexts.count)
		describe_context(histogram, &key);
	return context;
}

static uint32_t context_of_entry(struct histogram *histogram, const struct profile_entry *entry, const char *parent)
{
	struct row_index *index = histogram->index;
	while (index->context_of_task.count <= entry->task)
		VEC_PUSH(&index->context_of_task, 0);
	uint32_t *known = &index->context_of_task.items[entry->task];
	if (!*known || index->key_bits & (1U << FIELD_PARENT | 1U << FIELD_CGROUP | 1U << FIELD_CPU)) {
		const struct task *task = replay_task(histogram->profile->replay, entry->task);
		*known = context_of(histogram, &(struct context_key){ task->comm, parent, entry->cgroup, task->pid,
								      task->tid, entry->cpu, 0 }) +
			 1;
	}
	return *known - 1;
}

static uint32_t add_row(struct histogram *histogram, struct row row)
{
	VEC_PUSH(&histogram->rows, row);
	for (uint32_t member = 0; member < histogram->events.count; member++)
		VEC_PUSH(&histogram->weights, {});
	return (uint32_t)histogram->rows.count - 1;
}

static uint32_t find_other_row(struct histogram *histogram, struct row wanted)
{
	uint64_t hash = hash_pair(wanted.context, wanted.spot);
	INDEX_TABLE_FOR_EACH (row, &histogram->index->rows, hash)
		if (histogram->rows.items[row].spot == wanted.spot &&
		    histogram->rows.items[row].context == wanted.context)
			return row;
	index_table_add(&histogram->index->rows, hash, (uint32_t)histogram->rows.count);
	return add_row(histogram, wanted);
}

/* Adds the row if it is new. */
static inline uint32_t row_at(struct histogram *histogram, uint32_t context, uint32_t spot, uint32_t task)
{
	struct row_index *index = histogram->index;
	while (UNLIKELY(index->first_rows.count <= spot))
		VEC_PUSH(&index->first_rows, {});
	struct first_row *first = &index->first_rows.items[spot];
	if (UNLIKELY(!first->context_plus_one))
		*first = (struct first_row){ context + 1, add_row(histogram, (struct row){ context, spot, task, 0 }) };
	if (first->context_plus_one == context + 1)
		return first->row;
	return find_other_row(histogram, (struct row){ context, spot, task, 0 });
}

static bool frame_matches(struct histogram *histogram, enum pattern pattern, uint32_t frame)
{
	struct names *names = histogram->profile->names;
	uint32_t function = names_symbol(names, frame);
	if (function == NO_INDEX)
		return false;
	uint8_t *verdict = &histogram->index->verdicts[pattern][function];
	if (*verdict == NOT_TRIED) {
		const regex_t *expression =
			pattern == PATTERN_PARENT ? histogram->options.parent : histogram->options.ignore_callees;
		*verdict = regexec(expression, names_function_name(names, function), 0, nullptr, 0) ? DIFFERS : MATCHES;
	}
	return *verdict == MATCHES;
}

/* The first match in the order of the call graph, as in perf; null if there is none. */
static const char *find_parent(struct histogram *histogram, struct stack stack)
{
	struct names *names = histogram->profile->names;
	for (uint32_t i = 0; i < stack.depth; i++) {
		uint32_t frame = stack.frames[histogram->options.callers_first ? stack.depth - 1 - i : i];
		if (frame_matches(histogram, PATTERN_PARENT, frame))
			return names_function_name(names, names_symbol(names, frame));
	}
	return nullptr;
}

static void drop_ignored_callees(struct histogram *histogram, struct stack *stack, uint32_t *leaf)
{
	for (uint32_t i = stack->depth; i-- > 0;) {
		if (frame_matches(histogram, PATTERN_IGNORED, stack->frames[i])) {
			*stack = (struct stack){ stack->frames + i, stack->depth - i };
			*leaf = stack->frames[0];
			return;
		}
	}
}

static void append_path(struct histogram *histogram, struct stack stack)
{
	bool reversed = histogram->options.callers_first;
	for (uint32_t i = 0; i < stack.depth; i++) {
		const uint32_t *run;
		uint32_t count =
			spots_of_frame(&histogram->spots, stack.frames[reversed ? stack.depth - 1 - i : i], &run);
		for (uint32_t j = 0; j < count; j++)
			VEC_PUSH(&histogram->paths, run[reversed ? count - 1 - j : j]);
	}
}

/* Stacks that differ only in addresses within the same functions, or in threads of one name, can share a trace. */
static void add_trace(struct histogram *histogram, struct stack stack, struct trace trace)
{
	trace.path = histogram->paths.count;
	VEC_RESERVE(&histogram->paths, stack.depth);
	append_path(histogram, stack);
	trace.length = (uint32_t)(histogram->paths.count - trace.path);
	const uint32_t *paths = histogram->paths.items;
	size_t size = trace.length * sizeof(*paths);
	uint64_t hash = hash_pair(hash_bytes(paths + trace.path, size), (uint64_t)trace.row << 32 | trace.member);
	struct recent_trace *recent = &histogram->index->recent_traces[(hash >> 32) % RECENT_TRACES];
	if (recent->trace_plus_one && recent->hash == (uint32_t)hash) {
		struct trace *known = &histogram->traces.items[recent->trace_plus_one - 1];
		if (known->row == trace.row && known->member == trace.member && known->length == trace.length &&
		    memcmp(paths + known->path, paths + trace.path, size) == 0) {
			known->weight.samples += trace.weight.samples;
			known->weight.period += trace.weight.period;
			histogram->paths.count = trace.path;
			return;
		}
	}
	VEC_PUSH(&histogram->traces, trace);
	*recent = (struct recent_trace){ (uint32_t)hash, (uint32_t)histogram->traces.count };
}

static void add_self(struct histogram *histogram, struct row_weight *weight, const struct profile_entry *entry)
{
	enum frame_mode mode = replay_frame(histogram->profile->replay, entry->leaf)->mode;
	weight->samples += entry->samples;
	weight->period += entry->period;
	weight->children += entry->period;
	weight->kernel_period += mode == FRAME_KERNEL ? entry->period : 0;
	weight->user_period += mode == FRAME_USER ? entry->period : 0;
}

static void add_entry(struct histogram *histogram, const struct profile_entry *entry, uint32_t member)
{
	const struct histogram_options *options = &histogram->options;
	const struct profile *profile = histogram->profile;
	if (options->hide_unresolved && names_symbol(profile->names, entry->leaf) == NO_INDEX)
		return;
	struct stack stack = profile_stack(profile, entry);
	const char *parent = options->parent ? find_parent(histogram, stack) : nullptr;
	bool filtered = entry->filtered || (options->only_with_parent && !parent) ||
			(options->one_thread && replay_task(profile->replay, entry->task)->tid != options->tid);
	if (!filtered || !options->relative) {
		histogram->totals[member].samples += entry->samples;
		histogram->totals[member].period += entry->period;
	}
	if (filtered)
		return;

	uint32_t leaf = entry->leaf;
	if (options->ignore_callees)
		drop_ignored_callees(histogram, &stack, &leaf);
	uint32_t context = context_of_entry(histogram, entry, parent);
	uint32_t row = row_at(histogram, context, spots_of_leaf(&histogram->spots, leaf), entry->task);
	add_self(histogram, &histogram_weights(histogram, row)[member], entry);
	if (options->children || (options->node_detail && member == 0))
		add_trace(histogram, stack,
			  (struct trace){ .weight = { entry->samples, entry->period }, .row = row, .member = member });
}

static void add_entries(struct histogram *histogram)
{
	const struct profile *profile = histogram->profile;
	CLEANUP(freep) uint32_t *member_plus_one = xcalloc(profile->totals.count, sizeof(*member_plus_one));
	for (uint32_t member = 0; member < histogram->events.count; member++)
		member_plus_one[histogram->events.items[member]] = member + 1;
	histogram->index->recent_traces = xcalloc(RECENT_TRACES, sizeof(struct recent_trace));
	VEC_FOR_EACH (entry, &profile->entries) {
		if (!member_plus_one[entry->event])
			continue;
		if (profile->entries.items + profile->entries.count - entry > 2 * (ptrdiff_t)ENTRIES_AHEAD) {
			if (profile->has_callers)
				spots_prefetch(&histogram->spots,
					       profile_stack(profile, entry + 2 * (ptrdiff_t)ENTRIES_AHEAD));
			spots_prefetch_leaf(&histogram->spots, entry[ENTRIES_AHEAD].leaf);
		}
		add_entry(histogram, entry, member_plus_one[entry->event] - 1);
	}
	free(TAKE(histogram->index->recent_traces));
	spots_forget_frames(&histogram->spots);
}

/* For meeting each row of a trace once: the last trace that touched each row, plus one. */
struct visits {
	uint32_t *items;
	size_t count, capacity;
};

static inline bool first_visit(struct visits *visits, uint32_t row, uint32_t trace)
{
	while (UNLIKELY(visits->count <= row))
		VEC_PUSH(visits, 0);
	bool first = visits->items[row] != trace + 1;
	visits->items[row] = trace + 1;
	return first;
}

/* Nearly every spot on a path is its own row spot. */
static inline void prefetch_rows(const struct histogram *histogram, const struct trace *trace)
{
	for (uint32_t i = 0; i < trace->length; i++) {
		uint32_t spot = histogram->paths.items[trace->path + i];
		prefetch(&histogram->spots.roles.items[spot]);
		if (spot < histogram->index->first_rows.count)
			prefetch(&histogram->index->first_rows.items[spot]);
	}
}

typedef void chain_visitor(void *context, uint32_t row, struct chain_reference chain);

/* Shows `visit` each row that a trace counts towards, once: its own with the whole path, then those on the path. */
[[gnu::always_inline]] static inline void visit_chains(struct histogram *histogram, chain_visitor *visit, void *context)
{
	struct visits visits = {};
	for (uint32_t index = 0; index < histogram->traces.count; index++) {
		struct trace trace = histogram->traces.items[index];
		struct row own = histogram->rows.items[trace.row];
		if (histogram->options.children && histogram->traces.count - index > TRACES_AHEAD)
			prefetch_rows(histogram, &histogram->traces.items[index + TRACES_AHEAD]);
		first_visit(&visits, trace.row, index);
		visit(context, trace.row, (struct chain_reference){ index, 0 });
		for (uint32_t start = 0; histogram->options.children && start < trace.length; start++) {
			uint32_t spot = histogram->spots.roles.items[histogram->paths.items[trace.path + start]].row;
			uint32_t row = row_at(histogram, own.context, spot, own.task);
			if (first_visit(&visits, row, index))
				visit(context, row, (struct chain_reference){ index, start });
		}
	}
	VEC_RELEASE(&visits);
}

static inline void credit_chain(void *context, uint32_t row, struct chain_reference chain)
{
	struct histogram *histogram = context;
	const struct trace *trace = &histogram->traces.items[chain.trace];
	if (row != trace->row)
		histogram_weights(histogram, row)[trace->member].children += trace->weight.period;
	uint32_t *depth = &histogram->rows.items[row].depth;
	if (trace->member == 0)
		*depth = MAX(*depth, trace->length - chain.start);
}

struct chain_search {
	const struct trace *traces;
	struct chain_list **lists; /* by row; null for those that are not wanted */
};

static inline void keep_chain(void *context, uint32_t row, struct chain_reference chain)
{
	struct chain_search *search = context;
	if (search->lists[row] && search->traces[chain.trace].member == 0)
		VEC_PUSH(search->lists[row], chain);
}

void histogram_find_chains(struct histogram *histogram, const uint32_t *rows, size_t count, struct chain_list *lists)
{
	CLEANUP(freep) struct chain_list **by_row = xcalloc(histogram->rows.count + 1, sizeof(*by_row));
	for (size_t i = 0; i < count; i++)
		by_row[rows[i]] = &lists[i];
	if (count)
		visit_chains(histogram, keep_chain, &(struct chain_search){ histogram->traces.items, by_row });
}

uint32_t histogram_enclosing_row(struct histogram *coarse, const struct histogram *fine, uint32_t row)
{
	const struct row *inner = &fine->rows.items[row];
	const void *key = fine->index->context_keys.strings.items[inner->context].text;
	return row_at(coarse, context_of(coarse, key), spots_enclosing(&coarse->spots, histogram_spot(fine, row)),
		      inner->task);
}

static unsigned detail_of_keys(const struct field_list *keys)
{
	static const unsigned details[FIELD_COUNT] = {
		[FIELD_DSO] = DETAIL_BINARY,
		[FIELD_SYMBOL] = DETAIL_FUNCTION | DETAIL_HOST,
		[FIELD_SYMOFF] = DETAIL_FUNCTION | DETAIL_HOST | DETAIL_OFFSET,
		[FIELD_SRCLINE] = DETAIL_LINE,
		[FIELD_SRCFILE] = DETAIL_FILE,
	};
	unsigned detail = 0;
	for (unsigned i = 0; i < keys->count; i++)
		detail |= details[keys->items[i]];
	return detail;
}

struct histogram *histogram_new(const struct profile *profile, const struct histogram_options *options,
				struct event_set events)
{
	struct histogram *histogram = xmalloc(sizeof(*histogram));
	struct row_index *index = xcalloc(1, sizeof(*index));
	*histogram = (struct histogram){ .profile = profile, .options = *options, .events = events, .index = index };
	histogram->totals = xcalloc(events.count, sizeof(*histogram->totals));
	spots_init(&histogram->spots, profile->replay, profile->names,
		   &(struct spots_options){ detail_of_keys(&options->keys), options->node_detail,
					    options->hide_unresolved });
	for (unsigned i = 0; i < options->keys.count; i++)
		index->key_bits |= 1U << options->keys.items[i];
	for (enum pattern pattern = 0; pattern < PATTERN_COUNT; pattern++)
		index->verdicts[pattern] = xcalloc((size_t)names_function_count(profile->names) + 1, 1);

	add_entries(histogram);
	if (options->children)
		visit_chains(histogram, credit_chain, histogram);
	return histogram;
}

void histogram_free(struct histogram *histogram)
{
	if (!histogram)
		return;
	struct row_index *index = histogram->index;
	string_pool_release(&index->context_keys);
	string_pool_release(&index->texts);
	index_table_release(&index->rows);
	VEC_RELEASE(&index->first_rows);
	VEC_RELEASE(&index->context_of_task);
	for (enum pattern pattern = 0; pattern < PATTERN_COUNT; pattern++)
		free(index->verdicts[pattern]);
	free(index);
	spots_release(&histogram->spots);
	VEC_RELEASE(&histogram->contexts);
	VEC_RELEASE(&histogram->rows);
	VEC_RELEASE(&histogram->weights);
	VEC_RELEASE(&histogram->traces);
	VEC_RELEASE(&histogram->paths);
	free(histogram->totals);
	free(histogram);
}
