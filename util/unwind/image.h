/* image: the parts of one ELF file that unwinding reads. Only headers are read until more is asked for. */
#pragma once

#include "cfi.h"

#include "ident/elf_file.h"

struct image {
	struct elf_file file;
	const struct machine *machine; /* Null when the file is of no use */
	VEC(struct region) segments;
	VEC(struct region) plt_sections;
	struct cfi eh_frame, debug_frame;
	bool is_go;
	const struct elf_section *packed; /* .debug_frame, until it is inflated */
	uint8_t *inflated;
};

/* `fd` may be -1, or any file at all. */
void image_init(struct image *image, int fd);
void image_release(struct image *image);

/* Inflates it on first use. */
struct cfi *image_debug_frame(struct image *image);
