#include "claims.h"

void claims_release(struct claims *claims)
{
	string_pool_release(&claims->pairs);
	string_pool_release(&claims->bound);
	VEC_RELEASE(&claims->by_pair);
	outbuf_release(&claims->key);
}

/* Valid until the next call. */
static struct pair_claims *claims_of_pair(struct claims *claims, const uint8_t *identity, const char *name)
{
	claims->key.size = 0;
	outbuf_write(&claims->key, identity, MMAP2_IDENTITY_SIZE);
	outbuf_string(&claims->key, name);
	uint32_t index = string_pool_add(&claims->pairs, claims->key.data, claims->key.size);
	if (index == claims->by_pair.count)
		VEC_PUSH(&claims->by_pair, (struct pair_claims){});
	return &claims->by_pair.items[index];
}

static const struct outbuf *spell_mapping(struct claims *claims, struct mapping_key mapping)
{
	uint64_t words[] = { (uint32_t)mapping.pid, mapping.start, mapping.time };
	claims->key.size = 0;
	outbuf_write(&claims->key, words, sizeof(words));
	return &claims->key;
}

bool claims_take_note(struct claims *claims, const struct note *note)
{
	if (note->kind == NOTE_BINDING) {
		const struct outbuf *key = spell_mapping(claims, note->binding.mapping);
		string_pool_add(&claims->bound, key->data, key->size);
	}
	if (note->kind != NOTE_FILE)
		return true;
	struct pair_claims *pair = claims_of_pair(claims, note->file.identity, note->file.name);
	if (!pair->read.number)
		pair->read = (struct file_number){ note->file.number, note->file.has_no_id };
	if (!pair->written.number)
		pair->written = pair->read;
	return pair->written.number == note->file.number;
}

void claims_follow_mapping(struct claims *claims, const struct record *original, const uint8_t *identity,
			   struct writer *writer)
{
	if (!claims->by_pair.count || original->type != RECORD_MMAP2)
		return;
	struct mmap_record mapping = record_mmap(original);
	struct file_number file = claims_of_pair(claims, original->bytes + MMAP2_IDENTITY_OFFSET, mapping.name)->read;
	struct pair_claims *pair = claims_of_pair(claims, identity, mapping.name);
	if (!file.number || file.number == pair->written.number)
		return;
	struct mapping_key key = { mapping.pid, mapping.start, original->time };
	const struct outbuf *spelled = spell_mapping(claims, key);
	if (string_pool_find(&claims->bound, spelled->data, spelled->size) != NO_INDEX)
		return;

	struct note note = { .kind = NOTE_BINDING, .binding = { file.number, file.has_no_id, key } };
	if (!pair->written.number) {
		pair->written = file;
		note = (struct note){ .kind = NOTE_FILE,
				      .file = { file.number, file.has_no_id, .name = mapping.name } };
		memcpy(note.file.identity, identity, MMAP2_IDENTITY_SIZE);
	}
	struct note_buffer buffer;
	writer_add(writer, note_encode(&note, &buffer));
}
