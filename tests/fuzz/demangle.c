/* A symbol's name, through each demangler and its guards. */
#include "support/fuzz.h"

#include "base/alloc.h"
#include "symbol/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	CLEANUP(freep) char *name = xstrndup((const char *)bytes, size);
	CLEANUP(outbuf_release) struct outbuf text = {};
	demangle(name, DEMANGLE_FULL, &text);
	demangle(name, DEMANGLE_SHORT, &text);
	return 0;
}
