#include "cache/vdso.h"

#include "base/file.h"
#include "base/proc.h"

#include <errno.h>
#include <sys/auxv.h>

struct error *vdso_open_own(int *fd_ret)
{
	struct proc_mapping vdso;
	if (!proc_own_mapping(getauxval(AT_SYSINFO_EHDR), &vdso))
		return error_new(ERROR_NOT_FOUND, "this process has no vdso");
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number
	*fd_ret = fd_from_memory("vdso", (const void *)(uintptr_t)vdso.start, vdso.end - vdso.start);
	return *fd_ret < 0 ? error_errno(errno, "cannot copy the vdso") : nullptr;
}
