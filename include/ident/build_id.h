/* build_id: the id that a linker gave a binary, at its full length. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum {
	BUILD_ID_MAX_SIZE = 64,
	BUILD_ID_PERF_SIZE = 20, /* the most that MMAP2, BUILD_ID entries and perf's cache hold */
};

/* Bytes past `size` are zero. Size 0 is "none". */
struct build_id {
	uint8_t size;
	uint8_t bytes[BUILD_ID_MAX_SIZE];
};

bool build_id_equal(const struct build_id *a, const struct build_id *b);

/* Is `actual` what `recorded` stands for, given that perf cuts long ids to 20 bytes and may pad short ones to 20? */
bool build_id_matches(const struct build_id *recorded, const struct build_id *actual);

/* Its first 20 bytes, which is how perf knows it. */
struct build_id build_id_for_perf(const struct build_id *id);

struct build_id_text {
	char text[2 * BUILD_ID_MAX_SIZE + 1];
};
/* Lower-case hex. */
struct build_id_text build_id_format(const struct build_id *id);
bool build_id_parse(const char *hex, struct build_id *ret);

/* From ELF notes that are padded to `alignment`. */
bool build_id_from_note_cursor(struct cursor *notes, size_t alignment, struct build_id *ret);

/* From bare ELF notes in native order, as /sys/kernel/notes holds them. */
bool build_id_from_notes(const void *notes, size_t size, struct build_id *ret);

/* The running kernel's, and a loaded module's. */
[[nodiscard]] struct error *build_id_of_kernel(struct build_id *ret);
[[nodiscard]] struct error *build_id_of_module(const char *name, struct build_id *ret);
