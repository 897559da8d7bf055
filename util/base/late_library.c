#include "base/late_library.h"

#include <dlfcn.h>
#include <string.h>

struct error *late_library_load(const char *soname, const struct late_function *functions)
{
	void *library = dlopen(soname, RTLD_LAZY);
	for (void *address; library && functions->name && (address = dlsym(library, functions->name)); functions++)
		memcpy(functions->pointer_ret, &address, sizeof(address));
	return functions->name ? error_new(ERROR_NOT_FOUND, "%s", dlerror()) : nullptr;
}
