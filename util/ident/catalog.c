#include "ident/catalog.h"

#include "lifetimes.h"
#include "testimony.h"

#include <elf.h>
#include <sys/mman.h>

/* With its name, what makes a mapping's binary distinct. It has no padding, so that it can be hashed whole. */
struct binary_key {
	uint8_t identity[MMAP2_IDENTITY_SIZE];
	uint32_t bound_number; /* from a NOTE_BINDING, or 0 */
	uint16_t misc; /* the bits that matter */
	uint8_t type;
	bool low_vdso; /* below 4 GB, where a 32-bit task has another image */
};

struct binary {
	struct identity identity;
	struct binary_key key;
	const char *name; /* as in its records */
	size_t name_length;
	struct build_id mapped_id;
	struct file_claim claim;
	uint64_t mapping_count;
	uint64_t revision; /* of the catalog, when `identity` was last brought up to date */
	bool is_jitdump;
};

/* The latest process under a pid. */
struct process {
	uint64_t start;
	uint32_t jit; /* its binary, or NO_INDEX */
	const char *jitdump_path;
};

struct catalog {
	struct reader *reader;
	const struct recording *recording;
	struct testimony testimony;
	uint64_t revision; /* grows with what is known of binaries that exist already */
	struct arena arena;
	VEC(struct binary *) binaries;
	struct index_table table;
	struct u64_map process_by_pid;
	VEC(struct process) processes;
	uint16_t machine; /* EM_NONE if only a later record can tell */
	uint32_t kernel; /* the host's, or NO_INDEX */
	struct time_span seen; /* of the records fed */
	struct time_span span; /* of all records, with `span_known` */
	struct lifetimes lifetimes; /* of all processes, with `lifetimes_known` */
	bool span_known, lifetimes_known, all_notes_read, finished;
	struct origin origin;
	struct origin_evidence origin_basis; /* what `origin` was deduced from */
	bool origin_known;
};

static uint16_t find_machine(const struct catalog *catalog)
{
	static const struct {
		const char *prefix;
		uint16_t machine;
	} machines[] = {
		{ "x86_64", EM_X86_64 }, { "i386", EM_386 },	    { "i486", EM_386 },	     { "i586", EM_386 },
		{ "i686", EM_386 },	 { "aarch64", EM_AARCH64 }, { "arm64", EM_AARCH64 }, { "arm", EM_ARM },
		{ "ppc64", EM_PPC64 },	 { "ppc", EM_PPC },	    { "s390", EM_S390 },     { "riscv", EM_RISCV },
	};
	const struct features *features = &catalog->recording->features;
	const char *arch = features_string(features, FEATURE_ARCH) ?: catalog->testimony.origin.arch;
	for (size_t i = 0; arch && i < ARRAY_SIZE(machines); i++)
		if (starts_with(arch, machines[i].prefix))
			return machines[i].machine;
	const struct feature_body *body = &features->bodies[FEATURE_E_MACHINE];
	return body->size >= sizeof(uint32_t) ? (uint16_t)load_u32(body->bytes) : EM_NONE;
}

static void take_record(void *context, const struct record *record)
{
	struct catalog *catalog = context;
	catalog->revision += testimony_add(&catalog->testimony, record);
}

struct catalog *catalog_new(struct reader *reader)
{
	struct catalog *catalog = xcalloc(1, sizeof(*catalog));
	catalog->reader = reader;
	catalog->recording = reader_recording(reader);
	catalog->revision = 1;
	catalog->kernel = NO_INDEX;
	catalog->machine = find_machine(catalog);
	const struct feature_body *ids = &catalog->recording->features.bodies[FEATURE_BUILD_ID];
	testimony_add_late_ids(&catalog->testimony, ids->bytes, ids->size);

	/* The samples' span is close enough, and spares a survey. */
	catalog->span_known =
		features_sample_span(&catalog->recording->features, &catalog->span.first, &catalog->span.last);

	/* A file begins with its statistics, which a header shows before any record has been fed. */
	reader_survey_start(reader, take_record, catalog, 1);
	return catalog;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	testimony_release(&catalog->testimony);
	lifetimes_release(&catalog->lifetimes);
	arena_release(&catalog->arena);
	VEC_RELEASE(&catalog->binaries);
	index_table_release(&catalog->table);
	u64_map_release(&catalog->process_by_pid);
	VEC_RELEASE(&catalog->processes);
	free(catalog);
}

void catalog_add_record(struct catalog *catalog, const struct record *record)
{
	if (!catalog->all_notes_read)
		take_record(catalog, record);
}

