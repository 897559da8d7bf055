#include "download.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/late_library.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/text.h"
#include "cache/finder.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>
#include <strings.h>

#define LIBRARY "libdebuginfod.so.1"
#define BLANKS " \t\r\n"
#define TIMEOUT_SECONDS "5"
#define TOO_SLOW "no answer in time (DEBUGINFOD_TIMEOUT sets the seconds to wait)"
/* A server that is up says at once that it lacks a file. */
#define ROLL_CALL_SECONDS "1"
/* A failure that took this long was a wait, and not an answer. */
constexpr uint64_t SLOW_NS = NS_PER_SECOND * 9 / 10;

// clang-format off
#define FUNCTIONS(each) \
	each(debuginfod_begin) each(debuginfod_end) each(debuginfod_set_progressfn) \
	each(debuginfod_find_executable) each(debuginfod_find_debuginfo) each(debuginfod_find_source)
// clang-format on

struct library {
	FUNCTIONS(LATE_POINTER)
};

/* The library takes its servers from the environment, so there is one list for the process, however many ask. */
static struct {
	pthread_rwlock_t in_use; /* written only to change the environment */
	pthread_mutex_t lock; /* of the rest */
	char *given; /* the list as it was before any server was dropped */
	struct string_list answering;
	uint64_t timeout_ns, last_roll_call_ns;
	bool warned;
	const char *given_up; /* why; null until then */
} servers = { .in_use = PTHREAD_RWLOCK_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER };

/* Guarded by servers.lock. */
struct downloader {
	bool loaded;
	struct library library;
	VEC(debuginfod_client *) idle; /* each keeps its connections */
};

/* The library calls back on the thread that asked. */
static thread_local struct progress *current_progress;

const char *finder_servers_meant(const char *setting)
{
	static const char *const refusals[] = { "off", "false", "no", "none", "0" };
	static const char *const consents[] = { "system", "on", "true", "yes", "1" };
	for (size_t i = 0; setting && i < ARRAY_SIZE(refusals); i++)
		if (strcasecmp(setting, refusals[i]) == 0)
			return nullptr;
	for (size_t i = 0; setting && i < ARRAY_SIZE(consents); i++)
		if (strcasecmp(setting, consents[i]) == 0)
			return getenv("DEBUGINFOD_URLS");
	return setting;
}

static void export_servers(void)
{
	CLEANUP(outbuf_release) struct outbuf list = {};
	VEC_FOR_EACH (url, &servers.answering)
		outbuf_printf(&list, "%s%s", list.size ? " " : "", *url);
	setenv("DEBUGINFOD_URLS", outbuf_text(&list), true);
}

static void set_servers(const char *urls)
{
	free(servers.given);
	servers.given = xstrdup(urls);
	servers.given_up = nullptr;
	string_list_release(&servers.answering);
	CLEANUP(freep) char *words = xstrdup(urls);
	for (char *rest = words, *url; (url = strsep(&rest, BLANKS));)
		if (url[0])
			VEC_PUSH(&servers.answering, xstrdup(url));
	export_servers();
	setenv("DEBUGINFOD_TIMEOUT", TIMEOUT_SECONDS, false);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", false);
	long seconds = strtol(getenv("DEBUGINFOD_TIMEOUT") ?: "", nullptr, 10);
	servers.timeout_ns = seconds > 0 && seconds < INT32_MAX ? (uint64_t)seconds * NS_PER_SECOND : UINT64_MAX;
}

struct downloader *downloader_new(const char *urls)
{
	if (!urls || !urls[strspn(urls, BLANKS)])
		return nullptr;
	if (!servers.given || !text_equal(servers.given, urls))
		set_servers(urls);
	return xcalloc(1, sizeof(struct downloader));
}

void downloader_free(struct downloader *downloader)
{
	if (!downloader)
		return;
	VEC_FOR_EACH (client, &downloader->idle)
		downloader->library.debuginfod_end(*client);
	VEC_RELEASE(&downloader->idle);
	free(downloader);
}

static int on_progress([[maybe_unused]] debuginfod_client *client, long done, long total)
{
	if (done > 0) {
		current_progress->total = total >= done ? (uint64_t)total : 0;
		progress_update(current_progress, (uint64_t)done);
	}
	return 0;
}

/* With the lock held. Null once we have given up. */
static debuginfod_client *take_client(struct downloader *downloader)
{
	CLEANUP(error_freep)
	struct error *err = downloader->loaded ? nullptr : LATE_LIBRARY_LOAD(LIBRARY, FUNCTIONS, &downloader->library);
	if (err) {
		log_warning("cannot download: %s; install libdebuginfod1", err->message);
		servers.given_up = LIBRARY " is not installed";
	}
	downloader->loaded = true;
	if (servers.given_up)
		return nullptr;
	if (downloader->idle.count)
		return downloader->idle.items[--downloader->idle.count];
	debuginfod_client *client = downloader->library.debuginfod_begin();
	if (client)
		downloader->library.debuginfod_set_progressfn(client, on_progress);
	return client;
}

