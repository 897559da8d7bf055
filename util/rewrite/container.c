#include "container.h"

#include <zstd.h>

enum { MAX_CPUS = 8192 };

void container_release(struct container *container)
{
	writer_free(container->writer);
	features_release(&container->features);
	event_list_release(&container->joined_events);
}

static void copy_new_features(struct container *container)
{
	for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
		const struct feature_body *body = &container->input->features.bodies[feature];
		if (body->bytes && !features_has(&container->features, feature))
			features_set(&container->features, feature, body->bytes, body->size);
	}
}

void container_catch_up(struct container *container)
{
	copy_new_features(container);
	uint32_t counts[] = { MAX(container->cpus_seen, 1), MAX(container->cpus_seen, 1) };
	if (!features_has(&container->features, FEATURE_NRCPUS))
		features_set(&container->features, FEATURE_NRCPUS, counts, sizeof(counts));
}

static int compression_level_of(const struct recording *recording)
{
	struct cursor body = features_cursor(&recording->features, FEATURE_COMPRESSED);
	cursor_array(&body, 2, sizeof(uint32_t)); /* its version and kind */
	uint32_t level = cursor_u32(&body);
	return body.overrun ? 0 : (int)MIN(MAX(level, 1), (uint32_t)ZSTD_maxCLevel());
}

static void copy_events_as_joined(struct container *container)
{
	uint64_t deferral = UINT64_C(1) << ATTR_DEFER_CALLCHAIN | UINT64_C(1) << ATTR_DEFER_OUTPUT;
	VEC_FOR_EACH (event, &container->input->events) {
		CLEANUP(freep) uint8_t *attr = xmemdup(event->attr_bytes, event->attr_size);
		store_u64(attr + ATTR_FLAGS_OFFSET, load_u64(attr + ATTR_FLAGS_OFFSET) & ~deferral);
		struct event *copy = event_list_add(&container->joined_events, attr, event->attr_size, event->name);
		VEC_FOR_EACH (id, &event->ids)
			VEC_PUSH(&copy->ids, *id);
		copy->leader = event->leader;
		copy->member_count = event->member_count;
		copy->group_name = event->group_name ? xstrdup(event->group_name) : nullptr;
	}
}

static void send_tracing_data(struct container *container)
{
	const struct feature_body *body = &container->features.bodies[FEATURE_TRACING_DATA];
	if (!body->bytes)
		return;
	uint32_t padded_size = (uint32_t)ALIGN_UP(body->size, sizeof(uint64_t));
	struct {
		struct perf_event_header header;
		uint32_t size, padding;
	} start = { { RECORD_TRACING_DATA, 0, sizeof(start) }, padded_size, 0 };
	CLEANUP(freep) uint8_t *bytes = xcalloc(1, sizeof(start) + padded_size);
	memcpy(bytes, &start, sizeof(start));
	memcpy(bytes + sizeof(start), body->bytes, body->size);
	struct record record = {
		.bytes = bytes, .type = RECORD_TRACING_DATA, .size = sizeof(start), .payload_size = padded_size
	};
	writer_copy(container->writer, &record);
}

struct error *container_open(struct container *container, const struct recording *input, struct writer_options options,
			     bool decompress, bool joined)
{
	container->input = input;
	options.plain_pipe = true;
	options.input = &input->status;
	options.compression_level = decompress ? 0 : compression_level_of(input);
	/* That time tells which files are newer than the recording, and so cannot be the ones that it ran. */
	if (S_ISREG(input->status.stx_mode))
		options.modified = (struct timespec){ input->status.stx_mtime.tv_sec, input->status.stx_mtime.tv_nsec };
	TRY(writer_open(&options, &container->writer));
	copy_new_features(container);
	if (joined)
		copy_events_as_joined(container);
	TRY(writer_begin(container->writer, joined ? &container->joined_events : &input->events, &container->features));
	if (writer_is_pipe(container->writer))
		send_tracing_data(container);
	return nullptr;
}

static void count_cpus(struct container *container, const struct record *record)
{
	const struct event *event = &container->input->events.items[record->event];
	struct sample sample;
	if (record->type != RECORD_SAMPLE)
		sample_parse_trailer(event, record, &sample);
	else if (!sample_parse(event, record, &sample))
		return;
	if (sample.cpu >= 0 && sample.cpu < MAX_CPUS)
		container->cpus_seen = MAX(container->cpus_seen, (uint32_t)sample.cpu + 1);
}

void container_watch(struct container *container, const struct record_batch *batch)
{
	bool lacks_cpus = !features_has(&container->input->features, FEATURE_NRCPUS);
	if (!lacks_cpus && !container->input->pipe_mode)
		return;
	for (const struct record *record = batch->records; record < batch->records + batch->count; record++) {
		if (record->type == RECORD_TRACING_DATA)
			features_set(&container->features, FEATURE_TRACING_DATA, record->bytes + record->size,
				     record->payload_size);
		if (lacks_cpus)
			count_cpus(container, record);
	}
}

static void supply_string(struct container *container, enum feature feature, const char *text)
{
	if (*text && !features_has(&container->features, feature))
		features_set_string(&container->features, feature, text);
}

void container_watch_note(struct container *container, const struct note *note)
{
	if (note->kind != NOTE_ORIGIN)
		return;
	supply_string(container, FEATURE_HOSTNAME, note->origin.hostname);
	supply_string(container, FEATURE_OSRELEASE, note->origin.release);
	supply_string(container, FEATURE_ARCH, note->origin.arch);
}
