/*
 * late_library: a shared library that is loaded on first need, since it brings many more that would slow every
 * command's start. A list macro names its functions, and yields both the struct of pointers and the table to fill it:
 *
 *     #define FUNCTIONS(each) each(thing_new) each(thing_free)
 *     struct things { FUNCTIONS(LATE_POINTER) };
 *     TRY(LATE_LIBRARY_LOAD("libthing.so.1", FUNCTIONS, &things));
 */
#pragma once

#include "base/error.h"

struct late_function {
	const char *name;
	void *pointer_ret;
};

/* `functions` ends with a null name. The library stays loaded. */
[[nodiscard]] struct error *late_library_load(const char *soname, const struct late_function *functions);

#define LATE_POINTER(name) typeof(name) *(name);
#define LATE_FUNCTION(name) { #name, &pointers_->name },
#define LATE_LIBRARY_LOAD(soname, list, pointers) \
	({ \
		auto pointers_ = (pointers); \
		late_library_load(soname, (const struct late_function[]){ list(LATE_FUNCTION){} }); \
	})
