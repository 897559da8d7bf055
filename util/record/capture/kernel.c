#include "kernel.h"

#include "holding.h"
#include "look_up.h"

#include <errno.h>
#include <fcntl.h>

void kernel_release(struct kernel *kernel)
{
	space_release(&kernel->modules);
}

static struct error *read_id(enum binary_kind kind, const char *path, struct build_id *ret)
{
	if (kind == BINARY_KERNEL)
		return build_id_of_kernel(ret);
	CLEANUP(freep) char *bracketed = module_short_name(path);
	CLEANUP(freep) char *name = xstrndup(bracketed + 1, strcspn(bracketed + 1, "]"));
	return build_id_of_module(name, ret);
}

struct file *kernel_identify(struct kernel *kernel, enum binary_kind kind, const struct mmap_record *mmap)
{
	struct file *file = files_add(kernel->files, kind, mmap->name);
	file->sighting.mmap.start = mmap->start;
	file->sighting.mmap.size = mmap->size;
	file->sighting.mmap.pgoff = mmap->pgoff;
	CLEANUP(error_freep) struct error *err = read_id(kind, mmap->name, &file->opened.id);
	file->examined = !err;
	if (err)
		file->failure = err->kind == ERROR_SYSTEM ? err->number : ENODATA;
	if (kind == BINARY_KERNEL)
		kernel->image = file;
	else
		space_map(&kernel->modules,
			  &(struct mapping){ mmap->start, mmap->start + mmap->size, 0, file->number });
	kernel->awaiting_count++;
	kernel->files->keeper->has_new_modules |= kind == BINARY_MODULE;

	/* A pipe, or the file of a recorder that is killed, has no BUILD_ID feature to tell it. */
	if (file->examined && !kernel->files->keeper->options->ids_in_mmap)
		holding_tell_id(kernel->files, file);
	return file;
}

static void cache_kallsyms(void *context)
{
	struct kernel *kernel = context;
	struct keeper *keeper = kernel->files->keeper;
	struct store_entry entry = { .role = STORE_KALLSYMS, .fingerprint.id = kernel->image->opened.id };
	/* Whether it shows addresses depends on who opens it. */
	CLEANUP(fd_closep) int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	owner_enter(keeper->options->owner);
	if (fd >= 0)
		keeper_report(keeper, store_add(keeper->cache_directory, &entry, fd), "/proc/kallsyms");
	owner_leave(keeper->options->owner);
}

void kernel_expect_samples(struct kernel *kernel)
{
	struct keeper *keeper = kernel->files->keeper;
	bool has_addresses = kernel->image->sighting.mmap.pgoff;
	if (keeper->cache_directory && kernel->image->examined && has_addresses)
		job_queue_add(keeper->look_ups, cache_kallsyms, kernel);
}

void kernel_hit(struct kernel *kernel, uint64_t address)
{
	const struct mmap_record *image = kernel->image ? &kernel->image->sighting.mmap : nullptr;
	bool in_image = image && address - image->start < image->size;
	const struct mapping *module = in_image ? nullptr : space_find(&kernel->modules, address);
	struct file *file = module ? files_get(kernel->files, module->binary) : kernel->image;
	if (!file || file->hit)
		return;
	file->hit = true;
	kernel->awaiting_count--;
	if (file->examined)
		look_up_and_cache(kernel->files->keeper, file);
}
