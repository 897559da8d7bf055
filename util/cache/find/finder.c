#include "base/file.h"
#include "base/log.h"
#include "search.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

const struct root OWN_ROOT = { -1, "" };

static void open_root(struct finder *finder, const char *path)
{
	finder->root = (struct root){ open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), path };
	if (finder->root.fd >= 0)
		return;
	error_warn(error_errno(errno, "cannot look for binaries under '%s'", path));
	/* Something that is no directory, in which nothing is found: our own files must not stand in. */
	finder->root.fd = open("/dev/null", O_PATH | O_CLOEXEC);
}

struct finder *finder_new(const struct finder_options *options)
{
	struct finder *finder = xmalloc(sizeof(*finder));
	*finder = (struct finder){ .options = *options, .root = OWN_ROOT, .lock = PTHREAD_MUTEX_INITIALIZER };
	if (options->symfs && !options->symfs[0])
		finder->options.symfs = nullptr;
	const char *symfs = finder->options.symfs;
	const char *caches[MAX_CACHES] = { options->archive_directory, options->cache_directory,
					   symfs ? arena_printf(&finder->arena, "%s/.debug", symfs) : nullptr };
	for (size_t i = 0, count = 0; i < MAX_CACHES; i++)
		if (caches[i])
			finder->caches[count++] = caches[i];
	if (symfs || options->root)
		open_root(finder, symfs ?: options->root);
	finder->downloader = downloader_new(options->debuginfod_urls);
	return finder;
}

void finder_free(struct finder *finder)
{
	if (!finder)
		return;
	fd_closep(&finder->root.fd);
	downloader_free(finder->downloader);
	arena_release(&finder->arena);
	string_pool_release(&finder->hashed_files);
	VEC_RELEASE(&finder->fingerprints);
	free(finder->live_kallsyms);
	free(finder);
}

static struct search begin_search(struct finder *finder, const struct identity *identity, const struct origin *origin,
				  enum find_goal goal, struct found *found)
{
	*found = (struct found){ .code.fd = -1, .debug.fd = -1, .kallsyms.fd = -1 };
	return (struct search){ .finder = finder,
				.identity = identity,
				.origin = origin,
				.goal = goal,
				.found = found,
				.id = identity->id,
				.code.fd = -1,
				.debug.fd = -1,
				.process_root.fd = -1 };
}

static void hand_over(struct candidate *candidate, struct found_file *file)
{
	if (candidate->fd >= 0)
		*file = (struct found_file){ fd_take(&candidate->fd), candidate->path };
	candidate_release(candidate);
}

static void end_search(struct search *search)
{
	struct found *found = search->found;
	const struct candidate *main = search->code.fd >= 0 ? &search->code : &search->debug;
	if (main->fd >= 0) {
		found->id = main->id;
		found->cached = main->cached;
		found->foreign = main->foreign;
	}
	hand_over(&search->code, &found->code);
	hand_over(&search->debug, &found->debug);
	fd_closep(&search->process_root.fd);
}

static const char *general_advice(struct search *search)
{
	const struct origin *origin = search->origin;
	if (origin->same_machine && origin->owner == 0 && geteuid() != 0)
		return "this is root's recording, and its binaries are in root's cache: record with --owner, or use "
		       "sudo";
	if (!origin->same_machine)
		return SEARCH_PRINTF(search, "run 'idperf archive' on %s, or use --symfs%s",
				     origin->hostname ?: "the machine that recorded",
				     search->id.size && !search->finder->downloader ? " or --debuginfod" : "");
	if ((search->id.size && !search->id_is_shared) || search->has_fingerprint)
		return "add that build with 'idperf buildid-cache -a FILE'";
	return origin->by_idperf ? "record again" : "record with idperf, which keeps the binaries that ran";
}

void finder_find(struct finder *finder, const struct identity *identity, const struct origin *origin,
		 enum find_goal goal, struct found *ret)
{
	static void (*const finders[])(struct search *) = {
		[BINARY_FILE] = find_binary,   [BINARY_VDSO] = find_vdso, [BINARY_KERNEL] = find_kernel,
		[BINARY_MODULE] = find_module, [BINARY_JIT] = find_jit,	  [BINARY_OTHER] = nullptr,
	};
	struct search search = begin_search(finder, identity, origin, goal, ret);
	if (finders[identity->kind]) {
		finders[identity->kind](&search);
		ret->advice = ret->advice ?: general_advice(&search);
	}
	end_search(&search);
}

void found_release(struct found *found)
{
	fd_closep(&found->code.fd);
	fd_closep(&found->debug.fd);
	fd_closep(&found->kallsyms.fd);
	VEC_RELEASE(&found->attempts);
	arena_release(&found->arena);
}

void find_supplement(struct finder *finder, const struct build_id *id, const char *name, const char *debug_path,
		     struct found *ret)
{
	struct identity identity = { .kind = BINARY_FILE, .path = name, .id = *id };
	struct search search = begin_search(finder, &identity, nullptr, FIND_DEBUG_INFO, ret);
	search_supplement(&search, name, debug_path);
	end_search(&search);
}

int finder_open_supplement(struct finder *finder, const struct build_id *id, const char *name, const char *debug_path)
{
	CLEANUP(found_release) struct found found;
	find_supplement(finder, id, name, debug_path, &found);
	return fd_take(&found.debug.fd);
}

int finder_download_source(struct finder *finder, const struct build_id *id, const char *path)
{
	struct download result = { .fd = -1 };
	if (finder->downloader && id->size && path[0] == '/')
		result = download(finder->downloader, DOWNLOAD_SOURCE, id, path);
	free(result.path);
	return result.fd;
}

/* The refusal that tells most: that of the file at the recorded path, or else the first. */
static const struct attempt *telling_attempt(const struct found *found, const struct identity *identity)
{
	const struct attempt *first = nullptr;
	VEC_FOR_EACH (attempt, &found->attempts) {
		if (!attempt->refusal || attempt->absent)
			continue;
		if (text_equal(attempt->path, identity->path))
			return attempt;
		first = first ?: attempt;
	}
	return first;
}

void found_explain(const struct found *found, const struct identity *identity, struct outbuf *out)
{
	const struct attempt *attempt = telling_attempt(found, identity);
	if (identity->kind == BINARY_OTHER || identity->kind == BINARY_KSYMBOL)
		outbuf_string(out, "no file holds this memory");
	else if (found->cause)
		outbuf_string(out, found->cause);
	else if (attempt && text_equal(attempt->path, identity->path))
		outbuf_printf(out, "the file at that path was refused: %s", attempt->refusal);
	else if (attempt)
		outbuf_printf(out, "'%s' was refused: %s", attempt->path, attempt->refusal);
	else if (identity->id.size)
		outbuf_printf(out, "no file with build id %s was found", build_id_format(&identity->id).text);
	else if (identity->fate == FILE_FINGERPRINTED)
		outbuf_string(out, "the file is gone, and the cache has no copy");
	else
		outbuf_string(out, "the file is not here, and the recording has no build id for it");
	if (found->advice && found->advice[0])
		outbuf_printf(out, "; %s", found->advice);
}
