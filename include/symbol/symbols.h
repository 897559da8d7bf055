/*
 * symbols: which function, inlined calls and source line does one binary have at an offset? It searches for no
 * files and knows no processes. An offset is a file offset for ELF programs and libraries, the distance from the
 * start of its mapping for a module, and the run-time address for the kernel and JIT code.
 *
 * Names are raw: neither demangled nor made safe. They live until symbols_free(), as must the descriptors passed in.
 * Use each object from one thread at a time; different objects are independent. Those of a program or library may
 * give source frames to one thread while another asks for symbols.
 */
#pragma once

#include "base/error.h"
#include "ident/build_id.h"

struct symbols;

struct elf_sources {
	int code_fd, debug_fd; /* either may be -1 */
	const char *path; /* for messages, and to find split DWARF */
	/* For a vmlinux: a symbol and its run-time address (0 for no shift). Otherwise null. */
	const char *reference_symbol;
	uint64_t reference_address;
	/* With only a debug file, whose offsets mean nothing, the first executable mapping places the code. */
	uint64_t mapping_pgoff, mapping_size;
	/* Opens a dwz file: returns a descriptor that the symbols will close, or -1. May be null. */
	int (*open_supplement)(void *context, const struct build_id *id, const char *name);
	void *context;
};

/* Loads the symbol table. DWARF is read only when lines are first asked for. */
[[nodiscard]] struct error *symbols_from_elf(const struct elf_sources *sources, struct symbols **ret);

struct kallsyms_source {
	int fd;
	const char *path;
	const char *module; /* Null for the kernel itself; otherwise its name, without brackets */
	const char *reference_symbol; /* the kernel's, as for a vmlinux */
	uint64_t reference_address;
	uint64_t module_start; /* where the module was when this kallsyms was copied; 0: at its lowest function */
};
[[nodiscard]] struct error *symbols_from_kallsyms(const struct kallsyms_source *source, struct symbols **ret);

/* A perf-PID.map, a jitdump or both (-1 for neither); where both name an address, the jitdump wins. */
[[nodiscard]] struct error *symbols_from_jit(int map_fd, int dump_fd, const char *path, struct symbols **ret);

void symbols_free(struct symbols *symbols);
DEFINE_FREEP(symbols);

/*
 * JIT code reuses addresses. The version tells apart the pieces of code that were at `offset` over time; it is 0
 * for all other binaries. Pass it to the look-ups below. `time` is CLOCK_MONOTONIC; with 0, for a time that is
 * unknown or from another clock, only an address that held one piece of code in all gets a name from a jitdump.
 */
uint32_t symbols_version_at(struct symbols *symbols, uint64_t offset, uint64_t time);

/* What a jitdump holds of one piece of code. The bytes are unaligned, and in the byte order of the writer. */
struct jit_code {
	uint64_t address, size;
	const uint8_t *bytes;
	const uint8_t *eh_frame; /* Null without an unwinding record */
	size_t eh_frame_size;
	uint64_t eh_frame_address; /* what its pc-relative pointers count from */
};

/* False for version 0. */
bool symbols_jit_code(struct symbols *symbols, uint32_t version, struct jit_code *ret);

struct symbol {
	const char *name;
	uint64_t offset, size;
	uint64_t address; /* as the binary's own symbol table and disassembly give it */
	const char *section; /* in a module's file, the section that `address` counts from; otherwise null */
	char binding; /* 'g', 'l' or 'w' */
	bool reused; /* other JIT code was there too, at times that are unknown. The name says so */
};

/* False when the offset lies in no symbol. */
bool symbols_find(struct symbols *symbols, uint64_t offset, uint32_t version, struct symbol *ret);

/* Every symbol, in order of offset. */
size_t symbols_count(struct symbols *symbols);
struct symbol symbols_get(struct symbols *symbols, size_t index);

struct symbol_list {
	struct symbol *items;
	size_t count, capacity;
};

/* Those whose raw name has `part` in it, in order of offset. The caller releases the list. */
struct symbol_list symbols_search(struct symbols *symbols, const char *part);

/* Where the names came from, as a phrase: ".symtab", ".dynsym only", "kallsyms", "Go pclntab". */
const char *symbols_source(const struct symbols *symbols);

struct source_frame {
	const char *function; /* the linkage name if there is one; null if unknown */
	const char *file; /* a full path where the debug info gives one; null if unknown */
	const uint8_t *file_md5; /* 16 bytes: the sum of the text that was compiled; null if unknown */
	uint32_t line;
};

enum source_detail {
	SOURCE_INLINES, /* functions only, which spares the line tables */
	SOURCE_LINES,
};

/*
 * The functions at an offset, from the innermost inlined one to the one that holds them all, each with the line
 * that it has reached. Returns their number, at most `max_frames`; 0 without debug info. Fastest in order of offset.
 */
size_t symbols_source_frames(struct symbols *symbols, uint64_t offset, uint32_t version, enum source_detail detail,
			     struct source_frame *frames, size_t max_frames);
