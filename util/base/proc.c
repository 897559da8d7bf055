#include "base/proc.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FIELDS_BEFORE_START_TIME = 20 }; /* in /proc/PID/stat, from the end of the command's name */

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE NAME */
bool proc_mapping_parse(char *line, struct proc_mapping *ret)
{
	static const char all_permissions[] = "rwxp";
	ret->start = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	ret->end = strtoull(line + 1, &line, 16);
	if (strnlen(line, sizeof(all_permissions)) < sizeof(all_permissions))
		return false;
	const char *permissions = line + 1;
	ret->prot = (permissions[0] == 'r' ? PROT_READ : 0) | (permissions[1] == 'w' ? PROT_WRITE : 0) |
		    (permissions[2] == 'x' ? PROT_EXEC : 0);
	ret->flags = permissions[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	ret->offset = strtoull(line + sizeof(all_permissions), &line, 16);
	ret->major = (uint32_t)strtoul(line, &line, 16);
	ret->minor = (uint32_t)strtoul(line + (*line == ':'), &line, 16);
	ret->inode = strtoull(line, &line, 10);
	ret->name = line + strspn(line, " ");
	return true;
}

bool proc_own_mapping(uintptr_t start, struct proc_mapping *ret)
{
	CLEANUP(freep) char *maps = file_read_text("/proc/self/maps");
	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
		struct proc_mapping mapping;
		if (proc_mapping_parse(line, &mapping) && mapping.start == start) {
			mapping.name = nullptr;
			*ret = mapping;
			return true;
		}
	}
	return false;
}

static char *read_about(int32_t pid, const char *name)
{
	CLEANUP(freep) char *path = xasprintf("/proc/%d/%s", pid, name);
	return file_read_text(path);
}

bool proc_start_time(int32_t pid, int64_t *ns_ret)
{
	CLEANUP(freep) char *facts = read_about(pid, "stat");
	char *field = facts ? strrchr(facts, ')') : nullptr;
	for (unsigned i = 0; i < FIELDS_BEFORE_START_TIME; i++)
		strsep(&field, " ");
	if (!field)
		return false;
	*ns_ret = boot_time_ns() + strtoll(field, nullptr, 10) * ((int64_t)NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	return true;
}

static int64_t last_number_of_line(const char *status, const char *heading, int64_t fallback)
{
	const char *line = status ? strstr(status, heading) : nullptr;
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : nullptr;
	return tab ? strtoll(tab, nullptr, 10) : fallback;
}

void proc_read_identity(int32_t pid, struct proc_identity *identity)
{
	CLEANUP(freep) char *status = read_about(pid, "status");
	identity->inner_pid = (int32_t)last_number_of_line(status, "\nNStgid:", identity->inner_pid);
	identity->file_uid = (uint32_t)last_number_of_line(status, "\nUid:", identity->file_uid);
}

struct fd_path proc_fd_path(int fd)
{
	struct fd_path path;
	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}