static void see_time(struct catalog *catalog, uint64_t time)
{
	if (time && time != UINT64_MAX) {
		catalog->seen.first = MIN(catalog->seen.first ?: time, time);
		catalog->seen.last = MAX(catalog->seen.last, time);
	}
}

static struct process *process_of(struct catalog *catalog, int32_t pid)
{
	uint64_t index = *u64_map_ensure(&catalog->process_by_pid, (uint32_t)pid, catalog->processes.count);
	if (index == catalog->processes.count)
		VEC_PUSH(&catalog->processes, (struct process){ .jit = NO_INDEX });
	return &catalog->processes.items[index];
}

void catalog_start_process(struct catalog *catalog, int32_t pid, uint64_t time)
{
	struct process *process = process_of(catalog, pid);
	if (process->jit != NO_INDEX) {
		catalog->binaries.items[process->jit]->identity.process_end = time;
		catalog->binaries.items[process->jit]->revision = 0;
	}
	*process = (struct process){ .start = time, .jit = NO_INDEX };
	see_time(catalog, time);
}

void catalog_end_process(struct catalog *catalog, int32_t pid, uint64_t time)
{
	const struct process *process = process_of(catalog, pid);
	if (process->jit != NO_INDEX)
		catalog->binaries.items[process->jit]->identity.exit_time = time;
}

static struct binary *add_binary(struct catalog *catalog, enum binary_kind kind, const char *name)
{
	struct binary *binary = arena_alloc(&catalog->arena, sizeof(*binary));
	*binary = (struct binary){ .name = arena_strdup(&catalog->arena, name), .name_length = strlen(name) };
	binary->identity = (struct identity){ .kind = kind, .path = binary->name, .short_name = binary->name };
	VEC_PUSH(&catalog->binaries, binary);
	return binary;
}

/* The binary with this key and name. A new one has no mappings yet, and is of kind BINARY_OTHER. */
static uint32_t intern(struct catalog *catalog, const struct binary_key *key, const char *name)
{
	size_t length = strlen(name);
	uint64_t hash = hash_pair(hash_bytes(key, sizeof(*key)), hash_bytes(name, length));
	INDEX_TABLE_FOR_EACH (index, &catalog->table, hash) {
		const struct binary *binary = catalog->binaries.items[index];
		if (binary->name_length == length && memcmp(&binary->key, key, sizeof(*key)) == 0 &&
		    memcmp(binary->name, name, length) == 0)
			return index;
	}
	index_table_add(&catalog->table, hash, catalog_count(catalog));
	add_binary(catalog, BINARY_OTHER, name)->key = *key;
	return catalog_count(catalog) - 1;
}

uint32_t catalog_jit(struct catalog *catalog, int32_t pid)
{
	struct process *process = process_of(catalog, pid);
	if (process->jit == NO_INDEX) {
		process->jit = catalog_count(catalog);
		CLEANUP(freep) char *path = xasprintf("/tmp/perf-%d.map", pid);
		struct identity *identity = &add_binary(catalog, BINARY_JIT, path)->identity;
		identity->short_name = arena_printf(&catalog->arena, "[JIT] tid %d", pid);
		identity->pid = pid;
		identity->process_start = process->start;
		identity->jitdump_path = process->jitdump_path;
	}
	return process->jit;
}

/* The record is called "[kernel.kallsyms]_text", and its pgoff is where that symbol was. */
static void describe_kernel(struct catalog *catalog, struct identity *identity, uint64_t pgoff)
{
	const char *bracket = strchr(identity->path, ']');
	identity->reference_symbol = bracket && bracket[1] ? bracket + 1 : "_text";
	identity->reference_address = pgoff;
	/* `perf inject -B` drops both, but leaves the mapping starting at that symbol. */
	if (!pgoff && bracket && !bracket[1])
		identity->reference_address = identity->start;
	identity->path = identity->short_name = identity->guest ? "[guest.kernel.kallsyms]" : "[kernel.kallsyms]";
	if (!identity->guest && catalog->kernel == NO_INDEX)
		catalog->kernel = catalog_count(catalog) - 1;
}

