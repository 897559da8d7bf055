#include "replay/names.h"

#include "base/keyed.h"
#include "engine.h"

#include <limits.h>

enum { MAX_INLINE_DEPTH = 256, WORTH_THREADS = 2048 /* frames */, SHORT_SURVEY = 64 << 20 /* bytes */ };

#define UNKNOWN_BINARY "[unknown]"

struct named_binary {
	const char *path, *name; /* made safe; null until asked for */
	uint32_t representative; /* NO_INDEX until known */
	uint32_t twin; /* the first binary that the recording alone shows to be the same file; NO_INDEX until known */
	bool prefetched;
};

struct named_function {
	struct function function;
	const char *readable; /* Null until asked for */
};

struct names {
	struct replay *replay;
	struct names_options options;
	VEC(struct named_binary) binaries;
	struct string_pool binary_keys;
	VEC(uint32_t) binary_of_key;
	VEC(struct places) frames; /* `count` is 0 until a frame is named */
	VEC(struct named_function) functions;
	struct index_table function_table;
	struct string_pool files;
	struct job_queue *prefetches;
	uint32_t prefetched_frames;
	struct outbuf scratch;
	struct arena arena;
};

/* What a binary says of a frame. Getting it touches nothing but that binary, so any thread may. */
struct answer {
	struct symbol symbol; /* no name when there is none */
	const struct source_frame *sources;
	uint32_t source_count;
	uint32_t frame_count; /* neighbouring frames mostly get the same answer */
};

struct question {
	uint64_t offset; /* to look up; first, since it is the sort key */
	uint32_t frame, version;
};

struct names *names_new(struct replay *replay, const struct names_options *options)
{
	struct names *names = xmalloc(sizeof(*names));
	*names = (struct names){ .replay = replay, .options = *options, .prefetches = job_queue_new_spare(UINT_MAX) };
	if (options->inlines || options->lines)
		replay->binaries.goal = FIND_DEBUG_INFO;
	return names;
}

void names_free(struct names *names)
{
	if (!names)
		return;
	job_queue_free(names->prefetches);
	VEC_RELEASE(&names->binaries);
	string_pool_release(&names->binary_keys);
	VEC_RELEASE(&names->binary_of_key);
	VEC_RELEASE(&names->frames);
	VEC_RELEASE(&names->functions);
	index_table_release(&names->function_table);
	string_pool_release(&names->files);
	outbuf_release(&names->scratch);
	arena_release(&names->arena);
	free(names);
}

static const char *safe_text(struct names *names, const char *text)
{
	return text_is_safe(text) ? text : arena_strdup_safe(&names->arena, text);
}

static struct named_binary *named_binary(struct names *names, uint32_t binary)
{
	while (names->binaries.count <= binary)
		VEC_PUSH(&names->binaries, { .representative = NO_INDEX, .twin = NO_INDEX });
	return &names->binaries.items[binary];
}

/* The first binary that came with this path and this proof of its content. */
static uint32_t first_with(struct names *names, uint32_t binary, const char *path, const void *proof, size_t size)
{
	names->scratch.size = 0;
	outbuf_write(&names->scratch, path, strlen(path) + 1);
	outbuf_write(&names->scratch, proof, size);
	uint32_t key = string_pool_add(&names->binary_keys, names->scratch.data, names->scratch.size);
	if (key == names->binary_of_key.count)
		VEC_PUSH(&names->binary_of_key, binary);
	return names->binary_of_key.items[key];
}

/* Copies of one file, such as a library in each of a thousand containers, are loaded once. */
static uint32_t twin_of(struct names *names, uint32_t binary)
{
	struct named_binary *named = named_binary(names, binary);
	if (named->twin == NO_INDEX) {
		const struct identity *identity = &binaries_get(&names->replay->binaries, binary)->identity;
		named->twin = binary;
		if (identity->kind == BINARY_KSYMBOL)
			named->twin = first_with(names, binary, identity->path, nullptr, 0);
		else if (identity->fate == FILE_FINGERPRINTED)
			named->twin = first_with(names, binary, identity->path, &identity->fingerprint.content,
						 sizeof(struct hash128));
	}
	return named->twin;
}

static struct binary *state_of(struct names *names, uint32_t binary)
{
	return binaries_get(&names->replay->binaries, twin_of(names, binary));
}

