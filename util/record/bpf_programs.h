/* bpf_programs: the BPF programs that are loaded now. */
#pragma once

#include "base/compiler.h"

typedef void bpf_function_visitor(void *context, uint64_t address, uint32_t size, const char *name);

/* Shows `visit` each compiled function under the name that kallsyms has for it. Without the right to ask, none. */
void bpf_programs_walk(bpf_function_visitor *visit, void *context);
