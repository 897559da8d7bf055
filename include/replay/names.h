/*
 * names: what a replay's frames are called. Each distinct frame is named once, each binary is loaded on first need,
 * and only what is printed is demangled. Strings are safe to print and live until names_free(). Not thread-safe.
 */
#pragma once

#include "replay/replay.h"
#include "symbol/demangle.h"
#include "symbol/symbols.h"

struct names_options {
	enum demangle_style demangle;
	bool inlines; /* expand inlined calls */
	bool lines; /* look up source files and lines */
};

/* One symbol of a binary, or one function that was inlined somewhere in it. Numbered from 0. */
struct function {
	uint32_t binary;
	bool inlined;
	struct symbol symbol; /* an inlined function has only the name */
};

/* One logical call within a frame. */
struct place {
	uint32_t function; /* NO_INDEX when the frame has no name */
	uint32_t line; /* with `lines`; 0 when unknown */
	const char *file; /* with `lines`; null when unknown. Equal paths have equal pointers */
};

/* Inlined calls come first, innermost first; the last place is the frame's symbol. There is always one. */
struct places {
	const struct place *items;
	uint32_t count;
};

struct names;

/* Borrows the replay. It may be used while that runs. */
struct names *names_new(struct replay *replay, const struct names_options *options);
void names_free(struct names *names);
DEFINE_FREEP(names);

/* Starts loading, in the background, the binaries that frames have come to lie in since the last call. */
void names_prefetch(struct names *names);

/* Is another thread still at that? The answer varies from run to run, so no result may depend on it. */
bool names_are_loading(struct names *names);

/*
 * For options that ask for no lines: starts reading those of a binary near an offset, in the background. Call
 * names_finish_prefetching() before asking its symbols for source frames.
 */
void names_prefetch_lines(struct names *names, uint32_t binary, uint64_t offset);
void names_finish_prefetching(struct names *names);

/* Name some frames, or all so far, several binaries at a time. Otherwise each is named when it is used. */
void names_resolve(struct names *names, const uint32_t *frames, size_t count);
void names_resolve_all(struct names *names);

/* Without `inlines` the one place has the innermost line. The items never move. */
struct places names_places(struct names *names, uint32_t frame);

/* The function of the frame's symbol, or NO_INDEX. */
uint32_t names_symbol(struct names *names, uint32_t frame);

/* The pointer lasts until the next frame is named. */
const struct function *names_function(const struct names *names, uint32_t function);
uint32_t names_function_count(const struct names *names);
const char *names_function_name(struct names *names, uint32_t function);

/* "/usr/lib/libc.so.6" and "libc.so.6"; "[unknown]" for NO_INDEX. */
const char *names_binary_path(struct names *names, uint32_t binary);
const char *names_binary_name(struct names *names, uint32_t binary);

/*
 * Binaries that the recording mapped under several identities but that are one file's content under one path share
 * a representative, so that they make one row. Functions belong to representatives.
 */
uint32_t names_representative(struct names *names, uint32_t binary);

/* What the look-up found for a binary, and its symbols (null if it has none). Both load it if need be. */
const struct found *names_found(struct names *names, uint32_t binary);
struct symbols *names_symbols(struct names *names, uint32_t binary);

/* Would names_symbols() return at once? */
bool names_are_loaded(const struct names *names, uint32_t binary);

/* As names_symbols(), with a debug file looked up for this binary even if the options need none. */
struct symbols *names_debug_symbols(struct names *names, uint32_t binary);
const struct found *names_debug_found(struct names *names, uint32_t binary);

/* Has anything above asked for this binary's names? */
bool names_needed(const struct names *names, uint32_t binary);

/* Why a binary that has been loaded has no names, and what to do; null if it has them or was never needed. */
const char *names_problem(struct names *names, uint32_t binary);

/* Are its names from a file that nothing in the recording could verify? */
bool names_unverified(struct names *names, uint32_t binary);
