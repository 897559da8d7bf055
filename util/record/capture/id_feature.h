/* id_feature: the BUILD_ID feature, from which perf learns the ids that MMAP2 records do not carry. */
#pragma once

#include "files.h"

/* Lists the files that were hit. */
void id_feature_set(const struct files *files, struct features *features);
