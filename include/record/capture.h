/*
 * capture: taking hold of binaries while they run. The recorder passes it every tracking record and shows it every
 * sample; capture repairs faults, writes the records and its notes, and caches what was hit. All calls come from the
 * thread that drains the rings; hashing and copying happen on threads of capture's own.
 */
#pragma once

#include "cache/finder.h"
#include "data/writer.h"
#include "record/owner.h"

enum fixup_mode { FIXUP_LIVE, FIXUP_END, FIXUP_OFF };

struct capture_options {
	struct finder_options finder; /* has the cache directory */
	const struct owner *owner; /* with whose rights the cache is used; null for our own */
	enum fixup_mode fixup;
	bool ids_in_mmap; /* --buildid-mmap */
	bool kernel_gives_ids; /* false before Linux 5.12: we supply them, and their absence is no fault */
	bool write_cache; /* not -N */
	bool write_id_feature; /* not -B */
	bool keep_all; /* --buildid-all */
};

struct capture;

/*
 * Call straight after writer_begin(), since it writes the summary. It borrows everything, and in the end adds the
 * BUILD_ID feature to `features`.
 */
struct capture *capture_new(const struct capture_options *options, struct writer *writer,
			    const struct event_list *events, struct features *features);
void capture_free(struct capture *capture);
DEFINE_FREEP(capture);

/*
 * Takes a record that is not a sample, from a tracking ring or synthesized, and writes it out. For an MMAP2, `inode`
 * is the mapped file's, or null if unknown.
 *
 * The recorder synthesizes mappings (the kernel, modules, and tasks already running) with device and inode and no id;
 * capture fills in their ids, and the vdso's, in every fixup mode, and none of that counts as a fault.
 */
void capture_record(struct capture *capture, const struct record *record, const struct inode_id *inode,
		    bool synthesized);

/*
 * A running task has anonymous code straight after a mapping of a file, and `record` is a synthesized MMAP2 that calls
 * it more of that file. Do the live bytes bear that out, as they do for text that was moved onto huge pages?
 */
bool capture_finds_moved_text(const struct record *record);

/*
 * Shows it a sample, which the recorder writes itself. The tracking rings have been drained since the sample was
 * taken, so its mappings are known.
 */
void capture_sample(struct capture *capture, const struct record *record);

/* The kernel dropped `count` tracking records between two times. The recorder then synthesizes its tasks again. */
void capture_lost(struct capture *capture, uint64_t count, uint64_t first_time, uint64_t last_time);

struct capture_status {
	/* A sample that has been written needs a fingerprint that has not: a pipe's round must not end yet. */
	bool notes_pending;
	/* A large file is held open until its first hit, so the sample rings should be drained every 10 ms. */
	bool wants_samples_soon;
};

/* Has a record since the last capture_poll() given cause to drain the sample rings within 10 ms? */
bool capture_became_urgent(const struct capture *capture);

/* Call after each pass over the sample rings. Writes the notes that have become known, and the summary. */
struct capture_status capture_poll(struct capture *capture);

/* Completes the cache, the notes and the summary. A binary that could not be kept is a warning. */
struct fault_stats capture_finish(struct capture *capture);
