#include "download.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/text.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>

#define LIBRARY "libdebuginfod.so.1"
#define BLANKS " \t\r\n"
#define TIMEOUT_SECONDS "5"
/* A failure that took this long was a wait, and not an answer. */
#define SLOW_NS (NS_PER_SECOND * 9 / 10)
/* Once one of several servers has kept us waiting, the others have this long to start sending. */
#define IMPATIENCE_NS (NS_PER_SECOND / 2)

enum { MAX_WAITS_WITH_SEVERAL_SERVERS = 3 };

#define FUNCTIONS(X) X(begin) X(end) X(find_executable) X(find_debuginfo) X(find_source) X(set_progressfn)

struct library {
#define DECLARE(name) __typeof__(debuginfod_##name) *(name);
	FUNCTIONS(DECLARE)
#undef DECLARE
};

struct downloader {
	char *urls;
	bool several_servers;
	pthread_mutex_t lock; /* of the rest */
	bool loaded;
	struct library library;
	VEC(debuginfod_client *) idle; /* each keeps its connections */
	unsigned waits; /* since the last success */
	bool impatient, warned;
	const char *given_up; /* why; NULL until then */
};

struct transfer {
	struct progress progress;
	uint64_t deadline_ns; /* for its first byte; 0 if none */
};

/* The library calls back on the thread that asked. */
static _Thread_local struct transfer *current_transfer;

struct downloader *downloader_new(const char *urls)
{
	CLEANUP(freep) char *words = xstrdup(urls ?: "");
	CLEANUP(outbuf_release) struct outbuf list = { 0 };
	size_t count = 0;
	for (char *rest = words, *url; (url = strsep(&rest, BLANKS));)
		if (url[0])
			outbuf_printf(&list, "%s%s", count++ ? " " : "", url);
	if (!count)
		return NULL;
	struct downloader *downloader = xmalloc(sizeof(*downloader));
	*downloader = (struct downloader){ .urls = xstrdup(outbuf_text(&list)),
					   .several_servers = count > 1,
					   .lock = PTHREAD_MUTEX_INITIALIZER };
	if (!text_equal(getenv("DEBUGINFOD_URLS") ?: "", downloader->urls))
		setenv("DEBUGINFOD_URLS", downloader->urls, true);
	setenv("DEBUGINFOD_TIMEOUT", TIMEOUT_SECONDS, false);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", false);
	return downloader;
}

void downloader_free(struct downloader *downloader)
{
	if (!downloader)
		return;
	VEC_FOR_EACH (client, &downloader->idle)
		downloader->library.end(*client);
	VEC_RELEASE(&downloader->idle);
	free(downloader->urls);
	free(downloader);
}

static bool load_library(struct library *library)
{
	void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
#define LOAD(name) &&(library->name = dlsym(handle, "debuginfod_" #name))
	return handle FUNCTIONS(LOAD);
#undef LOAD
}

static int on_progress(UNUSED debuginfod_client *client, long done, long total)
{
	struct transfer *transfer = current_transfer;
	if (done <= 0)
		return transfer->deadline_ns && monotonic_ns() > transfer->deadline_ns;
	transfer->deadline_ns = 0;
	transfer->progress.total = total >= done ? (uint64_t)total : 0;
	progress_update(&transfer->progress, (uint64_t)done);
	return 0;
}

/* With the lock held. NULL once we have given up. */
static debuginfod_client *take_client(struct downloader *downloader)
{
	if (!downloader->loaded && !load_library(&downloader->library)) {
		log_warning("cannot download: %s; install libdebuginfod1", dlerror());
		downloader->given_up = LIBRARY " is not installed";
	}
	downloader->loaded = true;
	if (downloader->given_up)
		return NULL;
	if (downloader->idle.count)
		return downloader->idle.items[--downloader->idle.count];
	debuginfod_client *client = downloader->library.begin();
	if (client)
		downloader->library.set_progressfn(client, on_progress);
	return client;
}

/* With the lock held. A refused connection costs nothing, so only a wait makes us stop asking. */
static const char *take_failure(struct downloader *downloader, int number, bool slow)
{
	bool waited = slow && (number != ENOENT || downloader->several_servers);
	if (number == ENOENT && !waited)
		return "no server has it";
	const char *reason =
		waited ? "no answer in time (DEBUGINFOD_TIMEOUT sets the seconds to wait)" : strerror(number);
	if (!downloader->warned)
		log_warning("cannot download from %s'%s': %s", downloader->several_servers ? "one of " : "",
			    downloader->urls, reason);
	downloader->warned = true;
	downloader->impatient |= waited;
	if (waited && (!downloader->several_servers || ++downloader->waits >= MAX_WAITS_WITH_SEVERAL_SERVERS))
		downloader->given_up = reason;
	return reason;
}

static int request(const struct library *library, debuginfod_client *client, enum download_kind kind,
		   const struct build_id *id, const char *path, char **path_ret)
{
	if (kind == DOWNLOAD_SOURCE)
		return library->find_source(client, id->bytes, id->size, path, path_ret);
	return (kind == DOWNLOAD_EXECUTABLE ? library->find_executable : library->find_debuginfo)(client, id->bytes,
												  id->size, path_ret);
}

struct download download(struct downloader *downloader, enum download_kind kind, const struct build_id *id,
			 const char *path)
{
	pthread_mutex_lock(&downloader->lock);
	debuginfod_client *client = take_client(downloader);
	struct download result = { .fd = -1, .failure = downloader->given_up ?: "the client cannot start" };
	uint64_t start = monotonic_ns();
	struct transfer transfer = { .deadline_ns = downloader->impatient ? start + IMPATIENCE_NS : 0 };
	pthread_mutex_unlock(&downloader->lock);
	if (!client)
		return result;

	CLEANUP(outbuf_release) struct outbuf title = { 0 };
	outbuf_string(&title, kind == DOWNLOAD_DEBUG_INFO ? "Downloading debug info of " : "Downloading ");
	outbuf_safe(&title, path_base(path));
	progress_init(&transfer.progress, outbuf_text(&title), 0);
	current_transfer = &transfer;
	int fd = request(&downloader->library, client, kind, id, path, &result.path);
	current_transfer = NULL;
	progress_release(&transfer.progress);

	pthread_mutex_lock(&downloader->lock);
	VEC_PUSH(&downloader->idle, client);
	if (fd >= 0) {
		result.fd = fd;
		downloader->waits = 0;
	} else {
		result.failure = take_failure(downloader, -fd, monotonic_ns() - start > SLOW_NS);
	}
	pthread_mutex_unlock(&downloader->lock);
	return result;
}
