/*
 * error: a failure as a value. Null is success. Each layer adds what it alone knows and the command prints it once.
 * Messages are lower case, the problem first, the subject quoted: "cannot read 'perf.data': truncated sample".
 */
#pragma once

#include "base/compiler.h"

enum error_kind {
	ERROR_SYSTEM, /* `number` holds errno */
	ERROR_CORRUPT,
	ERROR_UNSUPPORTED,
	ERROR_NOT_FOUND,
	ERROR_LIMIT,
	ERROR_USAGE,
	ERROR_REPORTED, /* the command fails, and has already said why */
	ERROR_FINISHED, /* the command stops early and succeeds: -h, or the reader of its output went away */
};

struct error {
	enum error_kind kind;
	int number;
	char *message;
};

[[nodiscard, gnu::returns_nonnull]] PRINTF_LIKE(2) struct error *error_new(enum error_kind kind, const char *format,
									   ...);

/* "MESSAGE: strerror(number)" */
[[nodiscard, gnu::returns_nonnull]] PRINTF_LIKE(2) struct error *error_errno(int number, const char *format, ...);

/* "MESSAGE: what `cause` said". Consumes `cause`; null stays null. */
[[nodiscard]] PRINTF_LIKE(2) struct error *error_wrap(struct error *cause, const char *format, ...);

/* The first of two results that is a failure. Consumes both. */
[[nodiscard]] struct error *error_first(struct error *first, struct error *second);

/* Prints a failure that does not stop the command as a warning. Consumes it; accepts null. */
void error_warn(struct error *err);

/* Prints a failure that fails the command but lets it go on, and returns ERROR_REPORTED for it. Null stays null. */
[[nodiscard]] struct error *error_report(struct error *err);

void error_free(struct error *err);
DEFINE_FREEP(error);

/* Returns from the calling function if `expression` fails. */
#define TRY(expression) \
	do { \
		struct error *tried_ = (expression); \
		if (UNLIKELY(tried_)) \
			return tried_; \
	} while (0)
