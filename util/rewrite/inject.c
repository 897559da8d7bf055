/*
 * The records are copied in one pass, in the order in which they are stored. Only what depends on the whole recording
 * (which files were hit, which paths stood for two builds) takes a replay first.
 */
#include "rewrite/inject.h"

#include "base/log.h"
#include "claims.h"
#include "container.h"
#include "path_ids.h"
#include "replay/replay.h"

#include <inttypes.h>
#include <sys/mman.h>

enum {
	MMAP2_EXTRA_SIZE = MMAP2_IDENTITY_SIZE + 2 * sizeof(uint32_t), /* over an MMAP: also prot and flags */
	BATCHES_PER_FLUSH = 1024, /* so that a failed write is noticed */
};

struct injection {
	const struct inject_options *options;
	struct reader *reader;
	struct replay *replay; /* of the first pass, if there was one; it then owns the catalog and the finder */
	struct prover prover;
	struct path_ids ids;
	struct claims claims;
	struct container output;
	VEC(bool) lacks_id; /* by binary, from the first pass: its mappings have none */
	struct fault_count faults; /* of the input */
	bool converts, joins_callchains, drops_mappings;
	uint64_t converted_away;
	struct inject_result result;
};

static void injection_release(struct injection *injection)
{
	container_release(&injection->output);
	claims_release(&injection->claims);
	path_ids_release(&injection->ids);
	prover_release(&injection->prover);
	VEC_RELEASE(&injection->lacks_id);
	if (!injection->replay) {
		finder_free(injection->prover.finder);
		catalog_free(injection->prover.catalog);
	}
	replay_free(injection->replay);
	reader_free(injection->reader);
}

static bool can_have_id(enum binary_kind kind)
{
	return kind == BINARY_FILE || kind == BINARY_VDSO || kind == BINARY_KERNEL || kind == BINARY_MODULE;
}

static struct error *note_hits(void *context, const struct replay_sample *sample)
{
	replay_mark_hits(((struct injection *)context)->replay, sample);
	return nullptr;
}

static struct error *note_record(void *context, const struct record *record)
{
	struct injection *injection = context;
	if (record->type == RECORD_BUILD_ID)
		path_ids_read(&injection->ids, cursor_over(record->bytes, record->size), true);
	if (record->type != RECORD_MMAP && record->type != RECORD_MMAP2)
		return nullptr;
	uint32_t binary = replay_mapped_binary(injection->replay);
	struct build_id id;
	if (binary == NO_INDEX || mapping_build_id(record, &id))
		return nullptr;
	while (injection->lacks_id.count <= binary)
		VEC_PUSH(&injection->lacks_id, false);
	const struct inject_options *options = injection->options;
	injection->lacks_id.items[binary] =
		!options->repair || (record->type == RECORD_MMAP && !options->upgrade_mmaps);
	return nullptr;
}

/* Samples can also point at data, and a hardware trace at any code. */
static bool hits_tell_all(const struct recording *recording)
{
	bool traced = features_has(&recording->features, FEATURE_AUXTRACE);
	VEC_FOR_EACH (event, &recording->events)
		traced |= event->attr.aux_watermark || event->attr.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_AUX);
	return !traced;
}

static void choose_id_records(struct injection *injection)
{
	const struct catalog *catalog = injection->prover.catalog;
	bool all = injection->options->id_records == INJECT_ALL_IDS ||
		   features_has(&reader_recording(injection->reader)->features, FEATURE_AUXTRACE);
	VEC(struct id_candidate) candidates = {};
	for (uint32_t binary = 0; binary < catalog_count(catalog); binary++) {
		const struct identity *identity = catalog_identity(catalog, binary);
		bool lacks_id = binary < injection->lacks_id.count && injection->lacks_id.items[binary];
		if (can_have_id(identity->kind) && !identity->guest &&
		    (all || replay_hits(injection->replay, binary).hit))
			VEC_PUSH(&candidates, (struct id_candidate){ binary, lacks_id });
	}
	path_ids_propose(&injection->ids, &injection->prover, candidates.items, candidates.count);
	VEC_RELEASE(&candidates);
}

static struct error *replay_first(struct injection *injection, const struct finder_options *finder)
{
	const struct inject_options *options = injection->options;
	TRY(replay_open(&(struct replay_options){ .input.again = injection->reader, .finder = *finder },
			&injection->replay));
	injection->drops_mappings = options->drop_unhit_mappings && hits_tell_all(reader_recording(injection->reader));
	bool needs_hits = options->id_records == INJECT_HIT_IDS || injection->drops_mappings;
	TRY(replay_run(injection->replay,
		       &(struct replay_handler){ needs_hits ? note_hits : nullptr, note_record, injection }));
	injection->prover.catalog = replay_catalog(injection->replay);
	injection->prover.finder = replay_finder(injection->replay);
	injection->faults = catalog_faults(injection->prover.catalog);
	if (options->id_records != INJECT_NO_IDS)
		choose_id_records(injection);
	return nullptr;
}

