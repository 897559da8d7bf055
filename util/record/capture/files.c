#include "files.h"

#include "holding.h"

#include <errno.h>

void files_release(struct files *files)
{
	VEC_FOR_EACH (file, &files->all) {
		if ((*file)->job)
			opened_file_release(&(*file)->job->file);
		opened_file_release(&(*file)->opened);
		free((*file)->job);
		free(*file);
	}
	VEC_RELEASE(&files->all);
	VEC_RELEASE(&files->held);
	VEC_RELEASE(&files->by_sighting);
	VEC_RELEASE(&files->by_version);
	VEC_RELEASE(&files->by_noted);
	string_pool_release(&files->names);
	string_pool_release(&files->sighting_keys);
	string_pool_release(&files->version_keys);
	string_pool_release(&files->noted_keys);
	outbuf_release(&files->key);
}

const struct build_id *file_short_id(const struct file *file)
{
	const struct build_id *id = &file->opened.id;
	return id->size && id->size <= BUILD_ID_PERF_SIZE ? id : NULL;
}

struct file *files_add(struct files *files, enum binary_kind kind, const char *name)
{
	struct file *file = xmalloc(sizeof(*file));
	*file = (struct file){ .number = (uint32_t)files->all.count + 1,
			       .kind = kind,
			       .sighting.mmap.name = string_pool_intern(&files->names, name),
			       .opened.fd = -1 };
	VEC_PUSH(&files->all, file);
	return file;
}

/* Numbers the distinct triples of some bytes, an id and a name. */
static uint32_t number_key(struct files *files, struct string_pool *pool, const void *bytes, size_t size,
			   const struct build_id *id, const char *name)
{
	files->key.size = 0;
	outbuf_write(&files->key, bytes, size);
	if (id)
		outbuf_write(&files->key, id, offsetof(struct build_id, bytes) + id->size);
	outbuf_string(&files->key, name);
	return string_pool_add(pool, files->key.data, files->key.size);
}

static struct file_slot *slot_for_sighting(struct files *files, const struct sighting *sighting)
{
	uint32_t index = number_key(files, &files->sighting_keys, &sighting->inode, sizeof(sighting->inode),
				    &sighting->id, sighting->mmap.name);
	if (index == files->by_sighting.count)
		VEC_PUSH(&files->by_sighting, (struct file_slot){ 0 });
	return &files->by_sighting.items[index];
}

/* One file has several sighting keys: with and without its id, and from /proc without its generation. */
static struct file **slot_for_version(struct files *files, const struct opened_file *opened, const char *name)
{
	uint32_t index =
		number_key(files, &files->version_keys, &opened->version, sizeof(opened->version), &opened->id, name);
	if (index == files->by_version.count)
		VEC_PUSH(&files->by_version, NULL);
	return &files->by_version.items[index];
}

static void remember_sighting(struct files *files, struct file *file, const struct sighting *sighting)
{
	struct sighting earlier = file->sighting;
	file->sighting = *sighting;
	file->sighting.mmap.name = earlier.mmap.name;
	if (earlier.wall_ns)
		file->sighting.wall_ns = earlier.wall_ns;
	file->last_used_ns = files->now_ns;
}

static struct file *identify_unopened(struct files *files, struct file_slot *slot, const struct sighting *sighting,
				      int failure)
{
	/* The same inode with the same id is what we saw before. Without an id, it may have been overwritten. */
	if (slot->latest && (sighting->id.size || slot->latest->fate == FILE_NOT_ELF))
		return slot->latest;
	if (!slot->unexamined || slot->unexamined->examined)
		slot->unexamined = files_add(files, BINARY_FILE, sighting->mmap.name);
	struct file *file = slot->unexamined;
	file->failure = failure;
	if (failure == ENODEV) {
		holding_take(files, file, &(struct opened_file){ .fd = -1 }, false);
		slot->latest = file;
	}
	return file;
}

static struct file *identify_opened(struct files *files, struct file_slot *slot, const struct sighting *sighting,
				    struct opened_file *opened)
{
	/* Data files change all the time, and there is nothing to tell their versions apart for. */
	if (!opened->is_elf && slot->latest && slot->latest->fate == FILE_NOT_ELF)
		return slot->latest;
	struct file **same = slot_for_version(files, opened, sighting->mmap.name);
	uint64_t generation = *same ? (*same)->sighting.inode.generation : 0;
	if (!*same || (generation && sighting->inode.generation && generation != sighting->inode.generation)) {
		struct file *missed = slot->unexamined;
		bool was_this = missed && !missed->examined && opened->version.changed_ns < missed->sighting.wall_ns;
		*same = was_this ? missed : files_add(files, BINARY_FILE, sighting->mmap.name);
	}
	return slot->latest = *same;
}

struct file *files_identify(struct files *files, const struct sighting *sighting, bool long_lived)
{
	struct file_slot *slot = slot_for_sighting(files, sighting);
	struct file *file = slot->latest;
	if (!file || holding_needs_descriptor(file) || !sighting_is_of(sighting, &file->opened.version)) {
		CLEANUP(opened_file_release) struct opened_file opened;
		int failure = holding_open(files, sighting, &opened);
		file = failure ? identify_unopened(files, slot, sighting, failure) :
				 identify_opened(files, slot, sighting, &opened);
		if (!failure && holding_needs_descriptor(file))
			holding_take(files, file, &opened, long_lived);
	}
	remember_sighting(files, file, sighting);
	return file;
}

void files_note_mapping(struct files *files, struct file *file, const struct record *record)
{
	struct mmap_record mmap = record_mmap(record);
	const uint8_t *identity = record->bytes + MMAP2_IDENTITY_OFFSET;
	bool has_no_id = file->examined && !file_short_id(file);
	uint32_t index = number_key(files, &files->noted_keys, identity, MMAP2_IDENTITY_SIZE, NULL, mmap.name);
	if (index == files->by_noted.count) {
		VEC_PUSH(&files->by_noted, file);
		struct note note = { .kind = NOTE_FILE,
				     .file = { .number = file->number, .has_no_id = has_no_id, .name = mmap.name } };
		memcpy(note.file.identity, identity, MMAP2_IDENTITY_SIZE);
		keeper_write_note(files->keeper, &note);
	} else if (files->by_noted.items[index] != file) {
		struct note note = { .kind = NOTE_BINDING,
				     .binding = { file->number, has_no_id, { mmap.pid, mmap.start, record->time } } };
		keeper_write_note(files->keeper, &note);
	}
}
