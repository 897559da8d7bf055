/* perf_clock: the clock that perf's records have by default, which no system call reads. */
#pragma once

#include "base/compiler.h"

/* Wall-clock time less that clock's, measured once by provoking a record. False where perf events are forbidden. */
bool perf_clock_offset(int64_t *ret);