static void describe(struct catalog *catalog, struct binary *binary, enum binary_kind kind, const struct record *record)
{
	struct identity *identity = &binary->identity;
	struct mmap_record mapping = record_mmap(record);
	identity->kind = kind;
	identity->guest = record_cpumode(record) >= PERF_RECORD_MISC_GUEST_KERNEL;
	identity->pid = mapping.pid;
	identity->start = mapping.start;
	identity->size = mapping.size;
	identity->pgoff = mapping.pgoff;
	identity->mapped_time = record->time;
	if (kind == BINARY_JIT)
		return;
	if (!mapping_build_id(record, &binary->mapped_id))
		mapping_inode(record, &identity->inode);
	if (kind == BINARY_KERNEL) {
		describe_kernel(catalog, identity, mapping.pgoff);
	} else if (kind == BINARY_MODULE) {
		CLEANUP(freep) char *name = module_short_name(identity->path);
		identity->short_name = arena_strdup(&catalog->arena, name);
	} else if (kind == BINARY_FILE) {
		identity->short_name = path_base(identity->path);
		binary->is_jitdump = starts_with(identity->short_name, "jit-") && ends_with(identity->path, ".dump");
	}
}

static uint32_t intern_mapping(struct catalog *catalog, const struct record *record, enum binary_kind kind,
			       const struct mmap_record *mapping)
{
	struct binary_key key = { .type = (uint8_t)record->type,
				  .misc = record->misc &
					  (PERF_RECORD_MISC_CPUMODE_MASK | PERF_RECORD_MISC_MMAP_BUILD_ID),
				  .low_vdso = kind == BINARY_VDSO && mapping->start <= UINT32_MAX };
	if (record->type == RECORD_MMAP2 && kind != BINARY_OTHER)
		memcpy(key.identity, record->bytes + MMAP2_IDENTITY_OFFSET, sizeof(key.identity));
	struct file_claim binding = {};
	if (UNLIKELY(catalog->testimony.has_bindings))
		binding = testimony_binding(&catalog->testimony, record);
	key.bound_number = binding.number;
	uint32_t index = intern(catalog, &key, mapping->name);
	if (binding.number)
		catalog->binaries.items[index]->claim = binding;
	return index;
}

uint32_t catalog_add_mapping(struct catalog *catalog, const struct record *record)
{
	struct mmap_record mapping = record_mmap(record);
	enum binary_kind kind = mapping_kind(record);
	uint32_t index = kind == BINARY_JIT ? catalog_jit(catalog, mapping.pid) :
					      intern_mapping(catalog, record, kind, &mapping);
	struct binary *binary = catalog->binaries.items[index];
	struct identity *identity = &binary->identity;
	if (UNLIKELY(!binary->mapping_count++))
		describe(catalog, binary, kind, record);
	/* Records fed in file order are not quite in order of time. */
	identity->mapped_time = MIN(identity->mapped_time, record->time);
	see_time(catalog, record->time);
	if (UNLIKELY(!identity->executable && (mapping.prot & PROT_EXEC))) {
		identity->executable = true;
		identity->start = mapping.start;
		identity->size = mapping.size;
		identity->pgoff = mapping.pgoff;
	}
	if (UNLIKELY(binary->is_jitdump)) {
		struct process *process = process_of(catalog, mapping.pid);
		process->jitdump_path = identity->path;
		/* A forked child's names may have been looked up already, without the dump. */
		if (process->jit != NO_INDEX && !catalog->binaries.items[process->jit]->mapping_count)
			process->jit = NO_INDEX;
		if (process->jit != NO_INDEX)
			catalog->binaries.items[process->jit]->identity.jitdump_path = identity->path;
	}
	return index;
}

uint32_t catalog_add_ksymbol(struct catalog *catalog, const struct record *record)
{
	struct ksymbol_record symbol = record_ksymbol(record);
	struct binary_key key = { .type = RECORD_KSYMBOL };
	store_u32(key.identity, symbol.size);
	uint32_t index = intern(catalog, &key, symbol.name);
	struct binary *binary = catalog->binaries.items[index];
	if (!binary->mapping_count++)
		binary->identity = (struct identity){ .kind = BINARY_KSYMBOL,
						      .path = binary->name,
						      .short_name = binary->name,
						      .executable = true,
						      .pid = -1,
						      .start = symbol.address,
						      .size = symbol.size,
						      .mapped_time = record->time };
	return index;
}

bool catalog_is_moved_text(const struct catalog *catalog, const struct record *record)
{
	return testimony_is_moved_text(&catalog->testimony, record);
}

bool catalog_in_gap(const struct catalog *catalog, uint64_t time)
{
	return testimony_in_gap(&catalog->testimony, time);
}

void catalog_finish(struct catalog *catalog, struct time_span span)
{
	if (!catalog->span_known) {
		see_time(catalog, span.first);
		see_time(catalog, span.last);
		catalog->span = catalog->seen;
	}
	catalog->span_known = catalog->all_notes_read = catalog->finished = true;
	catalog->revision++;
}

