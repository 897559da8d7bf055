#include "builtin.h"
#include "options.h"

#include "base/file.h"
#include "cache/directory.h"
#include "collect/caching.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

struct request {
	struct caching caching;
	struct string_list add, remove, purge, update, keep;
	const char *missing;
	bool list, purge_all, verify, stats, prune;
	struct prune_limits limits;
	uint64_t target_pid;
	char *target_root, *cache;
};

static void request_release(struct request *request)
{
	struct string_list *lists[] = { &request->add, &request->remove, &request->purge, &request->update,
					&request->keep };
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		string_list_release(lists[i]);
	entry_selection_release(&request->limits.keep);
	fd_closep(&request->caching.root);
	free(request->target_root);
	free(request->cache);
}

static struct error *parse_max_size(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	return parse_size(argument, target) ? nullptr :
					      error_new(ERROR_USAGE, "'%s' is not a size such as 500M", argument);
}

static struct error *parse_age(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
	static const struct {
		const char *name;
		uint64_t seconds;
	} units[] = { { "", DAY },  { "s", 1 },	      { "m", MINUTE }, { "h", HOUR },	{ "d", DAY },
		      { "D", DAY }, { "w", 7 * DAY }, { "H", HOUR },   { "W", 7 * DAY } };
	char *unit;
	uint64_t count = strtoull(argument, &unit, 10);
	for (size_t i = 0; i < ARRAY_SIZE(units) && isdigit((unsigned char)*argument); i++)
		if (text_equal(unit, units[i].name) && !ckd_mul((uint64_t *)target, count, units[i].seconds))
			return nullptr;
	return error_new(ERROR_USAGE, "'%s' is not an age such as 30d; the units are s, m, h, d and w", argument);
}

static struct error *check_request(const struct request *request)
{
	bool adds = request->add.count || request->update.count;
	bool acts = adds || request->remove.count || request->purge.count || request->purge_all || request->prune ||
		    request->missing || request->verify || request->stats;
	bool limited = request->limits.max_size != NO_LIMIT || request->limits.max_idle_seconds != NO_LIMIT;
	if (!request->prune && (limited || request->keep.count))
		return error_new(ERROR_USAGE, "--max-size, --older-than and --keep need --prune");
	if (request->prune && !limited && !request->verify)
		return error_new(ERROR_USAGE, "--prune needs --max-size, --older-than or --verify");
	if (request->list && acts)
		return error_new(ERROR_USAGE, "-l cannot be combined with another action");
	if (!request->list && !acts)
		return error_new(ERROR_USAGE, "nothing to do: -h lists the actions");
	if (request->caching.upkeep.dry_run && adds)
		return error_new(ERROR_USAGE, "--dry-run is for removal, not for -a or -u");
	return require_cache(&request->caching.replay.finder);
}

