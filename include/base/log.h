/*
 * log: lines on standard error. Each call writes one whole line, from any thread, with control characters made
 * harmless (the newlines and tabs of the format itself are kept). The level belongs to the stream, so it is
 * process-wide.
 */
#pragma once

#include "base/compiler.h"

enum log_level { LOG_QUIET = -1, LOG_NORMAL, LOG_VERBOSE, LOG_DEBUG };

void log_set_level(int level);
int log_level(void);

PRINTF_LIKE(1) void log_error(const char *format, ...); /* "idperf: ...", even when quiet */
PRINTF_LIKE(1) void log_warning(const char *format, ...); /* "idperf: warning: ...", even when quiet */
PRINTF_LIKE(1) void log_info(const char *format, ...); /* as given, unless quiet */
PRINTF_LIKE(1) void log_verbose(const char *format, ...); /* as given, with -v */
PRINTF_LIKE(1) void log_debug(const char *format, ...); /* as given, with -vv */

/* Shows a line that the next one replaces, for a terminal. Null erases it. */
void log_status(const char *text);

/* While something else owns the terminal, lines are kept back; log_resume() prints them. */
void log_suspend(void);
void log_resume(void);
