/* Symbol tables, PLT stubs, MiniDebugInfo and DWARF. */
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct elf_sources sources = { .code_fd = fuzz_file(bytes, size), .debug_fd = -1, .path = "/dev/null/input" };
	struct symbols *symbols;
	fuzz_symbols(symbols_from_elf(&sources, &symbols), &symbols);
	return 0;
}
