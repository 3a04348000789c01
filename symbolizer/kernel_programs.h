/*
 * The lengths of loaded BPF functions. They share their pages with code that kallsyms leaves out,
 * such as seccomp filters, so the distance to the next symbol would claim too much.
 */
#pragma once

#include <stdint.h>

typedef void kernel_program_visitor(uint64_t start_addr, uint32_t size, void *context);

/* Visits nothing without CAP_SYS_ADMIN. */
void kernel_programs_foreach(kernel_program_visitor *visit, void *context);
