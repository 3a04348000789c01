/*
 * Code made at run time has no unwind rules, and at both ends of a function rbp is the caller's.
 * The instructions that come next tell whether a thread is there.
 */
#pragma once

#include "bpf/shared.h"

/* The offset of the return address from the stack pointer; -1 unless @code is such an end. */
int prologue_find_return_slot(const __u8 code[LEAF_CODE_BYTES]);
