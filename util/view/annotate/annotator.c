#include "instruction.h"
#include "interleave.h"
#include "lookup.h"

#include "base/pool.h"

struct annotated_binary {
	const struct found *found;
	struct symbols *symbols;
	struct code_file *file; /* Null unless it is an ELF file */
	struct sources sources;
};

struct annotator {
	const struct profile *profile;
	struct annotator_options options;
	VEC(struct annotated_binary *) binaries; /* by number; null until needed */
	/* A list through the profile's entries for each function, so that no function costs a pass over all of them. */
	struct u64_map first_entry;
	uint32_t *next_entry;
};

struct error *annotator_options_configure(struct annotator_options *options, const struct config *config)
{
	config_get_string(config, "annotate.objdump", &options->objdump);
	config_get_string(config, "annotate.disassembler_style", &options->disassembler_style);
	return config_get_bool(config, "annotate.hide_src_code", &options->no_source);
}

struct annotator *annotator_new(const struct profile *profile, const struct annotator_options *options)
{
	struct annotator *annotator = xmalloc(sizeof(*annotator));
	*annotator = (struct annotator){
		.profile = profile,
		.options = *options,
		.next_entry = xcalloc(profile->entries.count, sizeof(*annotator->next_entry)),
	};
	for (uint32_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry *entry = &profile->entries.items[i];
		if (entry->filtered)
			continue;
		uint64_t *first =
			u64_map_ensure(&annotator->first_entry, names_symbol(profile->names, entry->leaf), NO_INDEX);
		annotator->next_entry[i] = (uint32_t)*first;
		*first = i;
	}
	return annotator;
}

void annotator_free(struct annotator *annotator)
{
	if (!annotator)
		return;
	VEC_FOR_EACH (binary, &annotator->binaries) {
		if (!*binary)
			continue;
		code_file_free((*binary)->file);
		sources_release(&(*binary)->sources);
		free(*binary);
	}
	VEC_RELEASE(&annotator->binaries);
	u64_map_release(&annotator->first_entry);
	free(annotator->next_entry);
	free(annotator);
}

static struct annotated_binary *open_binary(struct annotator *annotator, uint32_t number)
{
	while (annotator->binaries.count <= number)
		VEC_PUSH(&annotator->binaries, nullptr);
	struct annotated_binary **slot = &annotator->binaries.items[number];
	if (!*slot) {
		const struct profile *profile = annotator->profile;
		const struct found *found = names_found(profile->names, number);
		struct symbols *symbols = names_symbols(profile->names, number);
		/* A kallsyms is enough for names, so no server has yet been asked for the code. */
		if (found->kallsyms.fd >= 0) {
			found = names_debug_found(profile->names, number);
			symbols = names_debug_symbols(profile->names, number);
		}
		*slot = xmemdup(&(struct annotated_binary){ .found = found, .symbols = symbols }, sizeof(**slot));
		(*slot)->file = symbols ? code_file_new(found, symbols) : nullptr;
		(*slot)->sources = (struct sources){
			.options = &annotator->options,
			.finder = replay_finder(profile->replay),
			.build = build_of(profile->replay, number, found),
		};
	}
	return *slot;
}

static uint32_t first_entry_of(const struct annotator *annotator, uint32_t function)
{
	const uint64_t *first = u64_map_find(&annotator->first_entry, function);
	return first ? (uint32_t)*first : NO_INDEX;
}

static struct error *explain_missing_code(const struct identity *identity, const struct found *found)
{
	CLEANUP(freep) char *with_id = lookup_describe_id(identity, found);
	CLEANUP(freep) char *tried = lookup_describe_attempts(found);
	const char *at_hand = found->kallsyms.fd >= 0 ? "kallsyms" : "a debug file";
	switch (identity->kind) {
	case BINARY_KERNEL:
		return error_new(ERROR_NOT_FOUND,
				 "only %s is at hand, which has no code: a vmlinux%s is needed (give it with -k, "
				 "install the kernel's debug package, or set DEBUGINFOD_URLS)%s",
				 at_hand, with_id, tried);
	case BINARY_MODULE:
		return error_new(ERROR_NOT_FOUND,
				 "only %s is at hand, which has no code: the module's file%s is needed (add it with "
				 "'idperf buildid-cache -a FILE', or set DEBUGINFOD_URLS)%s",
				 at_hand, with_id, tried);
	case BINARY_JIT:
		return error_new(ERROR_NOT_FOUND, "a perf map has no code: have the runtime write a jitdump (node "
						  "--perf-prof, java -agentpath:libperf-jvmti.so)");
	case BINARY_KSYMBOL:
		return error_new(ERROR_NOT_FOUND, "the kernel made this code at run time, and no file holds it");
	default:
		return error_new(ERROR_NOT_FOUND,
				 "only a debug file is at hand, which has no code: the binary%s was not found%s",
				 with_id, tried);
	}
}

