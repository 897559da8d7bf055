#include "view/stat.h"

#include "base/text.h"
#include "data/sample.h"
#include "tally.h"

#include <inttypes.h>

struct error *tally_open(struct tally *tally, const struct reader_options *input)
{
	struct reader_options options = *input;
	options.order = READER_FILE_ORDER;
	*tally = (struct tally){};
	TRY(reader_open(&options, &tally->reader));
	tally->catalog = catalog_new(tally->reader);
	return nullptr;
}

void tally_release(struct tally *tally)
{
	catalog_free(tally->catalog);
	reader_free(tally->reader);
	VEC_RELEASE(&tally->by_event);
}

/* A sample that carries counters stands for each of them that has moved. */
static void count_counters(struct tally *tally, const struct event *event, const struct record *record)
{
	struct sample sample;
	if (!sample_parse(event, record, &sample))
		return;
	for (uint32_t i = 0; i < sample.counter_count; i++) {
		struct counter_step step = reader_step_counter(tally->reader, record, &sample, i);
		if (step.increase)
			tally->by_event.items[step.event].samples++;
	}
}

static void count_other(struct tally *tally, const struct record *record)
{
	tally->by_type[record->type < TALLIED_TYPES ? record->type : 0]++;
	if (record->type == RECORD_LOST_SAMPLES)
		tally->by_event.items[record->event].lost_samples += record_lost_count(record);
	else if (record->type == RECORD_MMAP2 && tally->ids_asked_for)
		catalog_add_mapping(tally->catalog, record);
	else if (record->type == RECORD_EVENT_UPDATE)
		catalog_add_record(tally->catalog, record);
}

struct error *tally_next(struct tally *tally, struct record_batch *ret)
{
	TRY(reader_next(tally->reader, ret));
	const struct event_list *events = &reader_recording(tally->reader)->events;
	while (tally->by_event.count < events->count) {
		tally->ids_asked_for |= events->items[tally->by_event.count].attr.build_id;
		VEC_PUSH(&tally->by_event, (struct event_tally){});
	}
	uint64_t samples = 0;
	for (size_t i = 0; i < ret->count; i++) {
		const struct record *record = &ret->records[i];
		if (UNLIKELY(record->type != RECORD_SAMPLE)) {
			count_other(tally, record);
			continue;
		}
		samples++;
		if (UNLIKELY(events->items[record->event].attr.sample_type & PERF_SAMPLE_READ))
			count_counters(tally, &events->items[record->event], record);
		else
			tally->by_event.items[record->event].samples++;
	}
	tally->by_type[RECORD_SAMPLE] += samples;
	return nullptr;
}

/* With a `total` of 0 there is no share. */
static void print_count(struct outbuf *out, const char *name, const char *unit, uint64_t count, uint64_t total)
{
	enum { LABEL_WIDTH = 26 };
	if (!count)
		return;
	outbuf_printf(out, "%*s %s: %10" PRIu64, LABEL_WIDTH - (int)strlen(unit), name, unit, count);
	if (total)
		outbuf_printf(out, "  (%4.1f%%)", percent_of(count, total));
	outbuf_char(out, '\n');
}

void tally_print(const struct tally *tally, struct outbuf *out)
{
	uint64_t total = 0, unknown = 0;
	for (uint32_t type = 0; type < TALLIED_TYPES; type++)
		total += tally->by_type[type];
	outbuf_printf(out, "\nAggregated stats:\n%20s events: %10" PRIu64 "\n", "TOTAL", total);
	for (uint32_t type = 0; type < TALLIED_TYPES; type++) {
		if (record_type_name(type))
			print_count(out, record_type_name(type), "events", tally->by_type[type], total);
		else
			unknown += tally->by_type[type];
	}
	print_count(out, "UNKNOWN", "events", unknown, total);
	struct fault_count faults = catalog_faults(tally->catalog);
	print_count(out, "BUILD_ID", "fails", faults.lack_id, faults.should_have_id);

	const struct event_list *events = &reader_recording(tally->reader)->events;
	for (size_t i = 0; i < tally->by_event.count; i++) {
		const struct event_tally *counts = &tally->by_event.items[i];
		if (!counts->samples && !counts->lost_samples)
			continue;
		outbuf_safe(out, events->items[i].name);
		outbuf_string(out, " stats:\n");
		print_count(out, "SAMPLE", "events", counts->samples, 0);
		print_count(out, "LOST_SAMPLES", "events", counts->lost_samples, 0);
	}
}

struct error *stat_print(const struct reader_options *input, struct outbuf *out)
{
	CLEANUP(tally_release) struct tally tally = {};
	TRY(tally_open(&tally, input));
	for (struct record_batch batch = { .count = 1 }; batch.count;)
		TRY(tally_next(&tally, &batch));
	tally_print(&tally, out);
	return nullptr;
}
