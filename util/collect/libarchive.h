/* libarchive: loaded on first need, since it brings a dozen more libraries that would slow every command's start. */
#pragma once

#include "base/error.h"

#include <archive.h>
#include <archive_entry.h>

// clang-format off
#define LIBARCHIVE_FUNCTIONS(each) \
	each(error_string) each(filter_bytes) \
	each(entry_new) each(entry_free) each(entry_filetype) each(entry_hardlink) each(entry_mtime) \
	each(entry_mtime_nsec) each(entry_pathname) each(entry_perm) each(entry_size) each(entry_copy_pathname) \
	each(entry_copy_symlink) each(entry_set_mode) each(entry_set_mtime) each(entry_set_size) \
	each(read_new) each(read_free) each(read_open_fd) each(read_next_header) each(read_data) \
	each(read_support_format_tar) each(read_support_filter_bzip2) \
	each(read_support_filter_gzip) each(read_support_filter_xz) each(read_support_filter_zstd) \
	each(write_new) each(write_free) each(write_open) each(write_close) each(write_header) each(write_data) \
	each(write_add_filter_by_name) each(write_set_filter_option) each(write_set_bytes_in_last_block) \
	each(write_set_format_pax) each(write_set_format_raw)
// clang-format on

/* Each function under its own name: library->archive_read_new(). */
struct libarchive {
#define DECLARE_FUNCTION(name) __typeof__(archive_##name) *archive_##name;
	LIBARCHIVE_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
};

/* The library stays loaded. */
MUST_CHECK struct error *libarchive_load(struct libarchive *ret);

/* What the library says of its last failure on `archive`. */
const char *libarchive_complaint(const struct libarchive *library, struct archive *archive);
