#include "fetch.h"

#include "base/pool.h"
#include "base/progress.h"
#include "cache/store.h"

enum { PARALLEL_DOWNLOADS = 8 };

void fetched_list_init(struct fetched_list *list, const struct collection *collection)
{
	VEC_FOR_EACH (binary, &collection->binaries) {
		enum binary_kind kind = binary->identity.kind;
		if (kind == BINARY_KSYMBOL || kind == BINARY_OTHER)
			continue;
		struct fetched *last = list->count ? &list->items[list->count - 1] : nullptr;
		/* Without an id, equal paths prove nothing. */
		if (!last || last->binary + last->identities != binary || !collected_id(binary).size ||
		    !collected_same(last->binary, binary)) {
			last = VEC_ADD(list);
			*last = (struct fetched){ .binary = binary };
		}
		last->identities++;
		last->samples += binary->hits.samples;
	}
}

void fetched_list_release(struct fetched_list *list)
{
	VEC_FOR_EACH (file, list) {
		string_list_release(&file->entries);
		free(file->problem);
	}
	VEC_RELEASE(list);
}

struct fetch {
	struct fetched_list *list;
	struct finder *local, *remote; /* `remote` is null without servers */
	struct progress progress;
	_Atomic uint64_t done;
};

static char *explain_absence(const struct found *found, const struct identity *identity)
{
	if (found->unverified)
		return xstrdup("nothing in the recording can prove that the file here is the one that ran");
	struct outbuf text = {};
	found_explain(found, identity, &text);
	outbuf_text(&text);
	return text.data;
}

static void find_and_store(struct finder *finder, const struct collected *binary, enum find_goal goal,
			   struct fetched *file)
{
	CLEANUP(found_release) struct found found;
	finder_find(finder, &binary->identity, &binary->origin, goal, &found);
	CLEANUP(error_freep) struct error *err = store_found(finder, &binary->identity, &found, &file->entries);
	free(TAKE(file->problem));
	if (err)
		file->problem = xstrdup(err->message);
	else if (!file->entries.count)
		file->problem = explain_absence(&found, &binary->identity);
}

/* Servers are asked for whatever is not here, except that a kallsyms stands in for a kernel's huge debug file. */
static void fetch_one(void *context, size_t index)
{
	struct fetch *fetch = context;
	struct fetched *file = &fetch->list->items[index];
	for (size_t i = 0; i < file->identities && !file->entries.count; i++) {
		find_and_store(fetch->local, &file->binary[i], FIND_DEBUG_INFO, file);
		bool has_kernel = file->entries.count && file->binary[i].identity.kind == BINARY_KERNEL;
		if (fetch->remote && !has_kernel)
			find_and_store(fetch->remote, &file->binary[i], FIND_DEBUG_INFO, file);
	}
	uint64_t done = ++fetch->done;
	progress_update(&fetch->progress, done);
}

void fetch_all(struct fetched_list *list, const struct finder_options *options)
{
	bool has_servers = options->debuginfod_urls && options->debuginfod_urls[0];
	struct finder_options online = *options;
	/* A kernel image that is not to be kept would only hide the kallsyms that is. */
	online.ignore_vmlinux |= !options->cache_vmlinux;
	struct finder_options offline = online;
	offline.debuginfod_urls = nullptr;
	CLEANUP(finder_freep) struct finder *local = finder_new(&offline);
	CLEANUP(finder_freep) struct finder *remote = has_servers ? finder_new(&online) : nullptr;
	struct fetch fetch = { .list = list, .local = local, .remote = remote };
	progress_init(&fetch.progress, "Caching binaries", list->count);
	pool_run_on(MAX(pool_thread_count(), has_servers ? PARALLEL_DOWNLOADS : 1), list->count, fetch_one, &fetch);
	progress_release(&fetch.progress);
}