static struct error *open_target(struct request *request)
{
	if (!request->target_pid)
		return nullptr;
	request->target_root = xasprintf("/proc/%" PRIu64 "/root", request->target_pid);
	request->caching.replay.finder.root = request->target_root;
	request->caching.root = open(request->target_root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (request->caching.root < 0)
		return error_errno(errno, "cannot enter the namespace of process %" PRIu64, request->target_pid);
	return nullptr;
}

static struct error *prune(struct request *request)
{
	VEC_FOR_EACH (recording, &request->keep)
		TRY(caching_select_needed(&request->caching, *recording, &request->limits.keep));
	request->limits.damaged = request->verify;
	return upkeep_prune(&request->caching.upkeep, &request->limits);
}

/* An action that has reported a bad file does not stop the next one. Any other failure does. */
static struct error *run_actions(struct request *request)
{
	const struct caching *caching = &request->caching;
	const struct upkeep *upkeep = &caching->upkeep;
	struct error *err = nullptr;
#define RUN_IF(wanted, action) \
	if ((wanted) && (!err || err->kind == ERROR_REPORTED)) \
	err = error_first(action, err)
	RUN_IF(request->list, upkeep_list(upkeep));
	RUN_IF(request->add.count, caching_add(caching, &request->add));
	RUN_IF(request->remove.count, caching_remove(caching, &request->remove));
	RUN_IF(request->purge.count, caching_purge(caching, &request->purge));
	RUN_IF(request->purge_all, upkeep_remove(upkeep, &(struct entry_selection){ .all = true }, nullptr));
	RUN_IF(request->update.count, caching_update(caching, &request->update));
	RUN_IF(request->missing, caching_list_missing(caching, request->missing));
	RUN_IF(request->verify && !request->prune, upkeep_verify(upkeep));
	RUN_IF(request->prune, prune(request));
	RUN_IF(request->stats, upkeep_stats(upkeep));
#undef RUN_IF
	return err;
}

static struct error *parse_request(int argc, char **argv, struct request *request)
{
	struct replay_options *replay = &request->caching.replay;
	const char *cache = "";
	const struct cli_option table[] = {
		CLI_LIST('a', "add", &request->add, "file,...", "add ELF files, or the binaries of RECORDING[,all]"),
		CLI_LIST('u', "update", &request->update, "file,...", "replace what is cached under these files' ids"),
		CLI_LIST('r', "remove", &request->remove, "file,...", "remove what is cached under these files' ids"),
		CLI_LIST('p', "purge", &request->purge, "path,...", "remove every build cached from these paths"),
		CLI_FLAG('P', "purge-all", &request->purge_all, "remove every entry"),
		CLI_FLAG('l', "list", &request->list, "list the entries"),
		CLI_STRING('M', "missing", &request->missing, "recording", "list its binaries that are not cached"),
		CLI_FLAG(0, "verify", &request->verify, "find entries that do not match their id, and dangling links"),
		CLI_FLAG(0, "stats", &request->stats, "show disk use by program"),
		CLI_FLAG(0, "prune", &request->prune, "remove the least recently used, or with --verify the damaged"),
		CLI_CALLBACK(0, "max-size", &request->limits.max_size, CLI_REQUIRED, "size",
			     "with --prune: shrink to <size>, such as 5G", parse_max_size),
		CLI_CALLBACK(0, "older-than", &request->limits.max_idle_seconds, CLI_REQUIRED, "age",
			     "with --prune: remove what was not used for <age>, such as 30d", parse_age),
		CLI_LIST(0, "keep", &request->keep, "recording", "with --prune: spare what <recording> needs"),
		CLI_FLAG('n', "dry-run", &request->caching.upkeep.dry_run, "only print what would be removed"),
		CLI_U64(0, "target-ns", &request->target_pid, "pid", "take files from this process's mount namespace"),
		CLI_STRING(0, "buildid-dir", &cache, "directory", "use this cache (default: ~/.debug)"),
		DEBUGINFOD_OPTION(&replay->finder),
		CLI_FLAG('f', "force", &replay->input.force, "read a recording that belongs to another user"),
		CLI_VERBOSE("show each file that is tried, added or removed"),
		CLI_UNSUPPORTED('k', "kcore", "idperf takes the kernel's code from a vmlinux; add one with -a"),
		CLI_END,
	};
	TRY(cli_parse(&(struct cli_command){ "idperf buildid-cache <action>... [<options>]", table, 0 }, argc, argv,
		      nullptr));
	if (*cache)
		replay->finder.cache_directory = request->cache =
			cache_directory_choose(cache, nullptr, getenv("HOME"));
	request->caching.upkeep.directory = replay->finder.cache_directory;
	TRY(check_request(request));
	return open_target(request);
}

int cmd_buildid_cache(int argc, char **argv, const struct context *context)
{
	CLEANUP(outbuf_release) struct outbuf text = {};
	CLEANUP(request_release)
	struct request request = {
		.caching = { .upkeep.out = &text, .replay.finder = context->finder, .root = -1 },
		.limits = { .max_size = NO_LIMIT, .max_idle_seconds = NO_LIMIT },
	};
	struct error *err = parse_request(argc, argv, &request);
	return cli_exit_status(print_collected(&text, context->allow_pager, err ? err : run_actions(&request)));
}
