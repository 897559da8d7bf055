/*
 * notes: what perf's format has no place for, carried in private EVENT_UPDATE records that perf passes over.
 * Documentation/private-records.md has the layout. The recorder numbers the distinct files it meets from 1.
 */
#pragma once

#include "data/record.h"
#include "ident/fingerprint.h"

enum note_kind {
	/* The fault statistics. The last one counts. */
	NOTE_STATS = 1,
	/*
	 * Mappings with this name and these identity bytes are of this file, unless a NOTE_BINDING says otherwise.
	 * There is one for each such pair, before the first MMAP2 that has it.
	 */
	NOTE_FILE,
	/* This one mapping is of another file than its NOTE_FILE tells. It precedes the MMAP2. */
	NOTE_BINDING,
	/* What became of a file. It may come at any time, and the last one counts. */
	NOTE_FINGERPRINT,
	/* A JIT map or jitdump of a process was captured. The last one for that process and format counts. */
	NOTE_JIT,
	/* This anonymous mapping holds a copy of the code that it covers, which keeps its names. It precedes the MMAP2.
	 */
	NOTE_MOVED_TEXT,
	/* Mapping records were lost between two times, so user mappings cannot be trusted then. */
	NOTE_GAP,
	/* Where and when the recording was made, for one that never got its header. */
	NOTE_ORIGIN,
};

struct fault_stats {
	uint64_t faults, lost, fixed;
};

enum file_fate {
	FILE_PENDING, /* no note has told yet */
	FILE_FINGERPRINTED,
	FILE_NOT_ELF,
	FILE_UNTOUCHED, /* no sample fell in it, so it was not hashed; `fingerprint.id` is set */
	FILE_UNREADABLE, /* the recorder could not open it; `error_number` says why */
	FILE_CHANGED, /* it was overwritten before the recorder had read it */
};

enum jit_format { JIT_MAP, JIT_DUMP };

/* One mapping record. */
struct mapping_key {
	int32_t pid;
	uint64_t start, time;
};

struct note {
	enum note_kind kind;
	union {
		struct fault_stats stats;
		struct {
			uint32_t number;
			bool has_no_id; /* examined, and it has none that MMAP2 can hold: its mappings are not faults */
			uint8_t identity[MMAP2_IDENTITY_SIZE]; /* as in the MMAP2 that is written */
			const char *name;
		} file;
		struct {
			uint32_t number;
			bool has_no_id;
			struct mapping_key mapping;
		} binding;
		struct {
			uint32_t number;
			enum file_fate fate;
			int32_t error_number;
			struct fingerprint fingerprint;
		} fingerprint;
		struct {
			int32_t pid; /* as the records give it */
			int32_t inner_pid; /* in its own namespace */
			enum jit_format format;
			uint64_t time; /* of its first mapping of anonymous code, since pids are reused */
			uint64_t size;
			struct hash128 content; /* the cache's key for the copy */
		} jit;
		struct mapping_key moved_text;
		struct {
			uint64_t first, last;
		} gap;
		struct {
			uint64_t wall_ns, clock_ns; /* one instant on both clocks */
			uint8_t boot_id[16];
			const char *hostname, *release, *arch;
		} origin;
	};
};

/* Room for any note as a record. */
struct note_buffer {
	alignas(8) uint8_t bytes[8192];
};

/* Returns the record, which lies in `buffer`. */
const void *note_encode(const struct note *note, struct note_buffer *buffer);

/* False for any other record, and for a note that is malformed or of an unknown kind. Strings point into it. */
bool note_decode(const struct record *record, struct note *ret);
