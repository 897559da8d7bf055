#include "moved_text.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
	PROBE_SIZE = 1024,
	PROBE_COUNT = 16,
	/* Memory that is mapped writable and executable at once is reported before the code is copied in. */
	MAX_WAITS = 10,
	WAIT_US = 500,
};

enum likeness { SAME, DIFFERENT, NOT_YET_WRITTEN };

static bool is_blank(const uint8_t *bytes, size_t size)
{
	return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static enum likeness compare(int fd, int32_t tid, const struct mapping *part)
{
	uint64_t step = MAX((part->end - part->start) / PROBE_COUNT, PROBE_SIZE);
	bool saw_code = false;
	for (uint64_t at = 0; at + PROBE_SIZE <= part->end - part->start; at += step) {
		uint8_t original[PROBE_SIZE];
		uint8_t live[PROBE_SIZE];
		ssize_t size = fd_read_at(fd, original, PROBE_SIZE, part->offset + at);
		if (size <= 0)
			break;
		if (!process_read(tid, part->start + at, live, (size_t)size))
			return DIFFERENT;
		if (memcmp(original, live, (size_t)size) != 0)
			return is_blank(live, (size_t)size) ? NOT_YET_WRITTEN : DIFFERENT;
		saw_code |= !is_blank(original, (size_t)size);
	}
	return saw_code ? SAME : DIFFERENT;
}

static bool holds_copy(const struct file *file, const struct mapping *part, const struct mmap_record *anonymous)
{
	struct sighting sighting = file->sighting;
	sighting.mmap.tid = anonymous->tid;
	CLEANUP(opened_file_release) struct opened_file opened = { .fd = -1 };
	if (file->opened.fd < 0 && sighting_open(&sighting, &opened))
		return false;
	int fd = file->opened.fd < 0 ? opened.fd : file->opened.fd;
	enum likeness likeness = compare(fd, anonymous->tid, part);
	for (int i = 0; likeness == NOT_YET_WRITTEN && (anonymous->prot & PROT_WRITE) && i < MAX_WAITS; i++) {
		usleep(WAIT_US);
		likeness = compare(fd, anonymous->tid, part);
	}
	return likeness == SAME;
}

bool capture_finds_moved_text(const struct record *record)
{
	struct sighting sighting = { .mmap = record_mmap(record) };
	const struct mmap_record *mmap = &sighting.mmap;
	CLEANUP(opened_file_release) struct opened_file opened = { .fd = -1 };
	return mapping_inode(record, &sighting.inode) && !sighting_open(&sighting, &opened) && opened.is_elf &&
	       compare(opened.fd, mmap->tid,
		       &(struct mapping){ mmap->start, mmap->start + mmap->size, mmap->pgoff, 0 }) == SAME;
}

static const struct mapping *next_covered(const struct process *process, const struct mmap_record *anonymous,
					  const struct mapping *previous)
{
	const struct mapping *mapping = space_next(&process->space, previous ? previous->end : anonymous->start);
	return mapping && mapping->start < anonymous->start + anonymous->size ? mapping : nullptr;
}

bool is_moved_text(const struct files *files, const struct process *process, const struct mmap_record *anonymous)
{
	bool covers_any = false;
	for (const struct mapping *old = nullptr; (old = next_covered(process, anonymous, old)); covers_any = true) {
		struct mapping part = { .start = MAX(old->start, anonymous->start),
					.end = MIN(old->end, anonymous->start + anonymous->size) };
		part.offset = old->offset + (part.start - old->start);
		if (!holds_copy(files_get(files, old->binary), &part, anonymous))
			return false;
	}
	return covers_any;
}

bool covers_executable(const struct process *process, const struct mmap_record *anonymous)
{
	for (const struct mapping *old = nullptr; (old = next_covered(process, anonymous, old));)
		if (old->binary == process->executable)
			return true;
	return false;
}
