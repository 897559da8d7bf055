/* The look-up of JIT maps and jitdumps, which have no id: only their times tie them to a process. */
#include "base/clock.h"
#include "base/file.h"
#include "search.h"

#include <inttypes.h>

/* A file's times lag the wall clock by up to a timer tick, and a process's start is known no better. */
constexpr int64_t TICK_NS = (int64_t)NS_PER_SECOND / 100;
/* How long after a recording its pids are taken not to have been reused. */
constexpr int64_t JUST_AFTER_NS = 600 * (int64_t)NS_PER_SECOND;

static struct found_file *slot_of(struct search *search, enum jit_format format)
{
	return format == JIT_MAP ? &search->found->code : &search->found->debug;
}

static bool is_captured_content(const struct jit_capture *capture, const struct candidate *candidate)
{
	struct stat status;
	struct stamp stamp;
	if (!capture->present || fstat(candidate->fd, &status) || (uint64_t)status.st_size != capture->size)
		return false;
	if (!candidate->cached || !layout_read_stamp(candidate->path, &status, &stamp)) {
		CLEANUP(error_freep) struct error *err = content_hash_compute(candidate->fd, &stamp.content);
		if (err)
			return false;
	}
	return hash128_equal(stamp.content, capture->content);
}

static bool find_cached(struct search *search, enum jit_format format, enum store_role role, struct hash128 key)
{
	CLEANUP(cached_files_release)
	struct cached_files files = list_cached(search, &(struct entry_key){ .content = key }, role);
	CANDIDATE(candidate);
	VEC_FOR_EACH (file, &files) {
		if (!open_cached(search, file, false, &candidate))
			continue;
		if (role != STORE_JIT || is_captured_content(&search->identity->jit[format], &candidate))
			return accept_file(search, &candidate, slot_of(search, format));
		refuse(search, candidate.path, "its content is not what was recorded");
	}
	return false;
}

static bool check_writer(struct search *search, const struct candidate *candidate)
{
	const struct identity *identity = search->identity;
	const struct origin *origin = search->origin;
	int64_t written = statx_time_ns(candidate->status.stx_mtime);
	const char *earlier = "it is older than the process, so an earlier one with that pid wrote it";
	const char *later = "it was written after the process had ended";
	if (!origin->same_machine)
		return refuse(search, candidate->path, "the recording is from another machine");
	if (identity->process_start &&
	    origin_order(origin, written + TICK_NS, identity->process_start) <= TIME_PERHAPS_BEFORE)
		return refuse(search, candidate->path, "%s", earlier);
	uint64_t end = identity->process_end ?: identity->exit_time;
	struct live_process process;
	bool lives = find_live_process(search, &process);
	/* A main thread may exit while the others go on. */
	if (lives && process.start_ns <= origin->end_ns && !identity->process_end)
		return written + TICK_NS >= process.start_ns || refuse(search, candidate->path, "%s", earlier);
	if ((end && origin_order(origin, written - TICK_NS, end) == TIME_AFTER) ||
	    (lives && !end && written + TICK_NS >= process.start_ns) ||
	    (!origin->same_boot && written > origin->end_ns))
		return refuse(search, candidate->path, "%s", later);
	if (!identity->process_start && origin_order(origin, written + TICK_NS, 0) != TIME_TOO_CLOSE &&
	    origin_order(origin, written + TICK_NS, 0) != TIME_AFTER) {
		/* Our recorder would have captured it, had it been this process's. */
		if ((origin->by_idperf && !identity->jit[JIT_MAP].present) ||
		    (origin->same_boot && written < boot_time_ns()))
			return refuse(search, candidate->path, "%s", earlier);
		search->found->unverified = true;
	}
	search->found->unverified |= written > origin->end_ns + JUST_AFTER_NS;
	if (!end && identity->end_may_follow && origin_order(origin, written, origin->span.last) != TIME_BEFORE)
		search->found->unverified = true;
	return true;
}

static bool try_written(struct search *search, enum jit_format format, const struct root *root, const char *path)
{
	CANDIDATE(candidate);
	if (!open_file(search, root, path, &candidate))
		return false;
	if (!is_captured_content(&search->identity->jit[format], &candidate)) {
		if (search->finder->options.symfs)
			search->found->unverified = true;
		else if (!check_writer(search, &candidate))
			return false;
	}
	return accept_file(search, &candidate, slot_of(search, format));
}

static bool find_written(struct search *search, enum jit_format format)
{
	const struct identity *identity = search->identity;
	const char *path = format == JIT_MAP ? identity->path : identity->jitdump_path;
	if (!path)
		return false;
	struct live_process process;
	if (find_live_process(search, &process) && process.start_ns <= search->origin->end_ns) {
		const char *inner =
			format == JIT_MAP ? SEARCH_PRINTF(search, "/tmp/perf-%d.map", process.inner_pid) : path;
		if (open_process_root(search) && try_written(search, format, &search->process_root, inner))
			return true;
	}
	return try_written(search, format, &search->finder->root, path);
}

/* Stands for one process of one recording, wherever that is read. */
static struct hash128 process_key(struct search *search)
{
	const struct identity *identity = search->identity;
	const char *text = SEARCH_PRINTF(search, "%s %d %" PRIu64 " %" PRIu64 " %" PRIx64 " %" PRIu64,
					 search->origin->hostname ?: "", identity->pid, identity->process_start,
					 identity->mapped_time, identity->start,
					 search->origin->by_idperf ? (uint64_t)search->origin->start_ns : 0);
	return (struct hash128){ hash_bytes(text, strlen(text)), hash_bytes(text, strlen(text) + 1) };
}

void find_jit(struct search *search)
{
	const struct identity *identity = search->identity;
	struct found *found = search->found;
	found->process_key = process_key(search);
	for (enum jit_format format = JIT_MAP; format <= JIT_DUMP; format++) {
		const struct jit_capture *capture = &identity->jit[format];
		if ((capture->present && find_cached(search, format, STORE_JIT, capture->content)) ||
		    find_written(search, format))
			continue;
		if (format == JIT_MAP || identity->jitdump_path)
			find_cached(search, format, format == JIT_MAP ? STORE_LATE_MAP : STORE_LATE_DUMP,
				    found->process_key);
	}
	bool refused = false;
	VEC_FOR_EACH (attempt, &found->attempts)
		refused |= attempt->refusal && !attempt->absent;
	if (identity->jit[JIT_MAP].present || identity->jit[JIT_DUMP].present) {
		found->cause = "the JIT map that was captured is not in this cache";
		if (search->origin->same_machine && search->origin->owner != 0)
			found->advice = "report with the cache that the recorder used";
	} else if (refused) {
		found->advice = "to use it anyway, put it under DIR and pass --symfs DIR";
	} else {
		found->cause = "no JIT map of this process was found";
		found->advice = "have it write one (node --perf-basic-prof, jcmd PID Compiler.perfmap, python -X perf)";
	}
}
