#include "printer.h"

#include "base/pool.h"

enum {
	BATCH_TEXT = 256 << 10,
	BATCH_FRAMES = 1 << 15,
	MAX_STRETCH = 16, /* a batch may grow this many times, rather than wait for binaries that are being loaded */
	NEAR_AHEAD = 8,
	FAR_AHEAD = 16,
};

struct insertion {
	struct frame_style *style;
	uint32_t position; /* in the batch's text */
	uint32_t depth;
};

struct new_frame {
	struct frame_style *style;
	uint32_t frame;
	struct frame_text text;
};

struct batch {
	struct outbuf text;
	VEC(struct insertion) insertions;
	VEC(uint32_t) frames;
	VEC(uint64_t) addresses;
	VEC(struct new_frame) new_frames;
};

struct printer {
	struct names *names;
	struct job_queue *writer;
	struct batch filling;
	VEC(uint32_t) unnamed;
	size_t stretch;
	CACHE_LINE_GAP;
	struct batch written;
	struct outbuf *out;
};

struct printer *printer_new(struct names *names, struct outbuf *out)
{
	struct printer printer = { .names = names, .writer = job_queue_new_spare(1), .out = out };
	return xmemdup(&printer, sizeof(printer));
}

static void batch_release(struct batch *batch)
{
	outbuf_release(&batch->text);
	VEC_RELEASE(&batch->insertions);
	VEC_RELEASE(&batch->frames);
	VEC_RELEASE(&batch->addresses);
	VEC_RELEASE(&batch->new_frames);
}

void printer_free(struct printer *printer)
{
	if (!printer)
		return;
	job_queue_free(printer->writer);
	batch_release(&printer->filling);
	batch_release(&printer->written);
	VEC_RELEASE(&printer->unnamed);
	free(printer);
}

struct outbuf *printer_text(struct printer *printer)
{
	return &printer->filling.text;
}

static void note_new_frame(struct printer *printer, struct frame_style *style, uint32_t frame)
{
	while (style->is_known.count <= frame)
		VEC_PUSH(&style->is_known, false);
	style->is_known.items[frame] = true;
	VEC_PUSH(&printer->filling.new_frames, { .style = style, .frame = frame });
	if (frame_style_has_names(style)) {
		VEC_PUSH(&printer->unnamed, frame);
		names_prefetch(printer->names);
	}
}

void printer_add_frames(struct printer *printer, struct frame_style *style, struct stack stack,
			const uint64_t *addresses)
{
	struct batch *batch = &printer->filling;
	struct insertion *insertion = VEC_ADD(&batch->insertions);
	*insertion = (struct insertion){ style, (uint32_t)batch->text.size, stack.depth };
	VEC_RESERVE(&batch->frames, stack.depth);
	VEC_RESERVE(&batch->addresses, stack.depth);
	uint32_t *frames_to = batch->frames.items + batch->frames.count;
	uint64_t *addresses_to = batch->addresses.items + batch->addresses.count;
	handover_reclaim(insertion, sizeof(*insertion));
	handover_reclaim(batch->text.data + batch->text.size, CACHE_LINE_SIZE);
	handover_reclaim(frames_to, stack.depth * sizeof(*frames_to));
	handover_reclaim(addresses_to, stack.depth * sizeof(*addresses_to));
	for (uint32_t i = 0; i < stack.depth; i++) {
		uint32_t frame = frames_to[i] = stack.frames[i];
		addresses_to[i] = addresses[i];
		if (UNLIKELY(frame >= style->is_known.count || !style->is_known.items[frame]))
			note_new_frame(printer, style, frame);
	}
	batch->addresses.count = batch->frames.count += stack.depth;
}

/* The frames ahead are nearly always in the same style. */
static inline void fetch_ahead(const struct frame_style *style, const uint32_t *frame)
{
	if (frame[FAR_AHEAD] < style->texts.count)
		prefetch(&style->texts.items[frame[FAR_AHEAD]]);
	if (frame[NEAR_AHEAD] < style->texts.count) {
		const struct frame_text *text = &style->texts.items[frame[NEAR_AHEAD]];
		for (size_t done = 0; done < text->length + CACHE_LINE_SIZE - 1; done += CACHE_LINE_SIZE)
			prefetch(text->text + done);
	}
}

static void write_batch(void *context)
{
	struct printer *printer = context;
	struct batch *batch = &printer->written;
	VEC_FOR_EACH (added, &batch->new_frames) {
		while (added->style->texts.count <= added->frame)
			VEC_PUSH(&added->style->texts, { .text = "" });
		added->style->texts.items[added->frame] = added->text;
	}
	size_t position = 0, first = 0;
	VEC_FOR_EACH (insertion, &batch->insertions) {
		outbuf_write(printer->out, batch->text.data + position, insertion->position - position);
		position = insertion->position;
		const struct frame_style *style = insertion->style;
		for (size_t i = first; i < first + insertion->depth; i++) {
			if (i + FAR_AHEAD < batch->frames.count)
				fetch_ahead(style, &batch->frames.items[i]);
			struct frame_text *text = &style->texts.items[batch->frames.items[i]];
			frame_text_write(text, batch->addresses.items[i], printer->out);
			if (text->ends_stack)
				break;
		}
		first += insertion->depth;
	}
	outbuf_write(printer->out, batch->text.data + position, batch->text.size - position);
	batch->text.size = batch->insertions.count = batch->new_frames.count = 0;
	batch->frames.count = batch->addresses.count = 0;
}

/* Makes the batch that was being filled the one to be written. */
static void turn_batches(struct printer *printer)
{
	outbuf_reserve(&printer->filling.text, 0);
	names_resolve(printer->names, printer->unnamed.items, printer->unnamed.count);
	printer->unnamed.count = 0;
	VEC_FOR_EACH (added, &printer->filling.new_frames)
		added->text = frame_text_make(added->style, added->frame);
	job_queue_finish(printer->writer);
	struct batch full = printer->filling;
	printer->filling = printer->written;
	printer->written = full;
	outbuf_reserve(&printer->filling.text, 0);
}

struct error *printer_end_line(struct printer *printer)
{
	size_t fullness = MAX(printer->filling.text.size / BATCH_TEXT, printer->filling.frames.count / BATCH_FRAMES);
	if (LIKELY(fullness <= printer->stretch))
		return nullptr;
	printer->stretch = fullness < MAX_STRETCH && names_are_loading(printer->names) ? fullness : 0;
	if (printer->stretch)
		return nullptr;
	turn_batches(printer);
	if (printer->out->failure)
		return outbuf_flush(printer->out);
	job_queue_add(printer->writer, write_batch, printer);
	return nullptr;
}

struct error *printer_flush(struct printer *printer)
{
	turn_batches(printer);
	write_batch(printer);
	return outbuf_flush(printer->out);
}
