/* perf.data in file or pipe mode, compressed or not, in either byte order. */
#include "support/fuzz.h"

#include "base/alloc.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	CLEANUP(freep) char *path = xasprintf("/proc/self/fd/%d", fuzz_file(bytes, size));
	fuzz_recording(path);
	return 0;
}
