/*
 * catalog: the distinct binaries of one recording, numbered from 0, and all that the recording says to identify each.
 * Two builds at one path are two binaries. One thread feeds it; identities never move, and once catalog_complete()
 * has been called for a binary, other threads may be handed a copy of its identity.
 */
#pragma once

#include "data/reader.h"
#include "ident/mapping.h"
#include "ident/notes.h"
#include "ident/origin.h"

enum id_source {
	ID_NONE,
	ID_MAPPED, /* from the MMAP2 record or the recorder's own reading: it belongs to what was mapped */
	ID_LATE, /* from the BUILD_ID feature or record: read afterwards, by path */
};

struct jit_capture {
	bool present;
	uint64_t size;
	struct hash128 content;
};

struct identity {
	enum binary_kind kind;
	/* As recorded and as perf's script shows it: "/usr/bin/ls", "[kernel.kallsyms]", "/tmp/perf-PID.map". */
	const char *path;
	/* As perf's report shows it: "ls", "[ext4]", "[JIT] tid PID". */
	const char *short_name;
	enum id_source id_source;
	struct build_id id;
	struct inode_id inode;
	enum file_fate fate; /* `fingerprint` is valid when this is FILE_FINGERPRINTED */
	int32_t error_number;
	struct fingerprint fingerprint;
	bool executable; /* some mapping of it was */
	bool guest; /* it belongs to a virtual machine */
	int32_t pid; /* of its first mapping */
	uint64_t start, size, pgoff; /* of its first executable mapping, or else of its first */
	uint64_t mapped_time; /* of its first mapping, on the recording's clock; 0 if it was there before */
	const char *reference_symbol; /* BINARY_KERNEL: "_text" or "_stext"... */
	uint64_t reference_address; /* ...and where that was when recorded; 0 if it was hidden */
	struct jit_capture jit[2]; /* BINARY_JIT, by enum jit_format */
	uint64_t process_start, process_end; /* BINARY_JIT: when its pid began and ceased to mean it; 0 if unknown */
	uint64_t exit_time; /* BINARY_JIT: of its main thread; 0 if it was not seen to exit */
	bool end_may_follow; /* BINARY_JIT: the rest of a pipe, which is yet to be read, may show its end */
	int32_t inner_pid; /* BINARY_JIT: in its own namespace; 0 if unknown */
	const char *jitdump_path; /* BINARY_JIT: the jit-PID.dump that the process mapped, or null */
};

struct catalog;

/* Borrows the reader, which it asks for features and, when it must, for a survey. */
struct catalog *catalog_new(struct reader *reader);
void catalog_free(struct catalog *catalog);
DEFINE_FREEP(catalog);

/* Takes in an EVENT_UPDATE or BUILD_ID record. */
void catalog_add_record(struct catalog *catalog, const struct record *record);

/* The binary behind an MMAP or MMAP2 record. All of a process's anonymous code is one BINARY_JIT. */
uint32_t catalog_add_mapping(struct catalog *catalog, const struct record *record);

/* That binary, for the process that now has this pid. */
uint32_t catalog_jit(struct catalog *catalog, int32_t pid);

/* The binary for a KSYMBOL record. */
uint32_t catalog_add_ksymbol(struct catalog *catalog, const struct record *record);

/* A process began at `time`, by fork or exec: anonymous code under its pid is from now on another binary. */
void catalog_start_process(struct catalog *catalog, int32_t pid, uint64_t time);

/* Its main thread exited at `time`. */
void catalog_end_process(struct catalog *catalog, int32_t pid, uint64_t time);

/* Did the recorder find this anonymous mapping to be a copy of the code that it covers? */
bool catalog_is_moved_text(const struct catalog *catalog, const struct record *record);

/* Were mapping records being lost at this time? */
bool catalog_in_gap(const struct catalog *catalog, uint64_t time);

/* Tells that every record has been fed, so that nothing calls for a survey. */
void catalog_finish(struct catalog *catalog, struct time_span span);

uint32_t catalog_count(const struct catalog *catalog);

/* What the records so far have said. */
const struct identity *catalog_identity(const struct catalog *catalog, uint32_t binary);

/*
 * All that the recording says of a binary, for a look-up. If records yet unread may add to it (a fingerprint, a late
 * id, the last time, its process's end), a seekable recording is surveyed. `origin_ret` is as exact as this
 * binary needs.
 */
const struct identity *catalog_complete(struct catalog *catalog, uint32_t binary, struct origin *origin_ret);

/* Can records yet unread add nothing to it? Then catalog_complete() neither surveys nor gives a poorer answer. */
bool catalog_is_complete(const struct catalog *catalog, uint32_t binary);

/* What the recording says of its faults, and what the mappings fed so far show. */
struct fault_count {
	bool recorded; /* `stats` came from a note */
	struct fault_stats stats;
	uint64_t should_have_id, lack_id; /* MMAP2 records */
};
struct fault_count catalog_faults(const struct catalog *catalog);

/* The recording's machine as an ELF e_machine, or EM_NONE. */
uint16_t catalog_machine(const struct catalog *catalog);
