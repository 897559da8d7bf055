#include "libarchive.h"

#include <dlfcn.h>

struct error *libarchive_load(struct libarchive *ret)
{
	void *library = dlopen("libarchive.so.13", RTLD_LAZY);
	bool complete = library != NULL;
#define LOAD_FUNCTION(name) complete = complete && (ret->archive_##name = dlsym(library, "archive_" #name));
	LIBARCHIVE_FUNCTIONS(LOAD_FUNCTION)
#undef LOAD_FUNCTION
	return complete ? NULL : error_new(ERROR_NOT_FOUND, "archives need libarchive: %s", dlerror());
}

const char *libarchive_complaint(const struct libarchive *library, struct archive *archive)
{
	const char *complaint = library->archive_error_string(archive);
	return complaint ? complaint : "damaged data";
}
