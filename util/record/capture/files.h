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
	bool explained; /* -v has told why it has no id */

	bool staged, held;
	bool at_risk; /* held as a descriptor, and it may well be overwritten or unmounted */
	uint64_t staging_size;
	uint64_t last_used_ns;
	struct keep_job *job;
};

/* The files that mappings with one name, inode and id have turned out to be. */
struct file_slot {
	struct file *latest, *unexamined;
};

struct files {
	struct keeper *keeper;
	VEC(struct file *) all, held;
	struct string_pool names;
	struct string_pool sighting_keys, version_keys, noted_keys;
	VEC(struct file_slot) by_sighting;
	VEC(struct file *) by_version, by_noted;
	struct outbuf key;
	uint64_t staging_size;
	uint64_t hit_count;
	uint64_t swept_ns; /* a file that was last used before this is no longer mapped */
	uint64_t now_ns; /* of the last poll */
};

void files_release(struct files *files);

static inline struct file *files_get(const struct files *files, uint32_t number)
{
	return files->all.items[number - 1];
}

/* Can a sample in it still change anything? */
static inline bool file_awaits_hit(const struct file *file)
{
	return !file->hit && file->fate != FILE_NOT_ELF;
}

/* The id to put in its MMAP2 records, or NULL. */
const struct build_id *file_short_id(const struct file *file);

/* Which file is this a mapping of? Takes hold of it if need be. */
struct file *files_identify(struct files *files, const struct sighting *sighting, bool long_lived);

/* Adds a binary that is not opened through a mapping: the kernel, a module or a vdso. */
struct file *files_add(struct files *files, enum binary_kind kind, const char *name);

/* Writes whatever note must precede this MMAP2 record, which is in its final form. */
void files_note_mapping(struct files *files, struct file *file, const struct record *record);
