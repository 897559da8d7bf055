/*
 * printer: script's text, in batches. The caller writes what is particular to a sample, and only marks where its
 * frames go. A batch's new frames are named together; then another thread copies all frames into place and writes.
 */
#pragma once

#include "frame_text.h"

struct printer;

/* Nothing else may use `out` until the printer is freed. */
struct printer *printer_new(struct names *names, struct outbuf *out);
void printer_free(struct printer *printer);

/* Where the caller writes. It never moves. */
struct outbuf *printer_text(struct printer *printer);

/* Puts these frames next, each shown at its run-time address. */
void printer_add_frames(struct printer *printer, struct frame_style *style, struct stack stack,
			const uint64_t *addresses);

/* Call it after each line. An error is that of an earlier write. */
[[nodiscard]] struct error *printer_end_line(struct printer *printer);

/* Writes everything so far. */
[[nodiscard]] struct error *printer_flush(struct printer *printer);