uint32_t names_representative(struct names *names, uint32_t binary)
{
	if (binary == NO_INDEX)
		return binary;
	struct named_binary *named = named_binary(names, binary);
	if (named->representative == NO_INDEX) {
		uint32_t representative = twin_of(names, binary);
		struct binary *state = state_of(names, binary);
		binary_load(state);
		/* One mapping may have come with an id and another of the same file without. */
		if (state->identity.kind == BINARY_FILE && state->identity.fate != FILE_FINGERPRINTED &&
		    state->symbols && state->found.id.size)
			representative = first_with(names, binary, state->identity.path, &state->found.id,
						    sizeof(state->found.id));
		named->representative = representative;
	}
	return named->representative;
}

static struct binary *loaded(struct names *names, uint32_t binary)
{
	return binaries_get(&names->replay->binaries, names_representative(names, binary));
}

static enum source_detail detail_of(const struct names_options *options)
{
	return options->lines ? SOURCE_LINES : SOURCE_INLINES;
}

struct early_load {
	struct binary *binary;
	uint64_t offset;
	enum source_detail detail;
};

static void run_prefetch(void *context)
{
	const struct early_load *load = context;
	binary_load_ahead(load->binary, load->offset, load->detail);
}

static void prefetch_binary(struct names *names, const struct frame *at)
{
	if (at->binary == NO_INDEX || named_binary(names, at->binary)->prefetched)
		return;
	/* A JIT map may still be growing. A survey pays only if it is short, and there is debug info to be read. */
	const struct recording *recording = names->replay->recording;
	bool may_survey = names->replay->binaries.goal == FIND_DEBUG_INFO && recording->seekable &&
			  !recording->directory_mode && recording->status.stx_size <= SHORT_SURVEY &&
			  !features_has(&recording->features, FEATURE_COMPRESSED);
	if (catalog_identity(names->replay->catalog, at->binary)->kind == BINARY_JIT ||
	    !(may_survey || catalog_is_complete(names->replay->catalog, at->binary)))
		return;
	named_binary(names, at->binary)->prefetched = true;
	struct early_load load = { state_of(names, at->binary), at->offset, detail_of(&names->options) };
	job_queue_add(names->prefetches, run_prefetch, arena_memdup(&names->arena, &load, sizeof(load)));
}

void names_prefetch(struct names *names)
{
	while (names->prefetched_frames < names->replay->frames.count)
		prefetch_binary(names, &names->replay->frames.items[names->prefetched_frames++]);
}

bool names_are_loading(struct names *names)
{
	return job_queue_is_working(names->prefetches);
}

static void read_lines_ahead(void *context)
{
	const struct early_load *load = context;
	struct source_frame frame;
	symbols_source_frames(load->binary->symbols, load->offset, 0, load->detail, &frame, 1);
}

void names_prefetch_lines(struct names *names, uint32_t binary, uint64_t offset)
{
	struct early_load load = { loaded(names, binary), offset, SOURCE_LINES };
	if (load.binary->identity.kind != BINARY_FILE || !load.binary->symbols ||
	    load.binary->goal == FIND_DEBUG_INFO || load.binary->lines_prefetched)
		return;
	load.binary->lines_prefetched = true;
	job_queue_add(names->prefetches, read_lines_ahead, arena_memdup(&names->arena, &load, sizeof(load)));
}

void names_finish_prefetching(struct names *names)
{
	job_queue_finish(names->prefetches);
}

static struct question question_of(const struct names *names, uint32_t frame)
{
	/* A return address follows its call, and may be the first byte of the next line or function. */
	const struct frame *at = &names->replay->frames.items[frame];
	return (struct question){ at->offset - at->is_return_address, frame, at->version };
}

/* `sources` has room for MAX_INLINE_DEPTH, and the answer points to it. */
static struct answer ask(const struct names_options *options, const struct binary *binary, struct question question,
			 struct source_frame *sources)
{
	struct answer answer = { .sources = sources, .frame_count = 1 };
	if (binary->identity.kind == BINARY_KSYMBOL)
		answer.symbol =
			(struct symbol){ .name = binary->identity.path, .size = binary->identity.size, .binding = 'g' };
	if (!binary->symbols)
		return answer;
	if (!symbols_find(binary->symbols, question.offset, question.version, &answer.symbol))
		answer.symbol = (struct symbol){};
	if (options->inlines || options->lines) {
		size_t count = symbols_source_frames(binary->symbols, question.offset, question.version,
						     detail_of(options), sources, MAX_INLINE_DEPTH);
		answer.source_count = (uint32_t)(options->inlines ? count : MIN(count, 1));
	}
	return answer;
}

static bool answers_agree(const struct answer *a, const struct answer *b)
{
	if (a->symbol.name != b->symbol.name || a->symbol.offset != b->symbol.offset ||
	    a->source_count != b->source_count)
		return false;
	for (uint32_t i = 0; i < a->source_count; i++)
		if (a->sources[i].function != b->sources[i].function || a->sources[i].file != b->sources[i].file ||
		    a->sources[i].line != b->sources[i].line)
			return false;
	return true;
}

