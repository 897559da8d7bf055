#include "collect/collection.h"

#include "collect/unpack.h"

struct error *collection_open(const struct replay_options *options, struct collection *ret)
{
	struct replay_options opened = *options;
	TRY(archive_open_input(&opened.input, &opened.finder));
	return replay_open(&opened, &ret->replay);
}

static struct error *mark_hits(void *replay, const struct replay_sample *sample)
{
	replay_mark_hits(replay, sample);
	return nullptr;
}

struct build_id collected_id(const struct collected *binary)
{
	const struct identity *identity = &binary->identity;
	return build_id_for_perf(identity->id.size ? &identity->id : &identity->fingerprint.id);
}

static int compare_files(const struct collected *a, const struct collected *b)
{
	struct build_id ids[] = { collected_id(a), collected_id(b) };
	int order = strcmp(a->identity.path, b->identity.path);
	order = order ? order : memcmp(&ids[0], &ids[1], sizeof(ids[0]));
	return order ? order :
		       memcmp(&a->identity.fingerprint.content, &b->identity.fingerprint.content,
			      sizeof(struct hash128));
}

bool collected_same(const struct collected *a, const struct collected *b)
{
	return compare_files(a, b) == 0;
}

static int compare_collected(const void *left, const void *right)
{
	const struct collected *a = left;
	const struct collected *b = right;
	int order = compare_files(a, b);
	return order ? order : COMPARE(a->binary, b->binary);
}

struct error *collection_gather(struct collection *collection, enum collection_scope scope)
{
	struct replay *replay = collection->replay;
	TRY(replay_run(replay, &(struct replay_handler){ .sample = mark_hits, .context = replay }));
	collection->samples = replay_totals(replay)->samples;
	struct catalog *catalog = replay_catalog(replay);
	for (uint32_t i = 0; i < catalog_count(catalog); i++) {
		struct collected binary = { .binary = i, .hits = replay_hits(replay, i) };
		if (!binary.hits.hit && (scope == COLLECT_HIT || catalog_identity(catalog, i)->kind == BINARY_OTHER))
			continue;
		binary.identity = *catalog_complete(catalog, i, &binary.origin);
		if (binary.hits.hit || scope == COLLECT_MAPPED || binary.identity.id_source == ID_LATE)
			VEC_PUSH(&collection->binaries, binary);
	}
	VEC_SORT(&collection->binaries, compare_collected);
	return nullptr;
}

struct error *collection_read(const struct replay_options *options, enum collection_scope scope, struct collection *ret)
{
	TRY(collection_open(options, ret));
	return collection_gather(ret, scope);
}

void collection_release(struct collection *collection)
{
	VEC_RELEASE(&collection->binaries);
	replay_free(TAKE(collection->replay));
}
