#include "cache/inode.h"

#include "base/alloc.h"
#include "base/file.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

enum { HEX = 16, DECIMAL = 10, FIELDS_BEFORE_DEVICE = 3 };

static bool same_number(const struct inode_id *a, const struct inode_id *b)
{
	return a->major == b->major && a->minor == b->minor && a->inode == b->inode;
}

/* What the kernel shows for a mapping of the file. */
static struct inode_id inode_when_mapped(int fd)
{
	struct inode_id inode = { 0 };
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	if (page == MAP_FAILED)
		return inode;
	CLEANUP(freep) char *maps = file_read_text("/proc/self/maps");
	munmap(page, 1);
	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
		if (strtoull(line, NULL, HEX) != (uintptr_t)page)
			continue;
		for (unsigned i = 0; i < FIELDS_BEFORE_DEVICE; i++)
			strsep(&line, " ");
		if (line) {
			inode.major = (uint32_t)strtoul(line, &line, HEX);
			inode.minor = (uint32_t)strtoul(line + (*line == ':'), &line, HEX);
			inode.inode = strtoull(line, NULL, DECIMAL);
		}
		break;
	}
	return inode;
}

enum inode_match inode_compare(const struct inode_id *inode, int fd)
{
	struct stat status;
	struct statfs system;
	if (fstat(fd, &status) || fstatfs(fd, &system))
		return INODE_DIFFERS;
	struct inode_id actual = { major(status.st_dev), minor(status.st_dev), status.st_ino, 0 };
	if (!same_number(inode, &actual) &&
	    (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC))
		actual = inode_when_mapped(fd);
	if (!same_number(inode, &actual))
		return INODE_DIFFERS;
	long generation = 0; /* file systems write an int, though the request says long */
	if (!inode->generation || ioctl(fd, FS_IOC_GETVERSION, &generation))
		return INODE_SAME_NUMBER;
	return load_u32(&generation) == (uint32_t)inode->generation ? INODE_SAME : INODE_DIFFERS;
}
