/* vdso: the kernel's code in every process. It has no file, and a 32-bit process has another image than ours. */
#pragma once

#include "files.h"

/* All zeros is none met yet. */
struct vdsos {
	struct file *native, *compat;
};

/* The image behind a [vdso] mapping. It is cached whether or not it is hit. */
struct file *vdso_identify(struct vdsos *vdsos, struct files *files, const struct mmap_record *mmap);
