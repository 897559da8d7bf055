/* explain: for each binary that was hit, where its names come from or why it has none. The largest shares come first.
 */
#pragma once

#include "collect/collection.h"

void explain_collection(const struct collection *collection, bool json, struct outbuf *out);
