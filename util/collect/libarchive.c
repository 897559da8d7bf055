#include "libarchive.h"

struct error *libarchive_load(struct libarchive *ret)
{
	return error_wrap(LATE_LIBRARY_LOAD("libarchive.so.13", LIBARCHIVE_FUNCTIONS, ret), "archives need libarchive");
}

const char *libarchive_complaint(const struct libarchive *library, struct archive *archive)
{
	const char *complaint = library->archive_error_string(archive);
	return complaint ? complaint : "damaged data";
}
