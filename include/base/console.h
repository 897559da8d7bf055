/* console: a command's standard output. On a terminal it has colour and goes through the pager, as in perf. */
#pragma once

#include "base/child.h"
#include "base/outbuf.h"

struct console {
	struct outbuf out;
	bool colour; /* a terminal, and NO_COLOR is not set */
	struct child pager;
};

/* The pager is $PERF_PAGER, $PAGER or less. Open the console when output is ready, after any progress line. */
void console_open(struct console *console, bool allow_pager);

/* Flushes, waits for the pager, and returns the first of `result` and any failure to write. */
[[nodiscard]] struct error *console_close(struct console *console, struct error *result);