uint32_t catalog_count(const struct catalog *catalog)
{
	return (uint32_t)catalog->binaries.count;
}

static void refresh_jit(const struct catalog *catalog, struct identity *identity)
{
	/* Notes for later processes with this pid may have been read ahead. */
	struct time_span life = { identity->process_start, catalog->finished ? UINT64_MAX : catalog->seen.last };
	if (identity->process_end)
		life.last = identity->process_end - 1;
	for (enum jit_format format = JIT_MAP; format <= JIT_DUMP; format++) {
		const struct jit_account *account = testimony_jit(&catalog->testimony, identity->pid, format, life);
		identity->jit[format] = account ? account->capture : (struct jit_capture){};
		if (account)
			identity->inner_pid = account->inner_pid;
	}
}

static const struct build_id *find_late_id(const struct catalog *catalog, const struct binary *binary)
{
	const struct identity *identity = &binary->identity;
	const char *name = identity->kind == BINARY_MODULE ? identity->short_name : identity->path;
	uint16_t machine = binary->key.low_vdso ? catalog_machine(catalog) : EM_NONE;
	if (machine == EM_X86_64 || machine == EM_AARCH64)
		name = "[vdso32]";
	/* Where the recorder told files apart, an id by path may be that of another. */
	if (identity->kind == BINARY_FILE && binary->claim.number)
		return nullptr;
	return testimony_late_id(&catalog->testimony, name, identity->guest);
}

static void refresh_file(const struct catalog *catalog, struct binary *binary)
{
	struct identity *identity = &binary->identity;
	if (!binary->claim.number)
		binary->claim = testimony_file_claim(&catalog->testimony, binary->key.identity, binary->name);
	identity->id = binary->mapped_id;
	const struct file_account *account = testimony_file(&catalog->testimony, binary->claim.number);
	if (account) {
		const struct build_id *read_id = &account->fingerprint.id;
		bool was_read = account->fate == FILE_FINGERPRINTED || account->fate == FILE_UNTOUCHED;
		identity->fate = account->fate;
		identity->error_number = account->error_number;
		identity->fingerprint = account->fingerprint;
		if (was_read && binary->mapped_id.size && !build_id_matches(&binary->mapped_id, read_id))
			identity->fate = FILE_CHANGED; /* the kernel saw what was mapped */
		else if (was_read)
			identity->id = *read_id;
	}
	identity->id_source = identity->id.size ? ID_MAPPED : ID_NONE;
	const struct build_id *late = identity->id.size ? nullptr : find_late_id(catalog, binary);
	if (late) {
		identity->id = *late;
		identity->id_source = ID_LATE;
	}
}

const struct identity *catalog_identity(const struct catalog *catalog, uint32_t binary)
{
	struct binary *entry = catalog->binaries.items[binary];
	if (UNLIKELY(entry->revision != catalog->revision)) {
		entry->revision = catalog->revision;
		if (entry->identity.kind == BINARY_JIT)
			refresh_jit(catalog, &entry->identity);
		else if (entry->identity.kind != BINARY_KSYMBOL && entry->identity.kind != BINARY_OTHER)
			refresh_file(catalog, entry);
	}
	return &entry->identity;
}

/* What records yet unread may still tell about a binary. */
struct wants {
	bool notes, span;
};

static struct wants still_wanted(const struct catalog *catalog, const struct identity *identity)
{
	if (identity->kind == BINARY_KSYMBOL || identity->kind == BINARY_OTHER)
		return (struct wants){};
	/* perf records no id for the vdso, which is then known by its kernel; `perf inject` gives one before any hit.
	 */
	if (identity->kind == BINARY_VDSO && !catalog->testimony.origin.by_idperf)
		return (struct wants){};
	struct wants wants = { identity->id_source == ID_NONE, identity->id_source != ID_MAPPED };
	if (catalog->testimony.origin.by_idperf) {
		if (identity->kind == BINARY_FILE)
			wants.notes = identity->fate != FILE_FINGERPRINTED;
		wants.span = !catalog->testimony.origin.wall_ns;
	}
	return (struct wants){ wants.notes && !catalog->all_notes_read, wants.span && !catalog->span_known };
}

bool catalog_is_complete(const struct catalog *catalog, uint32_t binary)
{
	const struct identity *identity = catalog_identity(catalog, binary);
	struct wants wants = still_wanted(catalog, identity);
	return !wants.notes && !wants.span && (identity->kind != BINARY_JIT || catalog->finished);
}

