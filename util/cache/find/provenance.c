#include "cache/inode.h"
#include "search.h"

#include "base/clock.h"

#include <linux/magic.h>
#include <sys/statfs.h>

static bool has_birth_time(const struct statx *status)
{
	return (status->stx_mask & STATX_BTIME) && status->stx_btime.tv_sec;
}

/* When its present bytes came to be. A change of ctime tells nothing, since perf's own hard links cause one. */
static int64_t written_ns(const struct statx *status)
{
	int64_t modified = statx_time_ns(status->stx_mtime);
	int64_t changed = statx_time_ns(status->stx_ctime);
	/* No write is later than the last change, whatever time an unpacked file was given. */
	return MAX(MIN(modified, changed), has_birth_time(status) ? statx_time_ns(status->stx_btime) : 0);
}

static enum time_order order_of_writing(const struct search *search, const struct candidate *candidate)
{
	return origin_order(search->origin, written_ns(&candidate->status), search->identity->mapped_time);
}

static bool refuse_as_newer(struct search *search, const struct candidate *candidate, enum time_order order)
{
	return refuse(search, candidate->path,
		      order == TIME_AFTER ?
			      "it was overwritten after it was mapped" :
			      "it was written at about the time it was mapped, and may have changed since");
}

/* tmpfs hands its device and inode numbers out again, so only a file that is older than the mapping is the same. */
static bool number_may_be_reused(const struct search *search, const struct candidate *candidate)
{
	struct statfs system;
	return fstatfs(candidate->fd, &system) == 0 && system.f_type == TMPFS_MAGIC && !candidate->foreign &&
	       !(search->origin->same_boot && has_birth_time(&candidate->status));
}

bool check_provenance(struct search *search, const struct candidate *candidate)
{
	const struct identity *identity = search->identity;
	bool comparable = search->origin->same_machine && !identity->guest;
	enum inode_match match =
		comparable && identity->inode.inode ? inode_compare(&identity->inode, candidate->fd) : INODE_DIFFERS;
	if (match == INODE_DIFFERS && search->finder->options.symfs) {
		search->found->unverified = true;
		return true;
	}
	if (!comparable)
		return refuse(search, candidate->path,
			      "the recording is from another machine and has no build id for it");
	if (identity->inode.inode && match == INODE_DIFFERS)
		return refuse(search, candidate->path,
			      "it is not the file that was mapped (another inode: rebuilt or replaced)");
	enum time_order order = identity->fate == FILE_CHANGED ? TIME_AFTER : order_of_writing(search, candidate);
	if (order >= TIME_TOO_CLOSE)
		return refuse_as_newer(search, candidate, order);
	search->found->unverified = order == TIME_PERHAPS_BEFORE || match == INODE_DIFFERS ||
				    (match == INODE_SAME_NUMBER && number_may_be_reused(search, candidate));
	return true;
}

bool disproves_late_id(struct search *search, const struct candidate *candidate)
{
	const struct identity *identity = search->identity;
	bool was_mapped = !identity->inode.inode || inode_is_file(&identity->inode, candidate->fd);
	/* What came after the recording had ended is not what perf read. */
	int64_t written = written_ns(&candidate->status);
	int64_t arrived = has_birth_time(&candidate->status) ? statx_time_ns(candidate->status.stx_btime) : written;
	if ((was_mapped ? written : arrived) > search->origin->end_ns)
		return false;
	if (!was_mapped)
		return !refuse(search, candidate->path,
			       "perf took the build id from it, but another file had been mapped");
	enum time_order order = order_of_writing(search, candidate);
	return order >= TIME_TOO_CLOSE && !refuse_as_newer(search, candidate, order);
}
