/* fuzz: what the libFuzzer targets share. */
#pragma once

#include "symbol/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The same nameless file each time, now with this content. Also silences the log. */
int fuzz_file(const uint8_t *bytes, size_t size);

/* Makes every kind of look-up, unless `loading` failed. Consumes both. */
void fuzz_symbols(struct error *loading, struct symbols **symbols);

/* Runs a recording through every reader of records. No file that it names is found. */
void fuzz_recording(const char *path);
