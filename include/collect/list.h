/* list: what buildid-list prints. Everything written to `out` is safe for a terminal. */
#pragma once

#include "collect/collection.h"

struct list_options {
	struct replay_options replay;
	bool with_hits, json, explain;
};

/* The binaries of a recording, or the id of an input that is an ELF file. */
[[nodiscard]] struct error *list_input(const struct list_options *options, struct outbuf *out);

/* The ids of ELF files, up to a null, with their paths if there are several. One bad file does not stop the rest. */
[[nodiscard]] struct error *list_elf_files(const char *const *paths, bool json, struct outbuf *out);

/* The running kernel's id; `with_maps` adds its addresses and name, and those of each module. */
[[nodiscard]] struct error *list_running_kernel(bool with_maps, bool json, struct outbuf *out);

/* One "ID PATH" line in perf's columns. */
void list_line(struct outbuf *out, const struct build_id *id, const char *path);
