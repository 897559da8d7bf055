#include "base/log.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static struct {
	pthread_mutex_t lock;
	_Atomic int level;
	bool status_shown, suspended;
	struct outbuf waiting;
} stream = { .lock = PTHREAD_MUTEX_INITIALIZER };

void log_set_level(int level)
{
	stream.level = level;
}

int log_level(void)
{
	return stream.level;
}

static void begin_line(void)
{
	pthread_mutex_lock(&stream.lock);
	if (stream.status_shown)
		outbuf_string(&stream.waiting, ERASE_LINE);
	stream.status_shown = false;
}

static void end_line(void)
{
	if (!stream.suspended) {
		fd_write_all(STDERR_FILENO, stream.waiting.data, stream.waiting.size);
		outbuf_release(&stream.waiting);
	}
	pthread_mutex_unlock(&stream.lock);
}

/* Arguments may come from a recording, so only a format that has a newline or tab itself may print one. */
static void write_message(const char *prefix, const char *format, va_list arguments)
{
	int saved_errno = errno;
	CLEANUP(freep) char *message = xvasprintf(format, arguments);
	const char *kept = strpbrk(format, "\n\t") ? "\n\t" : "";

	begin_line();
	outbuf_string(&stream.waiting, prefix);
	for (char *piece = message; piece;) {
		char *end = piece + strcspn(piece, kept);
		char separator = *end;
		*end = '\0';
		outbuf_safe(&stream.waiting, piece);
		outbuf_char(&stream.waiting, separator == '\t' ? '\t' : '\n');
		piece = separator ? end + 1 : nullptr;
	}
	end_line();
	errno = saved_errno;
}

#define DEFINE_LOG(name, needed_level, prefix) \
	void name(const char *format, ...) \
	{ \
		if (stream.level < (needed_level)) \
			return; \
		va_list arguments; \
		va_start(arguments, format); \
		write_message(prefix, format, arguments); \
		va_end(arguments); \
	}
DEFINE_LOG(log_error, LOG_QUIET, "idperf: ")
DEFINE_LOG(log_warning, LOG_QUIET, "idperf: warning: ")
DEFINE_LOG(log_info, LOG_NORMAL, "")
DEFINE_LOG(log_verbose, LOG_VERBOSE, "")
DEFINE_LOG(log_debug, LOG_DEBUG, "")

void log_status(const char *text)
{
	begin_line();
	if (text && !stream.suspended) {
		outbuf_safe(&stream.waiting, text);
		stream.status_shown = true;
	}
	end_line();
}

void log_suspend(void)
{
	log_status(nullptr);
	begin_line();
	stream.suspended = true;
	end_line();
}

void log_resume(void)
{
	begin_line();
	stream.suspended = false;
	end_line();
}
