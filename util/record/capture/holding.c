#include "holding.h"

#include "base/clock.h"
#include "base/log.h"
#include "look_up.h"

#include <errno.h>

enum {
	STAGING_LIMIT = 256 << 20,
	MAX_HELD_TO_LINGER = 256,
	FILES_WORTH_REMEMBERING = 2048,
	MAX_WARNINGS = 5,
};

/* A program that runs again and again is staged once. */
constexpr uint64_t LINGER_NS = 5 * NS_PER_SECOND;
constexpr uint64_t INSTALLED_FOR_NS = 600 * NS_PER_SECOND;

static void tell_fate(struct files *files, struct file *file, enum file_fate fate)
{
	file->fate = fate;
	if (fate != FILE_FINGERPRINTED)
		file->fingerprint = (struct fingerprint){ .id = file->opened.id };
	struct note note = { .kind = NOTE_FINGERPRINT,
			     .fingerprint = { file->number, fate, fate == FILE_UNREADABLE ? file->failure : 0,
					      file->fingerprint } };
	keeper_write_note(files->keeper, &note);
}

void holding_tell_id(struct files *files, struct file *file)
{
	tell_fate(files, file, FILE_UNTOUCHED);
}

static void tell_failure(struct files *files, struct file *file)
{
	enum file_fate fate = file->failure == ESTALE ? FILE_CHANGED : FILE_UNREADABLE;
	if (file->fate != fate)
		tell_fate(files, file, fate);
}

static void count_staging(struct files *files, struct file *file, uint64_t size)
{
	files->staging_size += size - file->staging_size;
	file->staging_size = size;
}

static void let_go(struct files *files, struct file *file)
{
	opened_file_release(&file->opened);
	count_staging(files, file, 0);
	file->staged = file->at_risk = false;
}

static bool is_on_root(const struct files *files, const struct file *file)
{
	return file->opened.version.device == files->keeper->root_device;
}

static void start_job(struct files *files, struct file *file, bool wanted)
{
	file->job = xmalloc(sizeof(*file->job));
	*file->job = (struct keep_job){ .keeper = files->keeper,
					.role = file->kind == BINARY_VDSO ? STORE_VDSO : STORE_ELF,
					.name = file->sighting.mmap.name,
					.foreign = file->foreign,
					.file = file->opened,
					.staged = file->staged,
					.wanted = wanted };
	file->opened.fd = -1;
	file->at_risk = false;
	keep_job_start(file->job);
}

static void end_job(struct files *files, struct file *file)
{
	CLEANUP(freep) struct keep_job *job = TAKE(file->job);
	if (job->fate == FILE_PENDING) {
		file->opened.fd = job->file.fd;
		file->staged = job->staged;
		file->at_risk = !job->staged;
		if (job->wanted)
			start_job(files, file, true);
		return;
	}
	let_go(files, file);
	if (job->fate == FILE_FINGERPRINTED) {
		file->fingerprint = job->fingerprint;
		tell_fate(files, file, FILE_FINGERPRINTED);
		if (file->hit && file->kind == BINARY_FILE)
			look_up_and_cache(files->keeper, file);
		return;
	}
	file->failure = job->fate == FILE_CHANGED ? ESTALE : job->error_number;
	if (file->hit)
		tell_failure(files, file);
}

struct capture_status holding_poll(struct files *files)
{
	struct capture_status status = {};
	size_t kept = 0;
	VEC_FOR_EACH (item, &files->held) {
		struct file *file = *item;
		if (file->job && file->job->done)
			end_job(files, file);
		status.notes_pending |= file->job && file->hit;
		status.wants_samples_soon |= file->at_risk || (file->job && file->hit);
		file->held = file->job || file->opened.fd >= 0;
		if (file->held)
			files->held.items[kept++] = file;
	}
	files->held.count = kept;
	return status;
}

static bool blocks_unmount(const struct files *files, const struct file *file)
{
	return file->at_risk && !is_on_root(files, file);
}

static void drop_idle(struct files *files, uint64_t linger_ns)
{
	VEC_FOR_EACH (item, &files->held) {
		struct file *file = *item;
		if (!file->job && file->last_used_ns + (blocks_unmount(files, file) ? 0 : linger_ns) < files->swept_ns)
			let_go(files, file);
	}
}

/* Caches all that is mapped and held, wanted or not, since that is the one way to let go of it and lose nothing. */
static void free_descriptors(struct files *files)
{
	keeper_wait(files->keeper);
	drop_idle(files, 0);
	holding_poll(files);
	VEC_FOR_EACH (file, &files->held) {
		if (!(*file)->job)
			start_job(files, *file, true);
		keeper_wait(files->keeper); /* one at a time: a job needs descriptors too */
	}
	holding_poll(files);
}

int holding_open(struct files *files, const struct sighting *sighting, struct opened_file *ret)
{
	int failure = sighting_open(sighting, ret);
	if (failure != EMFILE)
		return failure;
	free_descriptors(files);
	return sighting_open(sighting, ret);
}

bool holding_needs_descriptor(const struct file *file)
{
	return file->fate != FILE_FINGERPRINTED && file->fate != FILE_NOT_ELF && !file->job && file->opened.fd < 0;
}

/* Package managers replace a file by renaming another over it, and against that a descriptor is enough. */
static bool is_installed(const struct file *file)
{
	static const char *const places[] = { "/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/bin/", "/sbin/" };
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (starts_with(file->sighting.mmap.name, places[i]))
			return file->opened.version.changed_ns + INSTALLED_FOR_NS < clock_now(CLOCK_REALTIME);
	return false;
}