static void take_record_and_lifetime(void *context, const struct record *record)
{
	struct catalog *catalog = context;
	take_record(catalog, record);
	lifetimes_add(&catalog->lifetimes, record);
}

/* A JIT map that was written after its process had ended is another's, so the end must be known ahead. */
static void foresee_end(struct catalog *catalog, struct identity *identity)
{
	if (!catalog->lifetimes_known) {
		struct time_span span;
		reader_survey(catalog->reader, take_record_and_lifetime, catalog, &span);
		lifetimes_finish(&catalog->lifetimes);
		if (!catalog->span_known)
			catalog->span = span;
		catalog->span_known = catalog->lifetimes_known = catalog->all_notes_read = true;
	}
	struct life_end end = lifetimes_end_of(&catalog->lifetimes, identity->pid, identity->process_start);
	identity->exit_time = end.exit_time;
	identity->process_end = end.next_start;
}

static void survey_if_needed(struct catalog *catalog, const struct identity *identity)
{
	struct wants wants = still_wanted(catalog, identity);
	if (catalog->recording->seekable && (wants.notes || wants.span)) {
		reader_survey(catalog->reader, take_record, catalog, wants.span ? &catalog->span : nullptr);
		catalog->span_known |= wants.span;
		catalog->all_notes_read = true;
	}
}

static void update_origin(struct catalog *catalog)
{
	struct origin_evidence evidence = catalog->testimony.origin;
	evidence.span = catalog->span_known ? catalog->span : catalog->seen;
	if (catalog->kernel != NO_INDEX) {
		const struct identity *kernel = catalog_identity(catalog, catalog->kernel);
		evidence.kernel_id = kernel->id;
		evidence.kernel_symbol = kernel->reference_symbol;
		evidence.kernel_address = kernel->reference_address;
	}
	const struct origin_evidence *basis = &catalog->origin_basis;
	if (catalog->origin_known && basis->span.first == evidence.span.first &&
	    basis->span.last == evidence.span.last && basis->wall_ns == evidence.wall_ns &&
	    basis->by_idperf == evidence.by_idperf && basis->kernel_symbol == evidence.kernel_symbol &&
	    build_id_equal(&basis->kernel_id, &evidence.kernel_id))
		return;
	origin_deduce(catalog->recording, &evidence, &catalog->origin);
	catalog->origin_basis = evidence;
	catalog->origin_known = true;
}

const struct identity *catalog_complete(struct catalog *catalog, uint32_t binary, struct origin *origin_ret)
{
	struct identity *identity = &catalog->binaries.items[binary]->identity;
	bool is_open = identity->kind == BINARY_JIT && !identity->process_end && !catalog->finished;
	identity->end_may_follow = is_open && !catalog->recording->seekable;
	if (is_open && catalog->recording->seekable)
		foresee_end(catalog, identity);
	survey_if_needed(catalog, catalog_identity(catalog, binary));
	update_origin(catalog);
	*origin_ret = catalog->origin;
	catalog->binaries.items[binary]->revision = 0;
	return catalog_identity(catalog, binary);
}

static bool should_have_id(const struct binary *binary)
{
	const struct identity *identity = &binary->identity;
	if (identity->kind != BINARY_FILE || binary->key.type != RECORD_MMAP2)
		return false;
	if (binary->mapped_id.size)
		return true;
	if (identity->fate == FILE_FINGERPRINTED || identity->fate == FILE_UNTOUCHED)
		return identity->id.size && identity->id.size <= BUILD_ID_PERF_SIZE;
	/* Nor is what the recorder saw only as data, and could not open, taken for a binary. */
	return identity->fate != FILE_NOT_ELF && !binary->claim.has_no_id &&
	       (identity->executable || !binary->claim.number);
}

struct fault_count catalog_faults(const struct catalog *catalog)
{
	struct fault_count count = { .recorded = catalog->testimony.has_stats, .stats = catalog->testimony.stats };
	bool ids_asked_for = false;
	VEC_FOR_EACH (event, &catalog->recording->events)
		ids_asked_for |= event->attr.build_id;
	for (uint32_t i = 0; ids_asked_for && i < catalog_count(catalog); i++) {
		const struct binary *binary = catalog->binaries.items[i];
		catalog_identity(catalog, i);
		if (should_have_id(binary)) {
			count.should_have_id += binary->mapping_count;
			count.lack_id += binary->mapped_id.size ? 0 : binary->mapping_count;
		}
	}
	return count;
}

uint16_t catalog_machine(const struct catalog *catalog)
{
	return catalog->machine ?: find_machine(catalog);
}