static int request(const struct library *library, debuginfod_client *client, enum download_kind kind,
		   const struct build_id *id, const char *path, char **path_ret)
{
	CLEANUP(outbuf_release) struct outbuf title = {};
	outbuf_string(&title, kind == DOWNLOAD_DEBUG_INFO ? "Downloading debug info of " : "Downloading ");
	outbuf_safe(&title, path_base(path));
	struct progress progress;
	progress_init(&progress, outbuf_text(&title), 0);
	current_progress = &progress;
	auto find_binary =
		kind == DOWNLOAD_EXECUTABLE ? library->debuginfod_find_executable : library->debuginfod_find_debuginfo;
	int fd = kind == DOWNLOAD_SOURCE ?
			 library->debuginfod_find_source(client, id->bytes, id->size, path, path_ret) :
			 find_binary(client, id->bytes, id->size, path_ret);
	current_progress = nullptr;
	progress_release(&progress);
	return fd;
}

/* The library remembers each miss, so the server is asked for an id that nobody has asked for: the time. */
static bool answers(const struct library *library, debuginfod_client *client, const char *url)
{
	setenv("DEBUGINFOD_URLS", url, true);
	uint64_t start = monotonic_ns();
	struct build_id id = { .size = sizeof(start) };
	memcpy(id.bytes, &start, sizeof(start));
	int fd = request(library, client, DOWNLOAD_EXECUTABLE, &id, url, nullptr);
	fd_closep(&fd);
	return monotonic_ns() - start < SLOW_NS;
}

/* With the lock held. The library does not say which server kept us waiting, so each is asked by itself. */
static void drop_silent_servers(const struct library *library, debuginfod_client *client)
{
	struct string_list asked = servers.answering;
	servers.answering = (struct string_list){};
	pthread_rwlock_wrlock(&servers.in_use);
	CLEANUP(freep) char *timeout = xstrdup(getenv("DEBUGINFOD_TIMEOUT") ?: TIMEOUT_SECONDS);
	setenv("DEBUGINFOD_TIMEOUT", ROLL_CALL_SECONDS, true);
	VEC_FOR_EACH (url, &asked)
		if (asked.count > 1 && answers(library, client, *url))
			VEC_PUSH(&servers.answering, xstrdup(*url));
	/* One of them hangs on real files only. */
	if (servers.answering.count == asked.count)
		string_list_release(&servers.answering);
	export_servers();
	setenv("DEBUGINFOD_TIMEOUT", timeout, true);
	pthread_rwlock_unlock(&servers.in_use);
	VEC_FOR_EACH (url, &asked)
		if (!string_list_has(&servers.answering, *url))
			log_warning("cannot download from '%s': " TOO_SLOW, *url);
	string_list_release(&asked);
	servers.given_up = servers.answering.count ? nullptr : TOO_SLOW;
	servers.last_roll_call_ns = monotonic_ns();
}

/* With the lock held. A refused connection costs nothing, so only a wait makes us stop asking. */
static const char *take_failure(const struct library *library, debuginfod_client *client, int number, uint64_t start,
				uint64_t end)
{
	/* One server's "not found" can hide another's silence. */
	uint64_t patience = number != ENOENT		? SLOW_NS :
			    servers.answering.count > 1 ? servers.timeout_ns / 2 :
							  UINT64_MAX;
	if (end - start >= patience) {
		if (start > servers.last_roll_call_ns)
			drop_silent_servers(library, client);
		return TOO_SLOW;
	}
	if (number == ENOENT)
		return "no server has it";
	if (!servers.warned)
		log_warning("cannot download from %s'%s': %s", servers.answering.count > 1 ? "one of " : "",
			    getenv("DEBUGINFOD_URLS"), strerror(number));
	servers.warned = true;
	return strerror(number);
}

struct download download(struct downloader *downloader, enum download_kind kind, const struct build_id *id,
			 const char *path)
{
	pthread_mutex_lock(&servers.lock);
	debuginfod_client *client = take_client(downloader);
	struct download result = { .fd = -1, .failure = servers.given_up ?: "the client cannot start" };
	uint64_t start = monotonic_ns();
	if (client)
		pthread_rwlock_rdlock(&servers.in_use);
	pthread_mutex_unlock(&servers.lock);
	if (!client)
		return result;
	int fd = request(&downloader->library, client, kind, id, path, &result.path);
	uint64_t end = monotonic_ns();
	pthread_rwlock_unlock(&servers.in_use);

	pthread_mutex_lock(&servers.lock);
	if (fd >= 0)
		result.fd = fd;
	else
		result.failure = take_failure(&downloader->library, client, -fd, start, end);
	VEC_PUSH(&downloader->idle, client);
	pthread_mutex_unlock(&servers.lock);
	return result;
}
