#include "binaries.h"

struct binary *binaries_peek(const struct binaries *binaries, uint32_t number)
{
	return number < binaries->by_number.count ? binaries->by_number.items[number] : nullptr;
}

struct binary *binaries_get(struct binaries *binaries, uint32_t number)
{
	struct binary *binary = binaries_peek(binaries, number);
	if (binary)
		return binary;
	while (binaries->by_number.count <= number)
		VEC_PUSH(&binaries->by_number, nullptr);

	binary = binaries->by_number.items[number] = xmalloc(sizeof(*binary));
	*binary = (struct binary){ .finder = binaries->finder,
				   .goal = binaries->goal,
				   .lock = PTHREAD_MUTEX_INITIALIZER };
	binary->identity = *catalog_complete(binaries->catalog, number, &binary->origin);
	return binary;
}

static void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	binary_free(binary->with_debug_info);
	VEC_FOR_EACH (table, &binary->jit_tables)
		unwind_table_free(*table);
	VEC_RELEASE(&binary->jit_tables);
	u64_map_release(&binary->jit_table_of_version);
	symbols_free(binary->symbols);
	unwind_table_free(binary->unwind_table);
	if (binary->loaded)
		found_release(&binary->found);
	if (binary->unwind_tried)
		found_release(&binary->unwind_found);
	if (binary->unwind_debug_tried)
		found_release(&binary->unwind_debug_found);
	free(binary->problem);
	free(binary);
}

void binaries_release(struct binaries *binaries)
{
	VEC_FOR_EACH (binary, &binaries->by_number)
		binary_free(*binary);
	VEC_RELEASE(&binaries->by_number);
}

static int open_supplement(void *context, const struct build_id *id, const char *name)
{
	const struct binary *binary = context;
	const struct found *found = &binary->found;
	return finder_open_supplement(binary->finder, id, name,
				      found->debug.fd >= 0 ? found->debug.path : found->code.path);
}

static struct error *load_elf(struct binary *binary)
{
	const struct identity *identity = &binary->identity;
	bool is_kernel = identity->kind == BINARY_KERNEL;
	struct elf_sources sources = {
		.code_fd = binary->found.code.fd,
		.debug_fd = binary->found.debug.fd,
		.path = identity->path,
		.reference_symbol = is_kernel ? identity->reference_symbol : nullptr,
		.reference_address = identity->reference_address,
		.mapping_pgoff = identity->pgoff,
		.mapping_size = identity->size,
		.open_supplement = open_supplement,
		.context = binary,
	};
	return symbols_from_elf(&sources, &binary->symbols);
}

static struct error *load_kallsyms(struct binary *binary)
{
	const struct identity *identity = &binary->identity;
	const char *name = identity->short_name + (identity->short_name[0] == '[');
	CLEANUP(freep) char *module = identity->kind == BINARY_MODULE ? xstrndup(name, strcspn(name, "]")) : nullptr;
	struct kallsyms_source source = {
		.fd = binary->found.kallsyms.fd,
		.path = binary->found.kallsyms.path,
		.module = module,
		.reference_symbol = identity->reference_symbol,
		.reference_address = identity->reference_address,
		.module_start = binary->found.module_start,
	};
	return symbols_from_kallsyms(&source, &binary->symbols);
}

static struct error *load_symbols(struct binary *binary)
{
	const struct found *found = &binary->found;
	if (found->kallsyms.fd >= 0)
		return load_kallsyms(binary);
	if (found->code.fd < 0 && found->debug.fd < 0) {
		CLEANUP(outbuf_release) struct outbuf why = {};
		found_explain(found, &binary->identity, &why);
		return error_new(ERROR_NOT_FOUND, "%s", outbuf_text(&why));
	}
	if (binary->identity.kind == BINARY_JIT)
		return symbols_from_jit(found->code.fd, found->debug.fd, binary->identity.path, &binary->symbols);
	return load_elf(binary);
}

static void load(struct binary *binary, const uint64_t *offset, enum source_detail detail)
{
	if (binary->loaded)
		return;
	pthread_mutex_lock(&binary->lock);
	if (!binary->loaded) {
		enum binary_kind kind = binary->identity.kind;
		finder_find(binary->finder, &binary->identity, &binary->origin, binary->goal, &binary->found);
		CLEANUP(error_freep)
		struct error *err = kind == BINARY_KSYMBOL || kind == BINARY_OTHER ? nullptr : load_symbols(binary);
		if (err)
			binary->problem = TAKE(err->message);
		struct source_frame frame;
		if (offset && binary->symbols && binary->goal == FIND_DEBUG_INFO)
			symbols_source_frames(binary->symbols, *offset, 0, detail, &frame, 1);
		binary->loaded = true;
	}
	pthread_mutex_unlock(&binary->lock);
}

void binary_load(struct binary *binary)
{
	load(binary, nullptr, SOURCE_INLINES);
}

void binary_load_ahead(struct binary *binary, uint64_t offset, enum source_detail detail)
{
	load(binary, &offset, detail);
}

struct binary *binary_with_debug_info(struct binary *binary)
{
	if (binary->goal != FIND_DEBUG_INFO) {
		if (!binary->with_debug_info) {
			struct binary richer = { .identity = binary->identity,
						 .origin = binary->origin,
						 .finder = binary->finder,
						 .goal = FIND_DEBUG_INFO,
						 .lock = PTHREAD_MUTEX_INITIALIZER };
			binary->with_debug_info = xmemdup(&richer, sizeof(richer));
		}
		binary = binary->with_debug_info;
	}
	binary_load(binary);
	return binary;
}

struct unwind_table *binary_jit_unwind_table(struct binary *binary, uint16_t machine, uint32_t version)
{
	struct jit_code code;
	if (!symbols_jit_code(binary->symbols, version, &code) || !code.eh_frame_size)
		return nullptr;
	uint64_t index = *u64_map_ensure(&binary->jit_table_of_version, version, binary->jit_tables.count);
	if (index == binary->jit_tables.count)
		VEC_PUSH(&binary->jit_tables,
			 unwind_table_new_jit(machine, code.eh_frame, code.eh_frame_size, code.eh_frame_address));
	return binary->jit_tables.items[index];
}

static int find_unwind_debug_file(void *context)
{
	struct binary *binary = context;
	struct found *found = &binary->unwind_debug_found;
	finder_find(binary->finder, &binary->identity, &binary->origin, FIND_DEBUG_INFO, found);
	binary->unwind_debug_tried = true;
	return found->debug.fd >= 0 ? found->debug.fd : found->code.fd;
}

struct unwind_table *binaries_unwind_table(struct binaries *binaries, uint32_t number)
{
	struct binary *binary = binaries_get(binaries, number);
	if (binary->unwind_tried || (binary->identity.kind != BINARY_FILE && binary->identity.kind != BINARY_VDSO))
		return binary->unwind_table;
	binary->unwind_tried = true;

	struct found *found = &binary->unwind_found;
	finder_find(binary->finder, &binary->identity, &binary->origin, FIND_CODE, found);

	if (found->code.fd >= 0)
		binary->unwind_table = unwind_table_new(found->code.fd, find_unwind_debug_file, binary);
	return binary->unwind_table;
}
