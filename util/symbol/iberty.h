/*
 * iberty: libiberty's demanglers, behind guards. A short name can stand for an exponentially large one, and on some
 * such names the library runs for ever or overflows the stack. Each function appends to `out`, or returns false and may
 * have left some text there.
 */
#pragma once

#include "base/outbuf.h"

enum { MAX_MANGLED_SIZE = 8192 };

bool iberty_rust(const char *name, struct outbuf *out);
bool iberty_cxx(const char *name, bool parameters, struct outbuf *out);
bool iberty_d(const char *name, struct outbuf *out);
