/* kernel: the ids of the running kernel and its modules, and the caching of kallsyms, vmlinux and module files. */
#pragma once

#include "files.h"
#include "replay/space.h"

struct kernel {
	struct files *files;
	struct file *image; /* Null until its mapping has been seen */
	struct space modules; /* a mapping's `binary` is a file's number */
	size_t awaiting_count; /* of those that have not been hit */
};

void kernel_release(struct kernel *kernel);

/* The file for a synthesized mapping of the kernel or a module. It is examined unless its id cannot be read. */
struct file *kernel_identify(struct kernel *kernel, enum binary_kind kind, const struct mmap_record *mmap);

/* Starts to cache kallsyms, since reading that takes long enough to be felt at the end. */
void kernel_expect_samples(struct kernel *kernel);

void kernel_hit(struct kernel *kernel, uint64_t address);
