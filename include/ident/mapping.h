/* mapping: what an MMAP or MMAP2 record says about the file behind it. */
#pragma once

#include "base/outbuf.h"
#include "data/record.h"
#include "ident/build_id.h"

enum binary_kind {
	BINARY_FILE, /* a user program or library, deleted and memfd ones too */
	BINARY_VDSO,
	BINARY_KERNEL,
	BINARY_MODULE,
	BINARY_JIT, /* executable memory that no file backs */
	BINARY_KSYMBOL, /* kernel code that is one symbol: a BPF program or a trampoline */
	BINARY_OTHER, /* [heap], [stack], anonymous data and the like */
};

enum binary_kind mapping_kind(const struct record *record);

/* "[snd_pcm]" for ".../snd-pcm.ko.xz". The caller frees it. */
char *module_short_name(const char *path);

/* The length of a mapping's name without the " (deleted)" that the kernel adds. */
size_t mapping_path_length(const char *name);

struct inode_id {
	uint32_t major, minor;
	uint64_t inode; /* 0 when unknown */
	uint64_t generation; /* 0 when unknown */
};

/* False unless it is an MMAP2 with a well-formed id; old kernels set the bit over an inode. */
bool mapping_build_id(const struct record *record, struct build_id *ret);

/* False unless it is an MMAP2 with a device and inode. */
bool mapping_inode(const struct record *record, struct inode_id *ret);

/* The one repair: puts an id of 1 to 20 bytes in place of the device and inode of a writable MMAP2. */
void mapping_set_build_id(uint8_t *mmap2, const struct build_id *id);

/* An entry of the BUILD_ID feature, or a BUILD_ID record. `name` points into it. */
struct build_id_entry {
	struct build_id id;
	uint8_t cpumode;
	int32_t pid;
	const char *name;
};

/* Reads the entry at the cursor and steps past it. False at the end, and at one that is malformed. */
bool build_id_entry_next(struct cursor *entries, struct build_id_entry *ret);

/* Appends an entry in a form that suits the feature. With its type set to RECORD_BUILD_ID it is a whole record. */
void build_id_entry_append(struct outbuf *out, const struct build_id_entry *entry);
