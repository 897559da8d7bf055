#include "path_ids.h"

#include "base/log.h"

enum { HOST_PID = -1 };

/* What the candidates at one path have in common. */
struct agreement {
	const struct identity *identity; /* of one that needs an entry, or null */
	struct build_id id;
	bool doubtful, contradictory;
};

void path_ids_release(struct path_ids *list)
{
	string_pool_release(&list->paths);
	string_pool_release(&list->known_paths);
	VEC_RELEASE(&list->entries);
	VEC_RELEASE(&list->known_ids);
}

struct error *path_ids_trust(struct path_ids *list, const struct string_list *lines)
{
	VEC_FOR_EACH (line, lines) {
		size_t id_length = strcspn(*line, " \t");
		const char *path = *line + id_length + strspn(*line + id_length, " \t");
		CLEANUP(freep) char *hex = xstrndup(*line, id_length);
		struct build_id id;
		if (!*path || !build_id_parse(hex, &id) || !id.size)
			return error_new(ERROR_USAGE, "--known-build-ids wants a build id in hex and a path, not '%s'",
					 *line);
		uint32_t index = string_pool_add(&list->known_paths, path, strlen(path));
		if (index == list->known_ids.count)
			VEC_PUSH(&list->known_ids, id);
		if (!build_id_equal(&list->known_ids.items[index], &id))
			return error_new(ERROR_USAGE, "--known-build-ids gives '%s' two different ids", path);
	}
	return nullptr;
}

static uint32_t number_of_path(struct path_ids *list, const char *path)
{
	uint32_t index = string_pool_add(&list->paths, path, strlen(path));
	if (index == list->entries.count)
		VEC_PUSH(&list->entries, (struct path_entry){ .entry.name = list->paths.strings.items[index].text });
	return index;
}

void path_ids_read(struct path_ids *list, struct cursor entries, bool is_record)
{
	for (struct build_id_entry entry; build_id_entry_next(&entries, &entry);) {
		uint32_t number = number_of_path(list, entry.name);
		struct path_entry *known = &list->entries.items[number];
		known->is_in_input_record |= is_record;
		entry.name = known->entry.name;
		if (!known->entry.id.size)
			known->entry = entry;
	}
}

static void weigh(struct path_ids *list, struct prover *prover, struct id_candidate candidate,
		  struct agreement *agreement)
{
	const struct identity *identity = catalog_identity(prover->catalog, candidate.binary);
	uint32_t known = string_pool_find(&list->known_paths, identity->path, strlen(identity->path));
	if (known != NO_INDEX) {
		agreement->id = list->known_ids.items[known];
		agreement->identity = candidate.needs_entry ? identity : agreement->identity;
		return;
	}
	const struct verdict *verdict = prover_judge(prover, candidate.binary);
	if (verdict->kind != VERDICT_PROVEN) {
		agreement->doubtful = true;
		/* With an entry from the input, the file is no worse off than it was. */
		if (identity->id_source != ID_LATE && (identity->executable || identity->kind == BINARY_KERNEL))
			prover_tell_refusal(prover, candidate.binary);
		return;
	}
	agreement->contradictory |= agreement->id.size && !build_id_equal(&agreement->id, &verdict->id);
	agreement->id = verdict->id;
	agreement->identity = candidate.needs_entry ? identity : agreement->identity;
}

static void settle(struct path_entry *path, const struct agreement *agreement)
{
	if (!agreement->identity)
		return;
	if (agreement->doubtful || agreement->contradictory) {
		log_warning(
			"no build id for '%s': that path stood for more than one file, which a BUILD_ID record cannot "
			"tell apart; try --buildid-mmap2",
			path->entry.name);
		return;
	}
	if (path->is_in_input_record && build_id_matches(&path->entry.id, &agreement->id))
		return;
	enum binary_kind kind = agreement->identity->kind;
	path->is_new = true;
	path->entry.id = build_id_for_perf(&agreement->id);
	path->entry.pid = HOST_PID;
	path->entry.cpumode =
		kind == BINARY_KERNEL || kind == BINARY_MODULE ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	log_verbose("build id %s for %s", build_id_format(&path->entry.id).text, path->entry.name);
}

void path_ids_propose(struct path_ids *list, struct prover *prover, const struct id_candidate *candidates, size_t count)
{
	CLEANUP(freep) struct agreement *agreements = xcalloc(list->entries.count + count + 1, sizeof(*agreements));
	for (size_t i = 0; i < count; i++) {
		uint32_t path = number_of_path(list, catalog_identity(prover->catalog, candidates[i].binary)->path);
		weigh(list, prover, candidates[i], &agreements[path]);
	}
	VEC_FOR_EACH (path, &list->entries)
		settle(path, &agreements[path - list->entries.items]);
}

void path_ids_write_records(const struct path_ids *list, bool also_old, struct writer *writer)
{
	VEC_FOR_EACH (path, &list->entries) {
		if (!path->entry.id.size || !(path->is_new || (also_old && !path->is_in_input_record)))
			continue;
		CLEANUP(outbuf_release) struct outbuf record = {};
		build_id_entry_append(&record, &path->entry);
		store_u32(record.data, RECORD_BUILD_ID);
		writer_add(writer, record.data);
	}
}

/* The input's entries stay as they are, since they can tell guests apart, except where a new one corrects them. */
void path_ids_update_feature(struct path_ids *list, struct features *features)
{
	CLEANUP(outbuf_release) struct outbuf body = {};
	struct cursor old = features_cursor(features, FEATURE_BUILD_ID);
	struct build_id_entry entry;
	for (const uint8_t *start = old.pos; build_id_entry_next(&old, &entry); start = old.pos) {
		uint32_t number = number_of_path(list, entry.name);
		struct path_entry *path = &list->entries.items[number];
		if (path->is_new && entry.pid == HOST_PID && !build_id_matches(&entry.id, &path->entry.id))
			continue;
		outbuf_write(&body, start, (size_t)(old.pos - start));
		path->is_in_feature = true;
	}
	VEC_FOR_EACH (path, &list->entries)
		if (!path->is_in_feature && path->entry.id.size)
			build_id_entry_append(&body, &path->entry);
	if (body.size)
		features_set(features, FEATURE_BUILD_ID, body.data, body.size);
}
