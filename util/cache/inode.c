#include "cache/inode.h"

#include "base/file.h"
#include "base/proc.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

static bool same_number(const struct inode_id *a, const struct inode_id *b)
{
	return a->major == b->major && a->minor == b->minor && a->inode == b->inode;
}

/* What the kernel shows for a mapping of the file. */
static struct inode_id inode_when_mapped(int fd)
{
	struct proc_mapping mapping = {};
	void *page = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, fd, 0);
	if (page != MAP_FAILED) {
		proc_own_mapping((uintptr_t)page, &mapping);
		munmap(page, 1);
	}
	return (struct inode_id){ mapping.major, mapping.minor, mapping.inode, 0 };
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
