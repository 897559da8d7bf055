#include "kallsyms.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>

#define START_LINE "# module at "

enum { HEAD_SIZE = 1024, HEX = 16 };

bool kallsyms_has_addresses(int fd)
{
	/* The first few may be per-CPU offsets from zero, but not all of these lines. */
	char head[HEAD_SIZE] = {};
	if (fd_read_at(fd, head, sizeof(head) - 1, 0) <= 0)
		return false;
	for (char *rest = head, *line; (line = strsep(&rest, "\n"));) {
		char *end;
		if (strtoull(line, &end, HEX) && *end == ' ')
			return true;
	}
	return false;
}

uint64_t kallsyms_extract_module(const char *text, const char *name, uint64_t start, struct outbuf *out)
{
	CLEANUP(freep) char *ending = xasprintf("\t%s\n", name);
	uint64_t lowest = 0;
	outbuf_printf(out, START_LINE "%" PRIx64 "\n", start);
	for (const char *at; (at = strstr(text, ending)); text = at + strlen(ending)) {
		const char *newline = memrchr(text, '\n', (size_t)(at - text));
		const char *line = newline ? newline + 1 : text;
		outbuf_write(out, line, (size_t)(at - line) + strlen(ending));
		char *type;
		uint64_t address = strtoull(line, &type, HEX);
		if (starts_with(type, " t") || starts_with(type, " T"))
			lowest = MIN(lowest ?: address, address);
	}
	return lowest;
}

uint64_t kallsyms_extract_start(int fd)
{
	char head[HEAD_SIZE] = {};
	if (fd_read_at(fd, head, sizeof(head) - 1, 0) <= 0 || !starts_with(head, START_LINE))
		return 0;
	return strtoull(head + strlen(START_LINE), nullptr, HEX);
}
