/* frame_text: how script prints a frame. Each is formatted once, and copied from then on. */
#pragma once

#include "view/script.h"

enum { FRAME_TEXT_UNIT = 32 };

struct frame_text {
	char *text; /* NULL until the frame is first printed; its room is a whole number of units */
	uint64_t address; /* that the text shows */
	uint32_t length;
	bool has_inlines, ends_stack;
};

/* For one choice of fields, in stacks or on a sample's own line. */
struct frame_texts {
	const struct script_options *options;
	struct replay *replay;
	struct names *names;
	unsigned fields;
	bool in_stack;
	VEC(struct frame_text) by_frame;
	struct outbuf scratch;
	struct arena arena;
};

void frame_texts_release(struct frame_texts *texts);

/* The slow path of frame_text_at(). */
const struct frame_text *frame_text_update(struct frame_texts *texts, uint32_t frame, uint64_t address);

static inline const struct frame_text *frame_text_at(struct frame_texts *texts, uint32_t frame, uint64_t address)
{
	if (LIKELY(frame < texts->by_frame.count)) {
		const struct frame_text *known = &texts->by_frame.items[frame];
		if (LIKELY(known->address == address && known->text))
			return known;
	}
	return frame_text_update(texts, frame, address);
}

/* In whole units, since the call to memcpy would cost more than a short line's copy. */
static inline void frame_text_write(const struct frame_text *text, struct outbuf *out)
{
	uint32_t length = text->length;
	const char *from = text->text;
	char *to = outbuf_reserve(out, (size_t)length + FRAME_TEXT_UNIT);
	out->size += length;
	for (uint32_t done = 0; done < length; done += FRAME_TEXT_UNIT)
		memcpy(to + done, from + done, FRAME_TEXT_UNIT);
}

/* " SYMBOL+0xOFFSET (BINARY)", as far as the fields have them. */
void frame_texts_describe(const struct frame_texts *texts, uint32_t frame, struct outbuf *out);

/* The sample's branch stack, in the form that the fields ask for. */
void frame_texts_branches(const struct frame_texts *texts, const struct replay_sample *sample, struct outbuf *out);
