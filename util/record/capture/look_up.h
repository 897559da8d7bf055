/* look_up: caching the files that names need and no process maps: vmlinux, modules and separate debug files. */
#pragma once

#include "files.h"

/* Runs in the background. */
void look_up_and_cache(struct keeper *keeper, const struct file *file);
