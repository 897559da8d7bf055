/* kallsyms, for the kernel and for a module. */
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct kallsyms_source source = { .fd = fuzz_file(bytes, size),
					  .path = "input",
					  .reference_symbol = "_text",
					  .reference_address = 0xffffffff81000000 };
	struct symbols *symbols;
	fuzz_symbols(symbols_from_kallsyms(&source, &symbols), &symbols);
	source.module = "ext4";
	fuzz_symbols(symbols_from_kallsyms(&source, &symbols), &symbols);
	return 0;
}