/* Copies a mapping record into `buffer` as an MMAP2. False if that would be too long for a record. */
static bool copy_as_mmap2(const struct record *record, struct outbuf *buffer)
{
	if (record->type == RECORD_MMAP2) {
		outbuf_write(buffer, record->bytes, record->size);
		return true;
	}
	uint32_t protection[] = { record_mmap(record).prot, MAP_PRIVATE };
	struct perf_event_header header = { RECORD_MMAP2, record->misc, (uint16_t)(record->size + MMAP2_EXTRA_SIZE) };
	outbuf_write(buffer, &header, sizeof(header));
	outbuf_write(buffer, record->bytes + sizeof(header), MMAP2_IDENTITY_OFFSET - sizeof(header));
	outbuf_fill(buffer, 0, MMAP2_IDENTITY_SIZE);
	outbuf_write(buffer, protection, sizeof(protection));
	outbuf_write(buffer, record->bytes + MMAP2_IDENTITY_OFFSET, record->size - MMAP2_IDENTITY_OFFSET);
	return buffer->size <= RECORD_MAX_SIZE;
}

/* The id that a mapping is to get, or null. */
static const struct build_id *id_for_repair(struct injection *injection, const struct record *record, uint32_t binary,
					    enum binary_kind kind)
{
	const struct inject_options *options = injection->options;
	struct build_id present;
	if (!options->repair || (record->type == RECORD_MMAP && !options->upgrade_mmaps) ||
	    mapping_build_id(record, &present))
		return nullptr;
	const struct verdict *verdict = prover_judge(&injection->prover, binary);
	bool fits = verdict->kind == VERDICT_PROVEN && verdict->id.size <= BUILD_ID_PERF_SIZE;
	if (kind == BINARY_FILE && fits)
		injection->result.fixed++;
	if (kind == BINARY_FILE && verdict->kind == VERDICT_REFUSED) {
		injection->result.remaining++;
		prover_tell_refusal(&injection->prover, binary);
	}
	return fits ? &verdict->id : nullptr;
}

static bool is_dropped(const struct injection *injection, const struct record *record, uint32_t binary)
{
	/* The kernel's mapping also tells which boot this was, and a jitdump's is how the file is found. */
	return injection->drops_mappings && !replay_hits(injection->replay, binary).hit &&
	       mapping_kind(record) != BINARY_KERNEL && !ends_with(record_mmap(record).name, ".dump");
}

static void write_mapping(struct injection *injection, const struct record *record)
{
	struct writer *writer = injection->output.writer;
	enum binary_kind kind = mapping_kind(record);
	if (!can_have_id(kind)) {
		if (kind == BINARY_JIT || !injection->drops_mappings)
			writer_copy(writer, record);
		return;
	}
	uint32_t binary = catalog_add_mapping(injection->prover.catalog, record);
	if (is_dropped(injection, record, binary))
		return;
	const struct build_id *id = id_for_repair(injection, record, binary, kind);
	CLEANUP(outbuf_release) struct outbuf repaired = {};
	const uint8_t *bytes = record->bytes;
	if (id && copy_as_mmap2(record, &repaired)) {
		mapping_set_build_id((uint8_t *)repaired.data, id);
		bytes = (const uint8_t *)repaired.data;
	}
	claims_follow_mapping(&injection->claims, record, bytes + MMAP2_IDENTITY_OFFSET, writer);
	writer_add(writer, bytes);
}

static void write_event_update(struct injection *injection, const struct record *record)
{
	struct note note;
	if (!injection->replay)
		catalog_add_record(injection->prover.catalog, record);
	if (note_decode(record, &note)) {
		container_watch_note(&injection->output, &note);
		/* A repair writes statistics of its own. */
		if (!claims_take_note(&injection->claims, &note) ||
		    (note.kind == NOTE_STATS && injection->options->repair))
			return;
	}
	writer_copy(injection->output.writer, record);
}

static bool is_unknown_to_old_perf(uint32_t type)
{
	return type == RECORD_CALLCHAIN_DEFERRED || (type >= RECORD_BPF_METADATA && type <= RECORD_SCHEDSTAT_DOMAIN);
}

static bool is_copied_unseen(const struct injection *injection, uint32_t type)
{
	if (LIKELY(type == RECORD_SAMPLE))
		return true;
	if (type == RECORD_MMAP || type == RECORD_MMAP2)
		return !injection->options->repair;
	return type != RECORD_EVENT_UPDATE && type != RECORD_BUILD_ID && type != RECORD_TRACING_DATA &&
	       !(injection->converts && is_unknown_to_old_perf(type));
}

