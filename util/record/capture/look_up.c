#include "look_up.h"

#include <sys/utsname.h>

struct look_up {
	struct keeper *keeper;
	struct identity identity;
	bool has_new_modules;
	char path[];
};

static void run_job(void *context)
{
	CLEANUP(freep) struct look_up *job = context;
	struct keeper *keeper = job->keeper;
	struct identity *identity = &job->identity;
	struct utsname system;
	uname(&system);
	struct origin origin = {
		.release = system.release, .same_machine = true, .same_boot = true, .by_idperf = true
	};
	CLEANUP(freep) char *module = identity->kind == BINARY_MODULE ? module_short_name(identity->path) : nullptr;
	identity->short_name = module ? module : path_base(identity->path);

	owner_enter(keeper->options->owner);
	if (job->has_new_modules)
		finder_free(TAKE(keeper->finder)); /* it remembers kallsyms */
	if (!keeper->finder) {
		struct finder_options options = keeper->options->finder;
		options.hush_absent = true;
		keeper->finder = finder_new(&options);
	}
	CLEANUP(found_release) struct found found;
	finder_find(keeper->finder, identity, &origin, FIND_SYMBOLS, &found);
	/* The binary itself has been dealt with, and any failure to cache it told. */
	if (identity->kind != BINARY_FILE || (found.cached && found.debug.fd >= 0))
		keeper_report(keeper, store_found(keeper->finder, identity, &found, nullptr), identity->path);
	owner_leave(keeper->options->owner);
}

void look_up_and_cache(struct keeper *keeper, const struct file *file)
{
	if (!keeper->cache_directory)
		return;
	const struct mmap_record *mmap = &file->sighting.mmap;
	size_t path_size = strlen(mmap->name) + 1;
	struct look_up *job = xmalloc(sizeof(*job) + path_size);
	*job = (struct look_up){ keeper,
				 { .kind = file->kind,
				   .path = job->path,
				   .id_source = file->opened.id.size ? ID_MAPPED : ID_NONE,
				   .id = file->opened.id,
				   .executable = true,
				   .pid = mmap->pid,
				   .start = mmap->start },
				 keeper->has_new_modules };
	keeper->has_new_modules = false;
	memcpy(job->path, mmap->name, path_size);
	if (file->fate == FILE_FINGERPRINTED) {
		job->identity.fate = FILE_FINGERPRINTED;
		job->identity.fingerprint = file->fingerprint;
	}
	if (file->kind == BINARY_KERNEL) {
		job->identity.path = LAYOUT_KERNEL;
		job->identity.reference_symbol = strchr(job->path, ']') + 1;
		job->identity.reference_address = mmap->pgoff;
	}
	job_queue_add(keeper->look_ups, run_job, job);
}