static uint32_t intern_function(struct names *names, const struct function *function)
{
	const struct symbol *symbol = &function->symbol;
	uint64_t hash = hash_pair(function->binary,
				  function->inlined ? hash_bytes(symbol->name, strlen(symbol->name)) : symbol->offset);
	INDEX_TABLE_FOR_EACH (index, &names->function_table, hash) {
		const struct function *known = &names->functions.items[index].function;
		if (known->binary == function->binary && known->inlined == function->inlined &&
		    known->symbol.offset == symbol->offset &&
		    (known->symbol.name == symbol->name || text_equal(known->symbol.name, symbol->name)))
			return index;
	}
	uint32_t index = (uint32_t)names->functions.count;
	index_table_add(&names->function_table, hash, index);
	VEC_PUSH(&names->functions, { .function = *function });
	return index;
}

static struct places places_of(struct names *names, uint32_t binary, const struct answer *answer)
{
	uint32_t count = MAX(answer->source_count, 1);
	struct place *places = arena_alloc(&names->arena, count * sizeof(*places));
	struct place *place = places;
	for (uint32_t i = 0; i < count; i++) {
		struct source_frame source = i < answer->source_count ? answer->sources[i] : (struct source_frame){};
		struct function function = { binary, true, { .name = source.function } };
		if (i == count - 1)
			function = (struct function){ binary, false, answer->symbol };
		else if (!source.function)
			continue;
		*place++ = (struct place){
			.function = function.symbol.name ? intern_function(names, &function) : NO_INDEX,
			.line = source.line,
			.file = source.file ? string_pool_intern(&names->files, safe_text(names, source.file)) :
					      nullptr,
		};
	}
	return (struct places){ places, (uint32_t)(place - places) };
}

static void add_new_frames(struct names *names)
{
	VEC_RESERVE(&names->frames, replay_frame_count(names->replay) - names->frames.count);
	while (names->frames.count < replay_frame_count(names->replay))
		VEC_PUSH(&names->frames, {});
}

static struct places name_frame(struct names *names, uint32_t frame)
{
	static const struct place nowhere = { .function = NO_INDEX };
	uint32_t binary = names_representative(names, names->replay->frames.items[frame].binary);
	if (binary == NO_INDEX)
		return (struct places){ &nowhere, 1 };
	struct source_frame sources[MAX_INLINE_DEPTH];
	struct answer answer = ask(&names->options, loaded(names, binary), question_of(names, frame), sources);
	return places_of(names, binary, &answer);
}

struct places names_places(struct names *names, uint32_t frame)
{
	if (UNLIKELY(frame >= names->frames.count))
		add_new_frames(names);
	if (UNLIKELY(!names->frames.items[frame].count))
		names->frames.items[frame] = name_frame(names, frame);
	return names->frames.items[frame];
}

/* The unnamed frames of one binary. */
struct naming_job {
	const struct names_options *options;
	uint32_t number;
	struct binary *binary;
	VEC(struct question) questions;
	VEC(struct answer) answers;
	struct arena arena;
};

static int compare_jobs(const void *left, const void *right)
{
	const struct naming_job *a = left;
	const struct naming_job *b = right;
	return a->questions.count != b->questions.count ? COMPARE(b->questions.count, a->questions.count) :
							  COMPARE(a->number, b->number);
}

static void run_naming_job(void *context, size_t index)
{
	struct naming_job *job = (struct naming_job *)context + index;
	binary_load(job->binary);
	KEYED_SORT(&job->questions);
	struct source_frame sources[MAX_INLINE_DEPTH];
	VEC_FOR_EACH (question, &job->questions) {
		struct answer answer = ask(job->options, job->binary, *question, sources);
		if (job->answers.count && answers_agree(&answer, &job->answers.items[job->answers.count - 1])) {
			job->answers.items[job->answers.count - 1].frame_count++;
		} else {
			answer.sources = arena_memdup(&job->arena, sources, answer.source_count * sizeof(*sources));
			VEC_PUSH(&job->answers, answer);
		}
	}
}

static void finish_naming_job(struct names *names, struct naming_job *job)
{
	uint32_t representative = names_representative(names, job->number);
	const struct question *question = job->questions.items;
	VEC_FOR_EACH (answer, &job->answers) {
		struct places places = places_of(names, representative, answer);
		for (uint32_t i = 0; i < answer->frame_count; i++)
			names->frames.items[question++->frame] = places;
	}
	VEC_RELEASE(&job->questions);
	VEC_RELEASE(&job->answers);
	arena_release(&job->arena);
}

