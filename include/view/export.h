/* export: a profile, loaded with its stacks, in other tools' formats. Filtered entries are left out. */
#pragma once

#include "view/profile.h"

/* One event as lines of "COMMAND;OUTER;INNER WEIGHT", where the weight is the period or the number of samples. */
void export_folded(const struct profile *profile, uint32_t event, bool count_samples, struct outbuf *out);

/* One event, or all for NO_INDEX, as a gzipped profile.proto whose comments are the caveats. */
void export_pprof(const struct profile *profile, uint32_t event, const struct string_list *caveats, struct outbuf *out);
