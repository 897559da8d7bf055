/* vdso: the library that the kernel maps into every process. */
#pragma once

#include "base/error.h"

/* A nameless file that holds this process's own. */
[[nodiscard]] struct error *vdso_open_own(int *fd_ret);
