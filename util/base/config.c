#include "base/config.h"

#include "base/arena.h"
#include "base/cli.h"
#include "base/file.h"
#include "base/log.h"

#include <ctype.h>
#include <ini.h>
#include <unistd.h>

enum { MAX_LINE_SIZE = 1 << 16 };

struct setting {
	const char *key, *value, *path;
	int line;
};

struct config {
	VEC(struct setting) settings;
	struct arena arena;
};

struct config_file {
	struct config *config;
	const char *path;
	const struct string_list *lines;
	int line;
};

/* inih's line source: it does not tell its handler the line number, so we count here. */
static char *next_line(char *buffer, int size, void *context)
{
	struct config_file *file = context;
	if ((size_t)file->line == file->lines->count)
		return nullptr;
	snprintf(buffer, (size_t)size, "%s", file->lines->items[file->line++]);
	return buffer;
}

/* perf's values may be quoted, and end at a comment outside quotes. */
static const char *plain_value(struct arena *arena, const char *value)
{
	char *plain = arena_strdup(arena, value);
	size_t length = 0;
	size_t significant = 0;
	for (bool quoted = false; *value && (quoted || !strchr("#;", *value)); value++) {
		if (*value == '"')
			quoted = !quoted;
		else
			plain[length++] = *value;
		if (quoted || !strchr(" \t", *value))
			significant = length;
	}
	plain[significant] = '\0';
	return plain;
}

static int add_setting(void *context, const char *section, const char *name, const char *value)
{
	struct config_file *file = context;
	struct arena *arena = &file->config->arena;
	/* Such as "report.children = false" or "children false", which would otherwise pass for unknown keys. */
	if (!*section || strpbrk(name, " \t."))
		return false;
	VEC_PUSH(&file->config->settings,
		 { arena_printf(arena, "%s.%s", plain_value(arena, section + strspn(section, " \t")), name),
		   value ? plain_value(arena, value) : "true", file->path, file->line });
	return true;
}

static struct error *read_file(struct config *config, const char *path)
{
	struct stat status;
	if (stat(path, &status))
		return nullptr;
	if (status.st_uid && status.st_uid != geteuid()) {
		log_warning("ignoring '%s': it belongs to neither you nor root", path);
		return nullptr;
	}
	CLEANUP(string_list_release) struct string_list lines = {};
	TRY(string_list_read(&lines, path));
	struct config_file file = { config, arena_strdup(&config->arena, path), &lines, 0 };

	ini_allow_multiline = false; /* perf indents its keys */
	ini_allow_inline_comments = false;
	ini_allow_no_value = true;
	ini_max_line = MAX_LINE_SIZE;
	int bad_line = ini_parse_stream(next_line, &file, add_setting, &file);
	if (bad_line)
		return error_new(ERROR_CORRUPT, "%s:%d: expected '[section]', or 'key = value' under one", path,
				 bad_line);
	return nullptr;
}

struct error *config_load(struct config **ret)
{
	CLEANUP(config_freep) struct config *config = xcalloc(1, sizeof(*config));
	const char *only_path = getenv("PERF_CONFIG");
	const char *home = getenv("HOME");
	TRY(read_file(config, only_path ? only_path : "/etc/perfconfig"));
	if (!only_path && home && *home)
		TRY(read_file(config, arena_printf(&config->arena, "%s/.perfconfig", home)));
	*ret = TAKE(config);
	return nullptr;
}

void config_free(struct config *config)
{
	if (!config)
		return;
	VEC_RELEASE(&config->settings);
	arena_release(&config->arena);
	free(config);
}

/* perf has both sort_order and percent-limit, and nobody can remember which is which. */
static int fold(char letter)
{
	return letter == '_' ? '-' : tolower((unsigned char)letter);
}

static bool is_same_key(const char *a, const char *b)
{
	for (; *a && fold(*a) == fold(*b); a++)
		b++;
	return !*a && !*b;
}

static const struct setting *find_setting(const struct config *config, const char *key)
{
	for (size_t i = config->settings.count; i-- > 0;)
		if (is_same_key(config->settings.items[i].key, key))
			return &config->settings.items[i];
	return nullptr;
}

void config_get_string(const struct config *config, const char *key, const char **value)
{
	const struct setting *setting = find_setting(config, key);
	if (setting)
		*value = setting->value;
}

struct error *config_blame(const struct config *config, const char *key, struct error *cause)
{
	const struct setting *setting = find_setting(config, key);
	return setting ? error_wrap(cause, "%s:%d: bad value for %s", setting->path, setting->line, key) : cause;
}

struct error *config_get_choice(const struct config *config, const char *key, const char *const *choices, int *value)
{
	const struct setting *setting = find_setting(config, key);
	return setting ? config_blame(config, key, cli_choose(setting->value, choices, value)) : nullptr;
}

struct error *config_get_bool(const struct config *config, const char *key, bool *value)
{
	static const char *const spellings[] = { "false", "true", "no", "yes", "off", "on", "0", "1", nullptr };
	int index = *value;
	TRY(config_get_choice(config, key, spellings, &index));
	*value = index % 2;
	return nullptr;
}
