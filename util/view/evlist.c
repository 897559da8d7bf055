#include "view/evlist.h"

#include <inttypes.h>

struct line {
	struct outbuf *out;
	const char *separator;
};

static void write_detail(void *context, const char *name, const char *value)
{
	struct line *line = context;
	outbuf_printf(line->out, "%s%s: %s", line->separator, name, value);
	line->separator = ", ";
}

void evlist_write_group(const struct event *leader, struct outbuf *out)
{
	outbuf_safe(out, leader->group_name ?: "");
	for (uint32_t i = 0; i < leader->member_count; i++) {
		outbuf_char(out, i ? ',' : '{');
		outbuf_safe(out, leader[i].name);
	}
	outbuf_char(out, '}');
}

static void write_event(const struct evlist_options *options, const struct event *event, struct outbuf *out)
{
	if (options->groups && event->member_count > 1)
		evlist_write_group(event, out);
	else
		outbuf_safe(out, event->name);
	if (options->attrs)
		event_attr_visit(event, write_detail, &(struct line){ out, ": " });
	else if (options->frequency)
		outbuf_printf(out, ": sample_%s=%" PRIu64, event->attr.freq ? "freq" : "period",
			      (uint64_t)event->attr.sample_period);
	outbuf_char(out, '\n');
}

struct error *evlist_print(const struct evlist_options *options, struct outbuf *out)
{
	if (options->groups && (options->attrs || options->frequency))
		return error_new(ERROR_USAGE, "--group cannot be combined with --verbose or --freq");
	CLEANUP(reader_freep) struct reader *reader = nullptr;
	TRY(reader_open(&options->input, &reader));
	const struct recording *recording = reader_recording(reader);
	/* Pipe mode may rename events before its samples. A live pipe's writer should not find it closed. */
	for (bool more = recording->pipe_mode; more;) {
		struct record_batch batch;
		TRY(reader_next(reader, &batch));
		more = batch.count && (!recording->seekable || batch.records[batch.count - 1].type != RECORD_SAMPLE);
	}

	bool has_groups = false;
	for (size_t i = 0; i < recording->events.count; i++) {
		const struct event *event = &recording->events.items[i];
		has_groups |= event->member_count > 1;
		if (!options->groups || event->leader == i)
			write_event(options, event, out);
	}
	if (has_groups && !options->groups)
		outbuf_string(out, "# Tip: use 'idperf evlist -g' to show group information\n");
	return nullptr;
}
