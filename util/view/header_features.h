/* header_features: the lines of the header that come from a recording's features. */
#pragma once

#include "data/reader.h"

void header_write_features(const struct recording *recording, bool full_info, struct outbuf *out);

/* Names the features that a file lacks. */
void header_write_missing_features(const struct features *features, struct outbuf *out);
