#include "options.h"

#include "base/console.h"
#include "collect/unpack.h"
#include "symbol/demangle.h"

struct error *parse_debuginfod_option(void *target, const char *argument, bool negated)
{
	struct finder_options *finder = target;
	if (negated || (argument && !text_equal(argument, "system")))
		finder->debuginfod_urls = finder_servers_meant(argument);
	else if (!finder->debuginfod_urls)
		finder->debuginfod_urls = getenv("DEBUGINFOD_URLS");
	return nullptr;
}

struct error *parse_symfs_option(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	if (ends_with(argument, ",flat") || ends_with(argument, ",hierarchy"))
		return error_new(ERROR_USAGE,
				 "a layout is not supported: give a directory that has the binaries' paths below "
				 "it, or add them with 'idperf buildid-cache -a'");
	struct finder_options *finder = target;
	finder->symfs = argument;
	return nullptr;
}

struct error *parse_demangle_option(void *target, [[maybe_unused]] const char *argument, bool negated)
{
	*(enum demangle_style *)target = negated ? DEMANGLE_NONE : DEMANGLE_FULL;
	return nullptr;
}

/* A compressed file of another name may be anything, such as an earlier pprof profile. */
static bool is_named_archive(const char *path)
{
	return strstr(path_base(path), ".tar") && path_is_archive(path);
}

struct error *open_output(struct output_file *output, const char *path)
{
	if (!text_equal(path, "-") && path_is_recording(path))
		return error_new(ERROR_USAGE, "cannot write '%s': it is a recording, which would be lost", path);
	if (is_named_archive(path))
		return error_new(ERROR_USAGE, "cannot write '%s': it is an archive, which would be lost", path);
	return output_file_open(output, path);
}

struct error *check_symbol_operand(const char *operand)
{
	if (operand && (path_is_recording(operand) || is_named_archive(operand)))
		return error_new(ERROR_USAGE, "'%s' is a recording, not a symbol: read it with -i", operand);
	return nullptr;
}

struct error *require_cache(const struct finder_options *finder)
{
	if (finder->cache_directory)
		return nullptr;
	return error_new(ERROR_NOT_FOUND, "there is no cache: set HOME, or name one with --buildid-dir");
}

struct error *print_collected(const struct outbuf *text, bool allow_pager, struct error *result)
{
	struct console console;
	console_open(&console, allow_pager && text->size);
	outbuf_write(&console.out, text->data, text->size);
	return console_close(&console, result);
}
