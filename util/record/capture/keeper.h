/* keeper: the hashing and copying of binaries, on threads of its own so that the rings never wait for it. */
#pragma once

#include "base/pool.h"
#include "cache/store.h"
#include "opener.h"
#include "record/capture.h"

/* Files up to this size are copied before a sample has asked for them, and do not queue behind larger ones. */
enum { SMALL_FILE_SIZE = 16 << 20 };

/* What every part of capture is handed. */
struct keeper {
	const struct capture_options *options;
	struct writer *writer;
	const char *cache_directory; /* Null when nothing is to be cached */
	int known; /* see known.h */
	int descriptor_limit;
	uint64_t root_device;
	struct job_queue *quick_jobs, *slow_jobs;
	struct job_queue *look_ups; /* no note waits for these, and they run one at a time */
	struct finder *finder; /* theirs */
	bool has_new_modules; /* since the last look-up was queued */
	bool became_urgent; /* since the last poll: samples are wanted soon */
	_Atomic bool finishing, cache_failed;
};

void keeper_init(struct keeper *keeper, const struct capture_options *options, struct writer *writer);
void keeper_release(struct keeper *keeper);

void keeper_write_note(const struct keeper *keeper, const struct note *note);

/* Runs a job that will read about `size` bytes. It enters the owner's rights itself. */
void keeper_run(struct keeper *keeper, uint64_t size, void (*run)(void *context), void *context);
void keeper_wait(struct keeper *keeper);

/* Descriptors are handed out from the lowest, so a high one tells that few are left. */
bool keeper_is_short_of_descriptors(const struct keeper *keeper, int fd);

/* Tells that something could not be cached: the first time as a warning, then with -v. Consumes `err`, or null. */
void keeper_report(struct keeper *keeper, struct error *err, const char *name);

/* Is this version's fingerprint known from an earlier recording, and its content in the cache if it has to be? */
bool keeper_recognizes(const struct keeper *keeper, const struct opened_file *file, const char *name,
		       struct fingerprint *ret);

/* Work on one binary. Until `done`, the job's thread owns everything but `wanted`. */
struct keep_job {
	struct keeper *keeper;
	enum store_role role;
	const char *name;
	bool foreign; /* as for the store */
	struct opened_file file; /* its descriptor is closed, or replaced by a copy's, as early as can be */
	bool staged; /* the descriptor is of a copy */
	_Atomic bool wanted; /* fingerprint and cache it; otherwise only copy it aside */
	_Atomic bool done;
	enum file_fate fate; /* FILE_PENDING: it was not wanted, and the descriptor is still open */
	int error_number;
	struct fingerprint fingerprint;
};

void keep_job_start(struct keep_job *job);
