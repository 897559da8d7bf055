#include "base/file.h"
#include "search.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

enum { FIELDS_BEFORE_START_TIME = 20, DECIMAL = 10 }; /* in /proc/PID/stat, from the end of the command's name */

static char *read_about(int32_t pid, const char *name)
{
	CLEANUP(freep) char *path = xasprintf("/proc/%d/%s", pid, name);
	return file_read_text(path);
}

bool find_live_process(const struct search *search, struct live_process *ret)
{
	int32_t pid = search->identity->pid;
	CLEANUP(freep) char *facts = search->origin->same_boot && pid > 0 ? read_about(pid, "stat") : NULL;
	char *field = facts ? strrchr(facts, ')') : NULL;
	for (unsigned i = 0; i < FIELDS_BEFORE_START_TIME; i++)
		strsep(&field, " ");
	if (!field)
		return false;
	int64_t since_boot = strtoll(field, NULL, DECIMAL) * ((int64_t)NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	*ret = (struct live_process){ .start_ns = boot_time_ns() + since_boot, .inner_pid = pid };

	CLEANUP(freep) char *status = read_about(pid, "status");
	char *line = status ? strstr(status, "\nNSpid:\t") : NULL;
	if (line) {
		*strchrnul(line + 1, '\n') = '\0';
		ret->inner_pid = (int32_t)strtol(strrchr(line, '\t'), NULL, DECIMAL);
	}
	return true;
}

static bool is_own_root(int fd)
{
	struct statx own;
	struct statx other;
	return statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &own) == 0 &&
	       statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &other) == 0 && (own.stx_mask & STATX_MNT_ID) &&
	       own.stx_mnt_id == other.stx_mnt_id && own.stx_ino == other.stx_ino;
}

bool open_process_root(struct search *search)
{
	struct live_process process;
	if (search->process_root.fd >= 0)
		return true;
	if (search->finder->root.fd >= 0 || !find_live_process(search, &process) ||
	    process.start_ns > search->origin->end_ns)
		return false;
	const char *name = SEARCH_PRINTF(search, "/proc/%d/root", search->identity->pid);
	CLEANUP(fd_closep) int fd = open(name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || is_own_root(fd))
		return false;
	search->process_root = (struct root){ fd_take(&fd), name };
	return true;
}
