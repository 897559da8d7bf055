#include "vdso.h"

#include "cache/vdso.h"
#include "holding.h"

#include <errno.h>

enum { MAX_VDSO_SIZE = 1 << 20 };

static bool is_compat(const struct mmap_record *mmap)
{
	return sizeof(void *) > sizeof(uint32_t) && mmap->start <= UINT32_MAX;
}

static struct error *open_from_process(const struct mmap_record *mmap, int *fd_ret)
{
	if (mmap->pgoff || mmap->size > MAX_VDSO_SIZE)
		return error_errno(ENOEXEC, "not a whole vdso");
	CLEANUP(freep) void *image = xmalloc(mmap->size);
	if (!process_read(mmap->tid, mmap->start, image, mmap->size) ||
	    (*fd_ret = fd_from_memory("vdso", image, mmap->size)) < 0)
		return error_errno(errno == ESRCH ? ENOENT : errno, "cannot copy the vdso");
	return nullptr;
}

static struct error *open_image(const struct mmap_record *mmap, struct opened_file *ret)
{
	TRY(is_compat(mmap) ? open_from_process(mmap, &ret->fd) : vdso_open_own(&ret->fd));
	struct stat status = {};
	fstat(ret->fd, &status);
	ret->version = file_version_of(&status);
	ret->is_elf = true;
	return elf_read_build_id(ret->fd, &ret->id);
}

struct file *vdso_identify(struct vdsos *vdsos, struct files *files, const struct mmap_record *mmap)
{
	struct file **slot = is_compat(mmap) ? &vdsos->compat : &vdsos->native;
	if (!*slot)
		*slot = files_add(files, BINARY_VDSO, is_compat(mmap) ? "[vdso32]" : "[vdso]");
	struct file *file = *slot;
	if (file->examined)
		return file;
	CLEANUP(opened_file_release) struct opened_file opened = { .fd = -1 };
	CLEANUP(error_freep) struct error *err = open_image(mmap, &opened);
	if (err)
		file->failure = err->kind == ERROR_SYSTEM ? err->number : ENOEXEC;
	else
		holding_take(files, file, &opened, ARRIVAL_OTHER);
	return file;
}
