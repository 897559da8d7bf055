#include "cache/inode.h"
#include "search.h"

#include "base/clock.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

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

/* Is the recorded mapping what a loader would make of one of the file's code segments? */
static bool mapping_fits(const struct identity *identity, const struct candidate *candidate)
{
	uint64_t page = (uint64_t)getpagesize(), end = identity->pgoff + identity->size;
	/* From the start, a file may be mapped whole, or to reserve its addresses. */
	if (!identity->executable || !identity->pgoff)
		return true;
	uint64_t code_start = UINT64_MAX, code_end = 0;
	GElf_Phdr segment;
	for (int index = 0; elf_file_next_segment(&candidate->elf, PT_LOAD, &index, &segment);) {
		if (!(segment.p_flags & PF_X))
			continue;
		uint64_t segment_start = segment.p_offset - segment.p_offset % page;
		uint64_t segment_end = ALIGN_UP(segment.p_offset + segment.p_filesz, page);
		if (identity->pgoff == segment_start && end == segment_end)
			return true;
		code_start = MIN(code_start, segment_start);
		code_end = MAX(code_end, segment_end);
	}
	/* One that was there before the recording may since have been split, or joined with its neighbour. */
	return !identity->mapped_time && identity->pgoff >= code_start && end <= code_end;
}

/* `cp -p` moves only the ctime, as a link does. And an odd mapping alone may be the program's own doing. */
static bool refuse_as_backdated(struct search *search, const struct candidate *candidate)
{
	const struct identity *identity = search->identity;
	if (mapping_fits(identity, candidate) ||
	    origin_order(search->origin, statx_time_ns(candidate->status.stx_ctime), identity->mapped_time) !=
		    TIME_AFTER)
		return false;
	return !refuse(search, candidate->path,
		       "it changed after it was mapped, and its code is not of the size that was mapped");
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
	if (refuse_as_backdated(search, candidate))
		return false;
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
	if (order >= TIME_TOO_CLOSE)
		return !refuse_as_newer(search, candidate, order);
	return refuse_as_backdated(search, candidate);
}
