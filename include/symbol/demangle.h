/* demangle: C++, Rust (legacy and v0), D, Java and OCaml names as people write them. Thread-safe. */
#pragma once

#include "base/outbuf.h"

enum demangle_style {
	DEMANGLE_NONE,
	DEMANGLE_SHORT, /* C++ without parameters, as a perf built with libiberty prints it */
	DEMANGLE_FULL, /* with them, as a perf built with libstdc++ does. Rust's hash is never shown */
};

/* Appends the readable form of `name`, or `name` itself if it is not mangled. A suffix such as "@plt" is kept. */
void demangle(const char *name, enum demangle_style style, struct outbuf *out);
