/*
 * cxx20: C++ names that libiberty cannot read for their C++20 or C++23 syntax. Constraints are left out. Where the
 * parameters refer back into one, or cannot be read for another reason, the function is named without them.
 */
#pragma once

#include "base/outbuf.h"

/* Appends to `out`, or returns false and leaves it as it was. */
bool cxx20_demangle(const char *name, bool parameters, struct outbuf *out);
