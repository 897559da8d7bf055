/* JIT maps and jitdumps. */
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	int fd = fuzz_file(bytes, size);
	struct symbols *symbols;
	fuzz_symbols(symbols_from_jit(fd, -1, "input", &symbols), &symbols);
	fuzz_symbols(symbols_from_jit(-1, fd, "input", &symbols), &symbols);
	return 0;
}