static void choose_hold(struct files *files, struct file *file, enum arrival arrival)
{
	uint64_t size = file->opened.version.size;
	if (file->hit || file->kind == BINARY_VDSO) {
		start_job(files, file, true);
	} else if (is_on_root(files, file) && is_installed(file)) {
		file->at_risk = false;
	} else if ((size > SMALL_FILE_SIZE && arrival != ARRIVAL_EXECUTED) ||
		   files->staging_size + size > STAGING_LIMIT ||
		   (arrival == ARRIVAL_BEFORE_RECORDING && is_on_root(files, file))) {
		file->at_risk = files->keeper->became_urgent = true;
	} else {
		count_staging(files, file, size);
		/* With no cache to stage it in, the fingerprint is all that there is to save. */
		start_job(files, file, !files->keeper->cache_directory);
	}
}

void holding_take(struct files *files, struct file *file, struct opened_file *opened, enum arrival arrival)
{
	file->opened = *opened;
	file->examined = true;
	file->failure = 0;
	file->last_used_ns = files->now_ns;
	int fd = fd_take(&opened->fd);

	if (!file->opened.is_elf) {
		let_go(files, file);
		tell_fate(files, file, FILE_NOT_ELF);
	} else if (file->kind == BINARY_FILE &&
		   keeper_recognizes(files->keeper, &file->opened, file->sighting.mmap.name, &file->fingerprint)) {
		let_go(files, file);
		tell_fate(files, file, FILE_FINGERPRINTED);
	} else {
		file->foreign =
			file->kind == BINARY_FILE && !path_is_of(file->sighting.mmap.name, &file->opened.version);
		if (!file->held)
			VEC_PUSH(&files->held, file);
		file->held = true;
		choose_hold(files, file, arrival);
		if (keeper_is_short_of_descriptors(files->keeper, fd))
			free_descriptors(files);
	}
}

/* The last chance for a file that could not be opened when it was mapped. */
static void open_again(struct files *files, struct file *file)
{
	CLEANUP(opened_file_release) struct opened_file opened;
	int failure = holding_open(files, &file->sighting, &opened);
	if (!failure && file->examined && !file_is_unchanged(opened.fd, &file->opened.version, &file->opened.id))
		failure = ESTALE;
	if (!failure) {
		holding_take(files, file, &opened, ARRIVAL_OTHER);
		return;
	}
	if (!file->failure)
		file->failure = failure;
	tell_failure(files, file);
}

static bool may_download(const struct keeper *keeper)
{
	return keeper->options->finder.debuginfod_urls && *keeper->options->finder.debuginfod_urls;
}

void holding_hit(struct files *files, struct file *file)
{
	if (!file_awaits_hit(file))
		return;
	file->hit = true;
	files->hit_count++;
	if (file->job)
		file->job->wanted = true;
	else if (file->opened.fd >= 0)
		start_job(files, file, true);
	else if (file->kind == BINARY_FILE && holding_needs_descriptor(file))
		open_again(files, file);
	else if (file->kind == BINARY_FILE && may_download(files->keeper))
		look_up_and_cache(files->keeper, file); /* it is cached, but perhaps without its debug file */
}

bool holding_blocks_unmount(const struct files *files)
{
	VEC_FOR_EACH (file, &files->held)
		if (blocks_unmount(files, *file))
			return true;
	return false;
}

static void warn_of_loss(const struct file *file, size_t earlier_losses)
{
	const char *name = file->sighting.mmap.name;
	const char *reason = file->failure == ESTALE ? "it was overwritten before it could be read" :
			     file->failure == ENOENT ? "it was gone before it could be opened" :
						       strerror(file->failure);
	if (earlier_losses < MAX_WARNINGS)
		log_warning("cannot keep '%s', which has samples: %s", name, reason);
	else
		log_verbose("cannot keep '%s', which has samples: %s", name, reason);
}

/* Nothing more will be learnt of it. */
static void conclude(struct files *files, struct file *file)
{
	if (file->fate == FILE_PENDING && file->examined && !file->hit)
		holding_tell_id(files, file);
	else if (file->fate == FILE_PENDING)
		tell_failure(files, file);
	if (file->hit && (file->fate == FILE_UNREADABLE || file->fate == FILE_CHANGED))
		warn_of_loss(file, files->loss_count++);
}

static void forget_unused(struct files *files)
{
	const struct capture_options *options = files->keeper->options;
	bool lists_hits = !options->ids_in_mmap && options->write_id_feature;
	VEC_FOR_EACH (item, &files->all) {
		struct file *file = *item;
		file->forgotten = file->kind == BINARY_FILE && !file->held && !(lists_hits && file->hit) &&
				  file->last_used_ns < files->swept_ns;
		if (file->forgotten)
			conclude(files, file);
	}
	files_forget(files);
}

void holding_drop_unused(struct files *files)
{
	files->swept_ns = files->now_ns;
	drop_idle(files, files->held.count > MAX_HELD_TO_LINGER ? 0 : LINGER_NS);
	if (files->all.count > MAX(2 * files->remembered_count, FILES_WORTH_REMEMBERING))
		forget_unused(files);
}

void holding_finish(struct files *files)
{
	do
		keeper_wait(files->keeper);
	while (holding_poll(files).notes_pending);

	VEC_FOR_EACH (file, &files->all)
		if ((*file)->kind == BINARY_FILE || (*file)->kind == BINARY_VDSO)
			conclude(files, *file);
	if (files->loss_count > MAX_WARNINGS)
		log_warning("cannot keep %zu more binaries with samples; -v names them",
			    files->loss_count - MAX_WARNINGS);
}
