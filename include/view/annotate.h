/* annotate: the text of `idperf annotate`: which functions are shown, and perf's two layouts for them. */
#pragma once

#include "view/annotation.h"

enum percent_type { PERCENT_LOCAL_PERIOD, PERCENT_LOCAL_HITS, PERCENT_GLOBAL_PERIOD, PERCENT_GLOBAL_HITS };
enum event_grouping { GROUP_AS_RECORDED, GROUP_ALL, GROUP_NONE };
enum annotate_column { COLUMN_PERCENT, COLUMN_SAMPLES, COLUMN_PERIOD };

struct annotate_style {
	bool brief; /* --stdio2 */
	bool raw_bytes;
	bool line_summary;
	bool full_paths;
	bool colour;
	enum percent_type percent_type;
	enum annotate_column column;
};

struct annotate_options {
	struct annotator_options annotator;
	struct annotate_style style;
	const char *symbol; /* Null for the hottest */
	double percent_limit; /* of an event's period, for a whole function; negative when not given */
	enum event_grouping grouping; /* which events stand side by side */
};

/* As profile_load(), but with a `symbol` it may leave out the entries of other functions. */
[[nodiscard]] struct error *annotate_load(const struct profile_options *options,
					  const struct annotate_options *annotate, struct profile **ret);

/* Fails when it could annotate nothing. Warns of each function that it had to leave out. */
[[nodiscard]] struct error *annotate_print(const struct profile *profile, const struct annotate_options *options,
					   struct outbuf *out);
