#include "cache/vdso.h"

#include "base/alloc.h"
#include "base/file.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { HEX = 16 };

struct error *vdso_open_own(int *fd_ret)
{
	uintptr_t start = getauxval(AT_SYSINFO_EHDR);
	uintptr_t end = 0;
	CLEANUP(freep) char *maps = start ? file_read_text("/proc/self/maps") : NULL;
	for (char *rest = maps, *line; !end && (line = strsep(&rest, "\n"));)
		if (strtoull(line, &line, HEX) == start && *line == '-')
			end = strtoull(line + 1, NULL, HEX);
	if (!end)
		return error_new(ERROR_NOT_FOUND, "this process has no vdso");
	CLEANUP(fd_closep) int fd = memfd_create("vdso", MFD_CLOEXEC);
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number
	if (fd < 0 || !fd_write_all(fd, (const void *)start, end - start))
		return error_errno(errno, "cannot copy the vdso");
	*fd_ret = fd_take(&fd);
	return NULL;
}
