/* frame_text: how script prints a frame. Each is formatted once, and copied from then on. */
#pragma once

#include "base/pool.h"
#include "view/script.h"

enum { FRAME_TEXT_UNIT = 32 };

struct frame_text {
	char *text; /* its room is a whole number of units */
	uint64_t address; /* that the text shows */
	uint32_t length;
	bool has_inlines, ends_stack;
};

/* One choice of fields, in stacks or on a sample's own line. */
struct frame_style {
	const struct script_options *options;
	struct replay *replay;
	struct names *names;
	unsigned fields;
	bool in_stack;
	struct outbuf scratch;
	struct arena arena;
	/* The printer keeps these, by frame: the first for the caller's thread, the second for its own. */
	VEC(bool) is_known;
	CACHE_LINE_GAP;
	VEC(struct frame_text) texts;
};

void frame_style_release(struct frame_style *style);
bool frame_style_has_names(const struct frame_style *style);

/* It lasts as long as the style, and shows address 0. */
struct frame_text frame_text_make(struct frame_style *style, uint32_t frame);

/* Puts an address into a text, and into a `copy` of it. */
void frame_text_set_address(struct frame_text *text, uint64_t address, char *copy);

/* In whole units, since the call to memcpy would cost more than a short line's copy. */
static inline void frame_text_write(struct frame_text *text, uint64_t address, struct outbuf *out)
{
	uint32_t length = text->length;
	const char *from = text->text;
	char *to = outbuf_reserve(out, (size_t)length + FRAME_TEXT_UNIT);
	out->size += length;
	for (uint32_t done = 0; done < length; done += FRAME_TEXT_UNIT)
		memcpy(to + done, from + done, FRAME_TEXT_UNIT);
	if (text->address != address)
		frame_text_set_address(text, address, to);
}

/* " SYMBOL+0xOFFSET (BINARY)", as far as the fields have them. */
void frame_style_describe(const struct frame_style *style, uint32_t frame, struct outbuf *out);

/* The sample's branch stack, in the form that the fields ask for. */
void frame_style_branches(const struct frame_style *style, const struct replay_sample *sample, struct outbuf *out);
