#include "jit.h"

#include "base/clock.h"
#include "jit_map.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
	JITDUMP_MAGIC = 0x4A695444,
	LONGEST_CUT_LINE = 4096,
	NS_BETWEEN_COPIES_PER_BYTE = 100, /* a growing file costs us at most 10 MB of copying a second */
};

/* A runtime opens its map soon after its first code, and a short-lived one may take it away again. */
constexpr uint64_t EAGER_NS = NS_PER_SECOND;
constexpr uint64_t LOOK_INTERVAL_NS = NS_PER_SECOND / 5;
constexpr uint64_t COPY_INTERVAL_NS = NS_PER_SECOND / 2;

/* Until `done`, the job's thread owns it. */
struct copy_job {
	struct keeper *keeper;
	enum jit_format format;
	int fd;
	char name[sizeof("/tmp/perf-2147483647.map")]; /* for messages */
	bool partial, stored;
	struct fingerprint fingerprint;
	_Atomic bool done;
};

struct jit_source {
	int fd;
	struct file_version copied;
	bool copy_is_partial;
	bool has_partial_entry;
	struct hash128 partial_entry;
	uint64_t next_copy_ns;
	struct copy_job *job;
};

struct jit_watch {
	struct keeper *keeper;
	struct jit_map_place place;
	uint64_t time, began_ns, next_look_ns;
	bool hit, ended, reported;
	struct jit_source sources[JIT_DUMP + 1];
};

/*
 * A partial copy will be removed, so it must not be an entry that another recording ends with. One more newline makes
 * it differ from every whole copy, and readers of both formats pass over it.
 */
static struct error *mark_as_partial(int copy, enum jit_format format)
{
	off_t size = lseek(copy, 0, SEEK_END);
	if (format == JIT_MAP && size > 0) {
		char tail[LONGEST_CUT_LINE];
		off_t start = MAX(size - LONGEST_CUT_LINE, 0);
		ssize_t got = fd_read_at(copy, tail, sizeof(tail), (uint64_t)start);
		const char *newline = got > 0 ? memrchr(tail, '\n', (size_t)got) : nullptr;
		size = newline ? start + (newline + 1 - tail) : size; /* half a line would be half a name */
	}
	return size < 0 || ftruncate(copy, size) || pwrite(copy, "\n", 1, size) != 1 ?
		       error_errno(errno, "cannot write its copy") :
		       nullptr;
}

static struct error *store_copy(struct copy_job *job)
{
	const char *directory = job->keeper->cache_directory;
	CLEANUP(fd_closep) int copy = -1;
	TRY(store_stage(directory, job->fd, &copy));
	fd_closep(&job->fd);
	if (job->partial)
		TRY(mark_as_partial(copy, job->format));
	TRY(content_hash_compute(copy, &job->fingerprint.content));
	job->fingerprint.size = (uint64_t)lseek(copy, 0, SEEK_END);
	return store_add_staged(directory, &(struct store_entry){ .role = STORE_JIT, .fingerprint = job->fingerprint },
				copy);
}

static void run_job(void *context)
{
	struct copy_job *job = context;
	owner_enter(job->keeper->options->owner);
	struct error *err = store_copy(job);
	owner_leave(job->keeper->options->owner);
	fd_closep(&job->fd);
	job->stored = !err;
	keeper_report(job->keeper, err, job->name);
	job->done = true;
}

static void report_failure(struct jit_watch *watch, int number)
{
	if (number == ENOENT || watch->reported)
		return;
	watch->reported = true;
	CLEANUP(freep) char *name = xasprintf("the JIT names of process %d", watch->place.pid);
	keeper_report(watch->keeper, error_errno(number, "cannot open their file"), name);
}

