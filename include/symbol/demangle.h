/* demangle: C++, Rust (legacy and v0), D and Java names as people write them. Thread-safe. */
#pragma once

#include "base/outbuf.h"

enum demangle_style {
	DEMANGLE_NONE,
	DEMANGLE_SHORT, /* without parameters or Rust's hash, as perf prints by default */
	DEMANGLE_FULL,
};

/* Appends the readable form of `name`, or `name` itself if it is not mangled. A suffix such as "@plt" is kept. */
void demangle(const char *name, enum demangle_style style, struct outbuf *out);