static bool read_jit_code(struct symbols *symbols, uint32_t version, uint16_t machine, struct function_code *ret)
{
	struct jit_code jit;
	if (!symbols || !symbols_jit_code(symbols, version, &jit) || !jit.bytes)
		return false;
	bool is_32_bit = machine == EM_386 || machine == EM_ARM;
	*ret = (struct function_code){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, is_32_bit ? ELFCLASS32 : ELFCLASS64,
					 ELFDATA2LSB, EV_CURRENT },
			    .e_machine = machine },
		.bytes = jit.bytes,
		.address = jit.address,
		.size = jit.size,
		.section_name = ".text",
	};
	return true;
}

static bool read_file_code(const struct annotated_binary *binary, uint64_t offset, struct function_code *ret)
{
	/* Where the name came from kallsyms, the file knows the function's section and true size. */
	struct symbol own;
	return symbols_find(binary->symbols, offset, 0, &own) && own.offset == offset &&
	       code_file_read(binary->file, &own, ret);
}

static void add_instructions(struct annotation *annotation, const struct listing *listing,
			     const struct instruction_context *context)
{
	const struct function_code *code = context->code;
	for (size_t i = 0; i < listing->instructions.count; i++) {
		const struct listed_instruction *listed = &listing->instructions.items[i];
		uint64_t end = i + 1 < listing->instructions.count ? listed[1].address : code->address + code->size;
		struct annotation_line line = {
			.address = listed->address,
			.bytes = code->bytes + (listed->address - code->address),
			.size = (uint32_t)(end - listed->address),
		};
		line.target = instruction_describe(context, listed->text, &line);
		VEC_PUSH(&annotation->lines, line);
	}
}

/* The line of the instruction that holds each byte of the function. The caller frees it. */
static uint32_t *map_bytes(const struct annotation *annotation, uint64_t size)
{
	uint32_t *line_at = xreallocarray(nullptr, size, sizeof(*line_at));
	uint64_t position = 0;
	for (uint32_t i = 0; i < annotation->lines.count; i++) {
		const struct annotation_line *line = &annotation->lines.items[i];
		while (line->kind != LINE_SOURCE && position < line->address - annotation->address + line->size)
			line_at[position++] = i;
	}
	return line_at;
}

/* Until now a target has been a distance in bytes. */
static void link_jumps(struct annotation *annotation, const uint32_t *line_at)
{
	VEC_FOR_EACH (line, &annotation->lines) {
		if (line->target != NO_INDEX) {
			line->target = line_at[line->target];
			annotation->lines.items[line->target].is_target = true;
		}
	}
}

static struct profile_total *new_counts(struct annotation *annotation, const struct profile *profile)
{
	size_t size = profile->totals.count * sizeof(struct profile_total);
	return memset(arena_alloc(&annotation->arena, size), 0, size);
}

static void add_samples(const struct annotator *annotator, uint32_t function, uint32_t version, const uint32_t *line_at,
			uint64_t size, struct annotation *annotation)
{
	const struct profile *profile = annotator->profile;
	uint64_t start = names_function(profile->names, function)->symbol.offset;
	annotation->totals = new_counts(annotation, profile);
	for (uint32_t i = first_entry_of(annotator, function); i != NO_INDEX; i = annotator->next_entry[i]) {
		const struct profile_entry *entry = &profile->entries.items[i];
		annotation->totals[entry->event].samples += entry->samples;
		annotation->totals[entry->event].period += entry->period;
		const struct frame *frame = replay_frame(profile->replay, entry->leaf);
		uint64_t position = frame->offset - start;
		if (position >= size || frame->version != version)
			continue;
		struct annotation_line *line = &annotation->lines.items[line_at[position]];
		if (!line->counts)
			line->counts = new_counts(annotation, profile);
		line->counts[entry->event].samples += entry->samples;
		line->counts[entry->event].period += entry->period;
	}
}

