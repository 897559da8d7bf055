/* frame_text: how script prints a frame. Each is formatted once, and copied from then on. */
#pragma once

#include "view/script.h"

struct frame_text {
	char *text; /* NULL until the frame is first printed */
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

/* " SYMBOL+0xOFFSET (BINARY)", as far as the fields have them. */
void frame_texts_describe(const struct frame_texts *texts, uint32_t frame, struct outbuf *out);

/* The sample's branch stack, in the form that the fields ask for. */
void frame_texts_branches(const struct frame_texts *texts, const struct replay_sample *sample, struct outbuf *out);
