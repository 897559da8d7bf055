/*
 * files: the distinct binaries that a recording meets, and what becomes of each. A file is held from when it is first
 * mapped, as a staged copy or else as a descriptor, until a sample touches it or nothing maps it any more.
 */
#pragma once

#include "base/table.h"
#include "keeper.h"

struct file {
	uint32_t number; /* in the notes */
	enum binary_kind kind;
	struct sighting sighting; /* the way back to it: the latest mapping, with the time of the first */
	bool examined; /* `opened` tells its version and id, even once its descriptor is closed */
	struct opened_file opened;
	enum file_fate fate; /* as the notes tell it */
	struct fingerprint fingerprint; /* with FILE_FINGERPRINTED */
	int failure; /* errno: why we do not have it */
	bool foreign; /* its name did not lead us to it */
	bool hit;
	bool forgotten;
	bool explained; /* -v has told why it has no id */

	bool staged, held;
	bool at_risk; /* held as a descriptor, and it may well be overwritten or unmounted */
	uint64_t staging_size;
	uint64_t last_used_ns;
	struct keep_job *job;
};

/* How a file came to be mapped, which tells how likely it is to be hit, and to go soon. */
enum arrival { ARRIVAL_BEFORE_RECORDING, ARRIVAL_EXECUTED, ARRIVAL_OTHER };

/* The files that a key has turned out to stand for. */
struct file_slot {
	struct file *latest, *unexamined;
};

struct file_index {
	struct string_pool keys;
	VEC(struct file_slot) slots;
};

struct files {
	struct keeper *keeper;
	VEC(struct file *) all, held;
	uint32_t last_number;
	struct u64_map by_number; /* to an index in `all` */
	struct file_index by_sighting; /* name, inode and the kernel's id */
	struct file_index by_version; /* name, version and id */
	struct file_index by_note; /* name and identity bytes, as in a NOTE_FILE */
	uint8_t *dropped_notes; /* a bit for the hash of each key that has left `by_note` */
	size_t remembered_count; /* of `all`, when files were last forgotten */
	size_t loss_count; /* of files that were hit and not kept */
	struct outbuf key;
	uint64_t staging_size;
	uint64_t hit_count;
	uint64_t swept_ns; /* a file that was last used before this is no longer mapped */
	uint64_t now_ns; /* of the last poll */
};

void files_release(struct files *files);

/* Of a file that is mapped, and so cannot have been forgotten. */
static inline struct file *files_get(const struct files *files, uint32_t number)
{
	return files->all.items[*u64_map_find(&files->by_number, number)];
}

/* Can a sample in it still change anything? */
static inline bool file_awaits_hit(const struct file *file)
{
	return !file->hit && file->fate != FILE_NOT_ELF;
}

/* The id to put in its MMAP2 records, or null. */
const struct build_id *file_short_id(const struct file *file);

/* Which file is this a mapping of? Takes hold of it if need be. */
struct file *files_identify(struct files *files, const struct sighting *sighting, enum arrival arrival);

/* Adds a binary that is not opened through a mapping: the kernel, a module or a vdso. */
struct file *files_add(struct files *files, enum binary_kind kind, const char *name);

/*
 * Frees the files whose `forgotten` is set, so that a stream of new binaries takes no more and more memory. One that
 * comes back is a new file.
 */
void files_forget(struct files *files);

/* Writes whatever note must precede this MMAP2 record, which is in its final form. */
void files_note_mapping(struct files *files, struct file *file, const struct record *record);
