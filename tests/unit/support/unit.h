/* unit: cmocka, and what the unit tests share. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* Declares a test. */
#define TEST(name) static void name([[maybe_unused]] void **state)

/* Fails the test, with the error's message, unless `err` is null. */
void assert_ok(struct error *err);

/* Fails the test unless `err` is an error whose message contains `text`. Consumes it. */
void assert_fails(struct error *err, const char *text);

/* The next number of a seeded sequence, so that property tests repeat. */
uint64_t random_next(uint64_t *seed);

/* A nameless file with this content. */
int memory_file(const void *bytes, size_t size);
