#include "keeper.h"

#include "base/log.h"
#include "known.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/resource.h>

enum {
	SLOW_THREADS = 2,
	SPARE_DESCRIPTORS = 24, /* for opening the next file, and for the jobs that are running */
};

void keeper_init(struct keeper *keeper, const struct capture_options *options, struct writer *writer)
{
	const char *directory = options->finder.cache_directory;
	struct rlimit limit = { .rlim_cur = INT_MAX };
	struct stat root = {};
	getrlimit(RLIMIT_NOFILE, &limit);
	stat("/", &root);
	*keeper = (struct keeper){ .options = options,
				   .writer = writer,
				   .cache_directory = options->write_cache ? directory : nullptr,
				   .descriptor_limit = (int)MIN(limit.rlim_cur, INT_MAX),
				   .root_device = root.st_dev,
				   .quick_jobs = job_queue_new(1),
				   .slow_jobs = job_queue_new(SLOW_THREADS),
				   .look_ups = job_queue_new_serial() };
	owner_enter(options->owner);
	keeper->known = directory ? known_open(directory, options->write_cache) : -1;
	owner_leave(options->owner);
}

void keeper_release(struct keeper *keeper)
{
	job_queue_free(TAKE(keeper->quick_jobs));
	job_queue_free(TAKE(keeper->slow_jobs));
	job_queue_free(TAKE(keeper->look_ups));
	finder_free(TAKE(keeper->finder));
	fd_closep(&keeper->known);
}

void keeper_write_note(const struct keeper *keeper, const struct note *note)
{
	struct note_buffer buffer;
	writer_add(keeper->writer, note_encode(note, &buffer));
}

void keeper_run(struct keeper *keeper, uint64_t size, void (*run)(void *context), void *context)
{
	job_queue_add(size <= SMALL_FILE_SIZE ? keeper->quick_jobs : keeper->slow_jobs, run, context);
}

void keeper_wait(struct keeper *keeper)
{
	job_queue_finish(keeper->quick_jobs);
	job_queue_finish(keeper->slow_jobs);
}

bool keeper_is_short_of_descriptors(const struct keeper *keeper, int fd)
{
	return fd >= keeper->descriptor_limit - SPARE_DESCRIPTORS;
}

void keeper_report(struct keeper *keeper, struct error *err, const char *name)
{
	if (!err)
		return;
	if (atomic_exchange(&keeper->cache_failed, true))
		log_verbose("cannot cache '%s': %s", name, err->message);
	else
		log_warning("cannot cache '%s': %s (-v names any others; reports need such files to stay in place)",
			    name, err->message);
	error_free(err);
}

bool keeper_recognizes(const struct keeper *keeper, const struct opened_file *file, const char *name,
		       struct fingerprint *ret)
{
	if (!known_find(keeper->known, &file->version, &file->id, ret))
		return false;
	if (!keeper->cache_directory)
		return true;
	owner_enter(keeper->options->owner);
	bool cached = store_has(keeper->cache_directory,
				&(struct store_entry){ .role = STORE_ELF, .path = name, .fingerprint = *ret });
	owner_leave(keeper->options->owner);
	return cached;
}

/* Only an original can change under us. */
static bool job_is_intact(struct keep_job *job)
{
	if (job->staged || file_is_unchanged(job->file.fd, &job->file.version, &job->file.id))
		return true;
	job->fate = FILE_CHANGED;
	return false;
}

/* When there is no room for a copy, the original has to do. */
static void stage(struct keep_job *job)
{
	CLEANUP(fd_closep) int copy = -1;
	owner_enter(job->keeper->options->owner);
	CLEANUP(error_freep) struct error *err = store_stage(job->keeper->cache_directory, job->file.fd, &copy);
	owner_leave(job->keeper->options->owner);
	if (!job_is_intact(job) || err)
		return;
	fd_closep(&job->file.fd);
	job->file.fd = fd_take(&copy);
	job->staged = true;
}

static mode_t mode_for_copy(const struct keep_job *job)
{
	if (job->role == STORE_VDSO)
		return S_IRUSR | S_IRGRP | S_IROTH;
	/* A file that we cannot reach by its name may lie behind any directories, so its copy is for us alone. */
	mode_t mode = job->file.version.mode;
	return job->foreign ? mode & S_IRWXU : store_mode(job->name, &(struct stat){ .st_mode = mode });
}

static void cache(const struct keep_job *job)
{
	struct keeper *keeper = job->keeper;
	struct store_entry entry = { .role = job->role,
				     .path = job->name,
				     .fingerprint = job->fingerprint,
				     .mode = mode_for_copy(job),
				     .foreign = job->foreign };
	owner_enter(keeper->options->owner);
	struct error *err = job->staged ? store_add_staged(keeper->cache_directory, &entry, job->file.fd) :
					  store_add(keeper->cache_directory, &entry, job->file.fd);
	owner_leave(keeper->options->owner);
	keeper_report(keeper, err, job->name);
}

static void keep(struct keep_job *job)
{
	CLEANUP(error_freep) struct error *err = fingerprint_compute(job->file.fd, &job->fingerprint);
	if (!job_is_intact(job))
		return;
	if (err) {
		job->fate = FILE_UNREADABLE;
		job->error_number = err->kind == ERROR_SYSTEM ? err->number : ENOEXEC;
		return;
	}
	job->fate = FILE_FINGERPRINTED;
	if (job->role == STORE_ELF)
		known_add(job->keeper->known, &job->file.version, &job->fingerprint);
	if (job->keeper->cache_directory)
		cache(job);
}

static void run_job(void *context)
{
	struct keep_job *job = context;
	if (!job->staged && job->role == STORE_ELF && job->keeper->cache_directory &&
	    (job->wanted || !job->keeper->finishing))
		stage(job);
	if (job->fate == FILE_PENDING && job->wanted)
		keep(job);
	if (job->fate != FILE_PENDING)
		opened_file_release(&job->file);
	job->done = true;
}

void keep_job_start(struct keep_job *job)
{
	keeper_run(job->keeper, job->file.version.size, run_job, job);
}
