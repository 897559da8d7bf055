#include "base/error.h"

#include "base/alloc.h"
#include "base/log.h"

#include <string.h>

static struct error *error_format(enum error_kind kind, const char *cause, const char *format, va_list arguments)
{
	CLEANUP(freep) char *message = xvasprintf(format, arguments);
	struct error *err = xmalloc(sizeof(*err));
	*err = (struct error){ .kind = kind, .message = cause ? xasprintf("%s: %s", message, cause) : TAKE(message) };
	return err;
}

struct error *error_new(enum error_kind kind, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct error *err = error_format(kind, nullptr, format, arguments);
	va_end(arguments);
	return err;
}

struct error *error_errno(int number, const char *format, ...)
{
	char buffer[128];
	va_list arguments;
	va_start(arguments, format);
	struct error *err = error_format(ERROR_SYSTEM, strerror_r(number, buffer, sizeof(buffer)), format, arguments);
	va_end(arguments);
	err->number = number;
	return err;
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
	if (!cause)
		return nullptr;
	va_list arguments;
	va_start(arguments, format);
	struct error *err = error_format(cause->kind, cause->message, format, arguments);
	va_end(arguments);
	err->number = cause->number;
	error_free(cause);
	return err;
}

struct error *error_first(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_free(second);
	return first;
}

void error_warn(struct error *err)
{
	if (err)
		log_warning("%s", err->message);
	error_free(err);
}

struct error *error_report(struct error *err)
{
	if (err && err->kind != ERROR_REPORTED && err->kind != ERROR_FINISHED) {
		log_error("%s", err->message);
		err->kind = ERROR_REPORTED;
	}
	return err;
}

void error_free(struct error *err)
{
	if (err)
		free(err->message);
	free(err);
}
