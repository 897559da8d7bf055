/* libarchive: the functions that idperf uses of it. */
#pragma once

#include "base/late_library.h"

#include <archive.h>
#include <archive_entry.h>

// clang-format off
#define LIBARCHIVE_FUNCTIONS(each) \
	each(archive_error_string) each(archive_filter_bytes) each(archive_entry_new) each(archive_entry_free) \
	each(archive_entry_filetype) each(archive_entry_hardlink) each(archive_entry_mtime) \
	each(archive_entry_mtime_nsec) each(archive_entry_pathname) each(archive_entry_perm) \
	each(archive_entry_size) each(archive_entry_copy_pathname) each(archive_entry_copy_symlink) \
	each(archive_entry_set_mode) each(archive_entry_set_mtime) each(archive_entry_set_size) \
	each(archive_read_new) each(archive_read_free) each(archive_read_open_fd) each(archive_read_next_header) \
	each(archive_read_data) each(archive_read_support_format_tar) each(archive_read_support_filter_bzip2) \
	each(archive_read_support_filter_gzip) each(archive_read_support_filter_xz) \
	each(archive_read_support_filter_zstd) each(archive_write_new) each(archive_write_free) \
	each(archive_write_open) each(archive_write_close) each(archive_write_header) each(archive_write_data) \
	each(archive_write_add_filter_by_name) each(archive_write_set_filter_option) \
	each(archive_write_set_bytes_in_last_block) each(archive_write_set_format_pax) \
	each(archive_write_set_format_raw)
// clang-format on

/* Each function under its own name: library->archive_read_new(). */
struct libarchive {
	LIBARCHIVE_FUNCTIONS(LATE_POINTER)
};

[[nodiscard]] struct error *libarchive_load(struct libarchive *ret);

/* What the library says of its last failure on `archive`. */
const char *libarchive_complaint(const struct libarchive *library, struct archive *archive);
