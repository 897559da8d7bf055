/*
 * config: perf's configuration files. Keys are "section.name", in any letter case and with - or _; the last setting
 * wins, and keys that nobody asks for are ignored. Each getter leaves `*value` alone when the key is not set, and its
 * error names the file and line of a bad value.
 */
#pragma once

#include "base/error.h"

struct config;

/* Reads $PERF_CONFIG if that is set, otherwise /etc/perfconfig and then ~/.perfconfig. Missing files are fine. */
[[nodiscard]] struct error *config_load(struct config **ret);
void config_free(struct config *config);
DEFINE_FREEP(config);

/* The string lives as long as `config`. */
void config_get_string(const struct config *config, const char *key, const char **value);
[[nodiscard]] struct error *config_get_bool(const struct config *config, const char *key, bool *value);
/* `choices` ends with null; `*value` is an index into it. */
[[nodiscard]] struct error *config_get_choice(const struct config *config, const char *key, const char *const *choices,
					      int *value);

/* Adds to `cause`, which may be null, where `key` was set: for values that the caller parses itself. */
[[nodiscard]] struct error *config_blame(const struct config *config, const char *key, struct error *cause);
