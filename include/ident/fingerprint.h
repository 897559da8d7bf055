/*
 * fingerprint: what a file is, read from the file itself. These use pread and never map, so they are safe on a file
 * that is being rewritten, and on any thread. They return ERROR_UNSUPPORTED for a file that is not ELF.
 */
#pragma once

#include "ident/build_id.h"

struct hash128 {
	uint64_t low, high;
};

static inline bool hash128_equal(struct hash128 a, struct hash128 b)
{
	return a.low == b.low && a.high == b.high;
}

static inline bool hash128_is_set(struct hash128 hash)
{
	return hash.low || hash.high;
}

/* 32 hex digits, the high half first, as `xxh128sum` prints them. */
struct build_id_text hash128_format(struct hash128 hash);
bool hash128_parse(const char *hex, struct hash128 *ret);

struct fingerprint {
	struct build_id id;
	struct hash128 content; /* XXH3-128 of the whole file. Equal content is proof */
	/* Of the address and bytes of each code section; zero without any. It survives strip, but proves nothing alone.
	 */
	struct hash128 code;
	uint64_t size;
};

/* Looks in both segments and sections. An ELF file without an id gives size 0. Costs a read or two. */
[[nodiscard]] struct error *elf_read_build_id(int fd, struct build_id *ret);

/* Reads the whole file. */
[[nodiscard]] struct error *fingerprint_compute(int fd, struct fingerprint *ret);

/* The content hash of any file, ELF or not. */
[[nodiscard]] struct error *content_hash_compute(int fd, struct hash128 *ret);
