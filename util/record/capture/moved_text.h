/*
 * moved_text: munmap leaves no record, so code that a program copied onto anonymous (huge) pages over itself looks
 * just like JIT code that took an unloaded library's addresses. The live bytes tell them apart.
 */
#pragma once

#include "processes.h"

/* Does this anonymous mapping cover file mappings, and hold what they held? */
bool is_moved_text(const struct files *files, const struct process *process, const struct mmap_record *anonymous);

/* Does it cover some of the main program? That is never unloaded, so readers keep its names regardless. */
bool covers_executable(const struct process *process, const struct mmap_record *anonymous);