void names_resolve(struct names *names, const uint32_t *frames, size_t count)
{
	add_new_frames(names);
	VEC(struct naming_job) jobs = {};
	CLEANUP(u64_map_release) struct u64_map job_of_binary = {};
	uint32_t recent_binary = NO_INDEX;
	uint64_t job = 0;
	bool loads = false;
	for (size_t i = 0; i < count; i++) {
		uint32_t frame = frames ? frames[i] : (uint32_t)i;
		uint32_t binary = names->replay->frames.items[frame].binary;
		if (binary == NO_INDEX)
			names_places(names, frame);
		if (binary == NO_INDEX || names->frames.items[frame].count)
			continue;
		if (binary != recent_binary) {
			uint32_t twin = twin_of(names, recent_binary = binary);
			job = *u64_map_ensure(&job_of_binary, twin, jobs.count);
			if (job == jobs.count) {
				VEC_PUSH(&jobs, { .options = &names->options,
						  .number = twin,
						  .binary = state_of(names, twin) });
				loads |= !state_of(names, twin)->loaded;
			}
		}
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a known binary has its job
		VEC_PUSH(&jobs.items[job].questions, question_of(names, frame));
	}
	VEC_SORT(&jobs, compare_jobs);
	pool_run_on(loads || count >= WORTH_THREADS ? pool_thread_count() : 1, jobs.count, run_naming_job, jobs.items);

	VEC_FOR_EACH (done, &jobs)
		finish_naming_job(names, done);
	VEC_RELEASE(&jobs);
}

void names_resolve_all(struct names *names)
{
	names_resolve(names, nullptr, replay_frame_count(names->replay));
}

uint32_t names_symbol(struct names *names, uint32_t frame)
{
	struct places places = names_places(names, frame);
	return places.items[places.count - 1].function;
}

const struct function *names_function(const struct names *names, uint32_t function)
{
	return &names->functions.items[function].function;
}

uint32_t names_function_count(const struct names *names)
{
	return (uint32_t)names->functions.count;
}

const char *names_function_name(struct names *names, uint32_t function)
{
	struct named_function *named = &names->functions.items[function];
	if (!named->readable) {
		names->scratch.size = 0;
		demangle(named->function.symbol.name, names->options.demangle, &names->scratch);
		named->readable = safe_text(names, arena_strdup(&names->arena, outbuf_text(&names->scratch)));
	}
	return named->readable;
}

static const struct named_binary *described_binary(struct names *names, uint32_t binary)
{
	static const struct named_binary unknown = { .path = UNKNOWN_BINARY, .name = UNKNOWN_BINARY };
	if (binary == NO_INDEX)
		return &unknown;
	struct named_binary *named = named_binary(names, binary);
	if (!named->path) {
		const struct identity *identity = catalog_identity(names->replay->catalog, binary);
		named->path = safe_text(names, identity->path);
		named->name = safe_text(names, identity->short_name);
	}
	return named;
}

const char *names_binary_path(struct names *names, uint32_t binary)
{
	return described_binary(names, binary)->path;
}

const char *names_binary_name(struct names *names, uint32_t binary)
{
	return described_binary(names, binary)->name;
}

const struct found *names_found(struct names *names, uint32_t binary)
{
	return &loaded(names, binary)->found;
}

struct symbols *names_symbols(struct names *names, uint32_t binary)
{
	return loaded(names, binary)->symbols;
}

bool names_are_loaded(const struct names *names, uint32_t binary)
{
	const struct binary *state = binaries_peek(&names->replay->binaries, binary);
	return state && state->loaded;
}

struct symbols *names_debug_symbols(struct names *names, uint32_t binary)
{
	return binary_with_debug_info(loaded(names, binary))->symbols;
}

const struct found *names_debug_found(struct names *names, uint32_t binary)
{
	return &binary_with_debug_info(loaded(names, binary))->found;
}

bool names_needed(const struct names *names, uint32_t binary)
{
	return binary < names->binaries.count && names->binaries.items[binary].representative != NO_INDEX;
}

const char *names_problem(struct names *names, uint32_t binary)
{
	const char *problem = names_needed(names, binary) ? loaded(names, binary)->problem : nullptr;
	return problem ? safe_text(names, problem) : nullptr;
}

bool names_unverified(struct names *names, uint32_t binary)
{
	return names_needed(names, binary) && loaded(names, binary)->symbols && loaded(names, binary)->found.unverified;
}