static void copy_if_changed(struct jit_watch *watch, enum jit_format format, uint64_t now_ns)
{
	struct jit_source *source = &watch->sources[format];
	struct stat status;
	if (source->fd < 0 || source->job || (!watch->ended && now_ns < source->next_copy_ns) ||
	    fstat(source->fd, &status) || !status.st_size)
		return;
	struct file_version version = file_version_of(&status);
	if (file_version_equal(&version, &source->copied) && !(watch->ended && source->copy_is_partial))
		return;
	int fd = watch->ended ? fd_take(&source->fd) : fcntl(source->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return;
	source->copied = version;
	source->copy_is_partial = !watch->ended;
	source->next_copy_ns = now_ns + MAX(COPY_INTERVAL_NS, version.size * NS_BETWEEN_COPIES_PER_BYTE);
	source->job = xmalloc(sizeof(*source->job));
	*source->job =
		(struct copy_job){ .keeper = watch->keeper, .format = format, .fd = fd, .partial = !watch->ended };
	snprintf(source->job->name, sizeof(source->job->name), format == JIT_MAP ? "/tmp/perf-%d.map" : "jit-%d.dump",
		 watch->place.inner_pid);
	keeper_run(watch->keeper, version.size, run_job, source->job);
}

static void end_job(struct jit_watches *watches, struct jit_watch *watch, struct jit_source *source)
{
	CLEANUP(freep) struct copy_job *job = TAKE(source->job);
	if (!job->stored)
		return;
	struct hash128 content = job->fingerprint.content;
	struct note note = { .kind = NOTE_JIT,
			     .jit = { watch->place.pid, watch->place.inner_pid, job->format, watch->time,
				      job->fingerprint.size, content } };
	keeper_write_note(watches->keeper, &note);
	if (source->has_partial_entry && memcmp(&content, &source->partial_entry, sizeof(content)) != 0)
		VEC_PUSH(&watches->superseded, source->partial_entry);
	source->has_partial_entry = job->partial;
	source->partial_entry = content;
}

/* A map that has been deleted stays ours, and one that has been replaced gives way. */
static void look_for_map(struct jit_watch *watch)
{
	int fd = jit_map_open(&watch->place);
	if (fd < 0) {
		if (watch->sources[JIT_MAP].fd < 0 && watch->hit)
			report_failure(watch, errno);
		return;
	}
	fd_closep(&watch->sources[JIT_MAP].fd);
	watch->sources[JIT_MAP].fd = fd;
}

struct jit_watch *jit_watch_start(struct jit_watches *watches, int32_t pid, int32_t tid, uint64_t time,
				  uint64_t forked_wall_ns)
{
	if (!watches->keeper->cache_directory)
		return nullptr;
	struct jit_watch *watch = xmalloc(sizeof(*watch));
	*watch = (struct jit_watch){ .keeper = watches->keeper,
				     .time = time,
				     .began_ns = monotonic_ns(),
				     .sources = { { .fd = -1 }, { .fd = -1 } } };
	jit_map_place_init(&watch->place, pid, tid, forked_wall_ns);
	watches->keeper->became_urgent = true;
	look_for_map(watch);
	VEC_PUSH(&watches->all, watch);
	return watch;
}

bool jit_is_dump_name(const char *path)
{
	const char *name = path_base(path);
	return starts_with(name, "jit-") && (ends_with(name, ".dump") || ends_with(name, ".dump (deleted)"));
}

void jit_watch_add_dump(struct jit_watch *watch, const struct sighting *sighting)
{
	if (!watch)
		return;
	struct sighting growing = *sighting;
	growing.wall_ns = 0;
	CLEANUP(opened_file_release) struct opened_file dump;
	int failure = sighting_open(&growing, &dump);
	if (failure) {
		report_failure(watch, failure);
		return;
	}
	/* Some runtimes map the file before they write its header. */
	uint32_t magic = JITDUMP_MAGIC;
	if (fd_read_at(dump.fd, &magic, sizeof(magic), 0) < 0 || magic != JITDUMP_MAGIC)
		return;
	fd_closep(&watch->sources[JIT_DUMP].fd);
	watch->sources[JIT_DUMP].fd = fd_take(&dump.fd);
}

void jit_watch_hit(struct jit_watch *watch)
{
	watch->hit = true;
}

static void copy_sources(struct jit_watch *watch, uint64_t now_ns)
{
	copy_if_changed(watch, JIT_MAP, now_ns);
	copy_if_changed(watch, JIT_DUMP, now_ns);
}

/* Its last samples are not in yet, so its files are copied whether it has any or not. */
void jit_watch_end(struct jit_watch *watch)
{
	if (!watch || watch->ended)
		return;
	look_for_map(watch);
	jit_map_place_release(&watch->place);
	watch->ended = true;
	copy_sources(watch, 0);
}

static void watch_free(struct jit_watch *watch)
{
	for (size_t i = 0; i < ARRAY_SIZE(watch->sources); i++) {
		fd_closep(&watch->sources[i].fd);
		free(watch->sources[i].job);
	}
	jit_map_place_release(&watch->place);
	free(watch);
}

static void remove_superseded(struct jit_watches *watches)
{
	VEC_FOR_EACH (content, &watches->superseded) {
		owner_enter(watches->keeper->options->owner);
		store_remove(watches->keeper->cache_directory,
			     &(struct store_entry){ .role = STORE_JIT, .fingerprint.content = *content });
		owner_leave(watches->keeper->options->owner);
	}
	watches->superseded.count = 0;
}

/* Tells whether a copy is being made. */
static bool poll_watch(struct jit_watches *watches, struct jit_watch *watch, uint64_t now_ns, bool eager)
{
	for (size_t i = 0; i < ARRAY_SIZE(watch->sources); i++)
		if (watch->sources[i].job && watch->sources[i].job->done)
			end_job(watches, watch, &watch->sources[i]);
	if (!watch->ended && (eager || now_ns >= watch->next_look_ns)) {
		watch->next_look_ns = now_ns + LOOK_INTERVAL_NS;
		look_for_map(watch);
	}
	if (watch->hit || watch->ended)
		copy_sources(watch, now_ns);
	return watch->sources[JIT_MAP].job || watch->sources[JIT_DUMP].job;
}

struct capture_status jit_watches_poll(struct jit_watches *watches)
{
	remove_superseded(watches);
	struct capture_status status = {};
	uint64_t now_ns = monotonic_ns();
	size_t kept = 0;
	VEC_FOR_EACH (item, &watches->all) {
		struct jit_watch *watch = *item;
		bool eager = watch->sources[JIT_MAP].fd < 0 && now_ns - watch->began_ns < EAGER_NS;
		bool copying = poll_watch(watches, watch, now_ns, eager);
		status.notes_pending |= copying;
		status.wants_samples_soon |= copying || eager;
		if (watch->ended && !copying)
			watch_free(watch);
		else
			watches->all.items[kept++] = watch;
	}
	watches->all.count = kept;
	return status;
}

void jit_watches_finish(struct jit_watches *watches)
{
	VEC_FOR_EACH (watch, &watches->all)
		if ((*watch)->hit)
			jit_watch_end(*watch);
	while (jit_watches_poll(watches).notes_pending)
		keeper_wait(watches->keeper);
	/* The notes must be safe in the file before the copies that older notes point to go. */
	CLEANUP(error_freep)
	struct error *err = watches->superseded.count ? writer_flush(watches->keeper->writer) : nullptr;
	if (!err)
		remove_superseded(watches);
}

void jit_watches_release(struct jit_watches *watches)
{
	VEC_FOR_EACH (watch, &watches->all)
		watch_free(*watch);
	VEC_RELEASE(&watches->all);
	VEC_RELEASE(&watches->superseded);
}
