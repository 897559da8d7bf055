/* inode: is an open file the one that an MMAP2 record's device and inode stand for? */
#pragma once

#include "ident/mapping.h"

enum inode_match {
	INODE_DIFFERS,
	INODE_SAME_NUMBER, /* but no generation tells whether the number has been reused */
	INODE_SAME,
};

/* Knows that overlays and btrfs show stat() another device than they show the kernel's records. */
enum inode_match inode_compare(const struct inode_id *inode, int fd);

static inline bool inode_is_file(const struct inode_id *inode, int fd)
{
	return inode_compare(inode, fd) != INODE_DIFFERS;
}
