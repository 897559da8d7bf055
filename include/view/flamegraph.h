/* flamegraph: a profile, loaded with its stacks and lines, as one file that needs nothing else. */
#pragma once

#include "view/profile.h"

struct flamegraph {
	const struct profile *profile;
	const struct profile *baseline; /* colours show the change from it; null for none */
	uint32_t event; /* the SVG's, and the one that the page opens with */
	const char *title; /* Null for the recording's name */
	const struct string_list *caveats;
	bool inverted; /* leaves are at the root */
};

/* These fail only when the baseline has no event to compare with. */
[[nodiscard]] struct error *flamegraph_write_html(const struct flamegraph *graph, struct outbuf *out);
[[nodiscard]] struct error *flamegraph_write_svg(const struct flamegraph *graph, struct outbuf *out);
