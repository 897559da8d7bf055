/* Build ids and fingerprints, from ELF files and from bare notes. */
#include "support/fuzz.h"

#include "ident/fingerprint.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct fingerprint fingerprint;
	build_id_from_notes(bytes, size, &fingerprint.id);
	error_free(fingerprint_compute(fuzz_file(bytes, size), &fingerprint));
	return 0;
}
