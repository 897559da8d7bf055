#include "files.h"

#include "holding.h"

#include <errno.h>

enum { DROPPED_NOTE_BITS = 1 << 22 };

static void file_free(struct file *file)
{
	if (file->job)
		opened_file_release(&file->job->file);
	opened_file_release(&file->opened);
	free(file->job);
	free((char *)file->sighting.mmap.name);
	free(file);
}

static void index_release(struct file_index *index)
{
	string_pool_release(&index->keys);
	VEC_RELEASE(&index->slots);
}

void files_release(struct files *files)
{
	VEC_FOR_EACH (file, &files->all)
		file_free(*file);
	VEC_RELEASE(&files->all);
	VEC_RELEASE(&files->held);
	u64_map_release(&files->by_number);
	index_release(&files->by_sighting);
	index_release(&files->by_version);
	index_release(&files->by_note);
	free(files->dropped_notes);
	outbuf_release(&files->key);
}

const struct build_id *file_short_id(const struct file *file)
{
	const struct build_id *id = &file->opened.id;
	return id->size && id->size <= BUILD_ID_PERF_SIZE ? id : nullptr;
}

struct file *files_add(struct files *files, enum binary_kind kind, const char *name)
{
	struct file *file = xmalloc(sizeof(*file));
	*file = (struct file){
		.number = ++files->last_number, .kind = kind, .sighting.mmap.name = xstrdup(name), .opened.fd = -1
	};
	u64_map_ensure(&files->by_number, file->number, files->all.count);
	VEC_PUSH(&files->all, file);
	return file;
}

/* The slot for some bytes, an id, which may be null, and a name. It leaves their key in `files->key`. */
static struct file_slot *find_slot(struct files *files, struct file_index *index, const void *bytes, size_t size,
				   const struct build_id *id, const char *name)
{
	files->key.size = 0;
	outbuf_write(&files->key, bytes, size);
	if (id)
		outbuf_write(&files->key, id, offsetof(struct build_id, bytes) + id->size);
	outbuf_string(&files->key, name);
	uint32_t number = string_pool_add(&index->keys, files->key.data, files->key.size);
	if (number == index->slots.count)
		VEC_PUSH(&index->slots, (struct file_slot){});
	return &index->slots.items[number];
}

static size_t dropped_note_bit(const char *key, size_t size)
{
	return hash_bytes(key, size) % DROPPED_NOTE_BITS;
}

static struct file *unless_forgotten(struct file *file)
{
	return file && !file->forgotten ? file : nullptr;
}

/* `dropped` may be null. */
static void prune_index(struct file_index *index, uint8_t *dropped)
{
	struct file_index pruned = {};
	for (size_t i = 0; i < index->slots.count; i++) {
		const struct pooled_string *key = &index->keys.strings.items[i];
		const struct file_slot *old = &index->slots.items[i];
		struct file_slot slot = { unless_forgotten(old->latest), unless_forgotten(old->unexamined) };
		if (slot.latest || slot.unexamined) {
			string_pool_add(&pruned.keys, key->text, key->length);
			VEC_PUSH(&pruned.slots, slot);
		} else if (dropped) {
			setbit(dropped, dropped_note_bit(key->text, key->length));
		}
	}
	index_release(index);
	*index = pruned;
}

void files_forget(struct files *files)
{
	if (!files->dropped_notes)
		files->dropped_notes = xcalloc(DROPPED_NOTE_BITS / NBBY, 1);
	prune_index(&files->by_sighting, nullptr);
	prune_index(&files->by_version, nullptr);
	prune_index(&files->by_note, files->dropped_notes);
	size_t kept = 0;
	VEC_FOR_EACH (item, &files->all) {
		struct file *file = *item;
		if (file->forgotten) {
			u64_map_remove(&files->by_number, file->number);
			file_free(file);
		} else {
			*u64_map_ensure(&files->by_number, file->number, 0) = kept;
			files->all.items[kept++] = file;
		}
	}
	files->remembered_count = files->all.count = kept;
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
		holding_take(files, file, &(struct opened_file){ .fd = -1 }, ARRIVAL_OTHER);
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
	/* One file is sighted in several ways: with and without its id, and in /proc without its generation. */
	struct file_slot *version = find_slot(files, &files->by_version, &opened->version, sizeof(opened->version),
					      &opened->id, sighting->mmap.name);
	struct file **same = &version->latest;
	uint64_t generation = *same ? (*same)->sighting.inode.generation : 0;
	if (!*same || (generation && sighting->inode.generation && generation != sighting->inode.generation)) {
		struct file *missed = slot->unexamined;
		bool was_this = missed && !missed->examined && opened->version.changed_ns < missed->sighting.wall_ns;
		*same = was_this ? missed : files_add(files, BINARY_FILE, sighting->mmap.name);
	}
	return slot->latest = *same;
}

struct file *files_identify(struct files *files, const struct sighting *sighting, enum arrival arrival)
{
	struct file_slot *slot = find_slot(files, &files->by_sighting, &sighting->inode, sizeof(sighting->inode),
					   &sighting->id, sighting->mmap.name);
	struct file *file = slot->latest;
	if (!file || holding_needs_descriptor(file) || !sighting_is_of(sighting, &file->opened.version)) {
		CLEANUP(opened_file_release) struct opened_file opened;
		int failure = holding_open(files, sighting, &opened);
		file = failure ? identify_unopened(files, slot, sighting, failure) :
				 identify_opened(files, slot, sighting, &opened);
		if (!failure && holding_needs_descriptor(file))
			holding_take(files, file, &opened, arrival);
	}
	remember_sighting(files, file, sighting);
	return file;
}

void files_note_mapping(struct files *files, struct file *file, const struct record *record)
{
	struct mmap_record mmap = record_mmap(record);
	const uint8_t *identity = record->bytes + MMAP2_IDENTITY_OFFSET;
	bool has_no_id = file->examined && !file_short_id(file);
	struct file_slot *slot = find_slot(files, &files->by_note, identity, MMAP2_IDENTITY_SIZE, nullptr, mmap.name);
	if (slot->latest == file)
		return;
	/* There must be no second NOTE_FILE for a key, while a binding is never wrong. */
	if (!slot->latest && !(files->dropped_notes &&
			       isset(files->dropped_notes, dropped_note_bit(files->key.data, files->key.size)))) {
		slot->latest = file;
		struct note note = { .kind = NOTE_FILE,
				     .file = { .number = file->number, .has_no_id = has_no_id, .name = mmap.name } };
		memcpy(note.file.identity, identity, MMAP2_IDENTITY_SIZE);
		keeper_write_note(files->keeper, &note);
	} else {
		struct note note = { .kind = NOTE_BINDING,
				     .binding = { file->number, has_no_id, { mmap.pid, mmap.start, record->time } } };
		keeper_write_note(files->keeper, &note);
	}
}