static void write_record(struct injection *injection, const struct record *record)
{
	struct writer *writer = injection->output.writer;
	switch (record->type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		write_mapping(injection, record);
		break;
	case RECORD_EVENT_UPDATE:
		write_event_update(injection, record);
		break;
	case RECORD_BUILD_ID:
		if (!injection->replay) {
			catalog_add_record(injection->prover.catalog, record);
			path_ids_read(&injection->ids, cursor_over(record->bytes, record->size), true);
		}
		writer_copy(writer, record);
		break;
	case RECORD_TRACING_DATA:
		/* A file has it as a feature. */
		if (writer_is_pipe(writer) || !injection->output.input->pipe_mode)
			writer_copy(writer, record);
		break;
	default:
		injection->converted_away += record->type != RECORD_CALLCHAIN_DEFERRED;
	}
}

static void write_batch(struct injection *injection, const struct record_batch *batch)
{
	container_watch(&injection->output, batch);
	for (size_t next = 0; next < batch->count;) {
		size_t first = next;
		while (next < batch->count && is_copied_unseen(injection, batch->records[next].type))
			next++;
		writer_copy_all(injection->output.writer, batch->records + first, next - first);
		if (next < batch->count)
			write_record(injection, &batch->records[next++]);
	}
}

static void write_summary(struct injection *injection)
{
	const struct fault_count *faults = &injection->faults;
	struct note note = { .kind = NOTE_STATS, .stats = faults->stats };
	if (!faults->recorded)
		note.stats = (struct fault_stats){ .faults = faults->lack_id };
	note.stats.fixed += injection->result.fixed;
	struct note_buffer buffer;
	if (injection->options->repair)
		writer_set_summary(injection->output.writer, note_encode(&note, &buffer));
}

static struct error *write_records(struct injection *injection)
{
	struct writer *writer = injection->output.writer;
	bool is_live = !injection->output.input->seekable;
	write_summary(injection);
	path_ids_write_records(&injection->ids, writer_is_pipe(writer), writer);
	for (uint64_t count = 1;; count++) {
		struct record_batch batch;
		TRY(reader_next(injection->reader, &batch));
		if (!batch.count)
			break;
		write_batch(injection, &batch);
		if (count % BATCHES_PER_FLUSH == 0 || (is_live && batch.records[0].type == RECORD_FINISHED_ROUND))
			TRY(writer_flush(writer));
	}
	if (!injection->replay)
		injection->faults = catalog_faults(injection->prover.catalog);
	write_summary(injection);
	container_catch_up(&injection->output);
	path_ids_update_feature(&injection->ids, &injection->output.features);
	return writer_finish(writer);
}

static struct error *open_input(struct injection *injection, bool needs_replay)
{
	struct reader_options input = injection->options->input;
	input.order = injection->converts ? READER_JOINED_ORDER : READER_FILE_ORDER;
	input.spool = needs_replay;
	TRY(reader_open(&input, &injection->reader));
	const struct recording *recording = reader_recording(injection->reader);
	injection->joins_callchains = injection->converts && event_list_defers_callchains(&recording->events);
	path_ids_read(&injection->ids, features_cursor(&recording->features, FEATURE_BUILD_ID), false);
	return nullptr;
}

struct error *inject_run(const struct inject_options *options, struct inject_result *ret)
{
	bool needs_replay = options->id_records != INJECT_NO_IDS || options->drop_unhit_mappings;
	CLEANUP(injection_release)
	struct injection injection = { .options = options, .converts = !needs_replay && !options->repair };
	struct finder_options finder = options->finder;
	finder.debuginfod_urls = nullptr;
	TRY(path_ids_trust(&injection.ids, &options->known_ids));
	TRY(open_input(&injection, needs_replay));
	struct writer_options output = { .path = options->output, .atomic = true, .replace = !options->keep_old };
	TRY(container_open(&injection.output, reader_recording(injection.reader), output, options->decompress,
			   injection.joins_callchains));
	if (needs_replay) {
		TRY(replay_first(&injection, &finder));
	} else {
		injection.prover.catalog = catalog_new(injection.reader);
		injection.prover.finder = finder_new(&finder);
	}
	TRY(write_records(&injection));
	prover_tell_rest(&injection.prover);
	if (injection.converted_away)
		log_info("[ idperf inject: Left out %" PRIu64 " records of BPF metadata or scheduler statistics, which "
			 "perf 6.1 cannot read ]",
			 injection.converted_away);
	*ret = injection.result;
	return nullptr;
}