/* Running objdump and reading debug info take about as long as each other, so they are done side by side. */
struct preparation {
	const struct annotator *annotator;
	const struct function *function;
	uint32_t version;
	struct function_code code;
	struct listing listing;
	struct error *listing_error;
	struct symbols *symbols_with_lines; /* Null when no lines are wanted or to be had */
};

enum { PREPARE_LISTING, PREPARE_LINES, PREPARATION_STEPS };

static void prepare(void *context, size_t step)
{
	struct preparation *work = context;
	const struct annotator_options *options = &work->annotator->options;
	if (step == PREPARE_LISTING) {
		work->listing_error = listing_make(&work->listing, &work->code, options);
	} else if (!options->no_lines) {
		struct names *names = work->annotator->profile->names;
		names_finish_prefetching(names);
		struct symbols *symbols = names_symbols(names, work->function->binary);
		struct source_frame frame;
		if (!work->version &&
		    !symbols_source_frames(symbols, work->function->symbol.offset, 0, SOURCE_LINES, &frame, 1))
			symbols = names_debug_symbols(names, work->function->binary);
		work->symbols_with_lines = symbols;
	}
}

static void preparation_release(struct preparation *work)
{
	listing_release(&work->listing);
}

struct error *annotator_annotate(struct annotator *annotator, uint32_t function, struct annotation **ret)
{
	const struct profile *profile = annotator->profile;
	struct names *names = profile->names;
	const struct function named = *names_function(names, function);
	struct catalog *catalog = replay_catalog(profile->replay);
	struct annotated_binary *binary = open_binary(annotator, named.binary);
	struct code_file *file = binary->file;
	uint32_t entry = first_entry_of(annotator, function);
	uint32_t version =
		entry == NO_INDEX ? 0 : replay_frame(profile->replay, profile->entries.items[entry].leaf)->version;

	CLEANUP(preparation_release)
	struct preparation work = { .annotator = annotator, .function = &named, .version = version };
	struct function_code *code = &work.code;
	if (file ? !read_file_code(binary, named.symbol.offset, code) :
		   !read_jit_code(binary->symbols, version, catalog_machine(catalog), code))
		return explain_missing_code(catalog_identity(catalog, named.binary), binary->found);
	pool_run(PREPARATION_STEPS, prepare, &work);
	TRY(work.listing_error);

	CLEANUP(annotation_freep) struct annotation *annotation = xmalloc(sizeof(*annotation));
	*annotation = (struct annotation){
		.name = names_function_name(names, function),
		.binary_name = names_binary_name(names, named.binary),
		.binary_path = names_binary_path(names, named.binary),
		.address = code->address,
	};
	annotation->section = arena_strdup_safe(&annotation->arena, code->section_name);
	add_instructions(annotation, &work.listing,
			 &(struct instruction_context){ file, code, annotation->name, annotator->options.demangle,
							&annotation->arena });
	if (names_unverified(names, named.binary))
		VEC_PUSH(&annotation->notes,
			 xasprintf("'%s' is unverified: the recording cannot prove that this is the code that ran",
				   annotation->binary_path));
	if (work.symbols_with_lines)
		interleave_source(annotation, &binary->sources, work.symbols_with_lines, named.symbol.offset, version);
	if (!annotator->options.no_lines && !annotation->file)
		VEC_PUSH(&annotation->notes,
			 xasprintf("no source lines for code in '%s': no debug info was found for it",
				   annotation->binary_path));
	CLEANUP(freep) uint32_t *line_at = map_bytes(annotation, code->size);
	link_jumps(annotation, line_at);
	add_samples(annotator, function, version, line_at, code->size, annotation);
	*ret = TAKE(annotation);
	return nullptr;
}

void annotation_free(struct annotation *annotation)
{
	if (!annotation)
		return;
	VEC_RELEASE(&annotation->lines);
	string_list_release(&annotation->notes);
	arena_release(&annotation->arena);
	free(annotation);
}
