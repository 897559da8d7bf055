/* proc: what /proc says of a process. */
#pragma once

#include "base/compiler.h"

/* A line of /proc/PID/maps. */
struct proc_mapping {
	uint64_t start, end, offset;
	uint32_t prot, flags; /* as for mmap() */
	uint32_t major, minor;
	uint64_t inode;
	char *name; /* inside the line, as the kernel spells it; may be empty */
};

bool proc_mapping_parse(char *line, struct proc_mapping *ret);

/* The mapping of this process that starts at `start`, without its name. */
bool proc_own_mapping(uintptr_t start, struct proc_mapping *ret);

/* When a process started, by the wall clock. False when there is none. */
bool proc_start_time(int32_t pid, int64_t *ns_ret);

struct proc_identity {
	int32_t inner_pid; /* in its own pid namespace */
	uint32_t file_uid; /* the owner of files that it makes */
};

/* Leaves alone what cannot be read. */
void proc_read_identity(int32_t pid, struct proc_identity *identity);

/* A path that leads to what one of our descriptors has open. */
struct fd_path {
	char text[sizeof("/proc/self/fd/-2147483648")];
};
struct fd_path proc_fd_path(int fd);
