/* Where the kernel's struct pt_regs has the general registers. */
#pragma once

#include <stdint.h>

enum {
	PT_REGS_N_GENERAL = 16,
};

/* In bytes. @reg is a DWARF number below PT_REGS_N_GENERAL. */
static inline uint32_t pt_regs_offset(unsigned int reg)
{
	static const uint8_t words[PT_REGS_N_GENERAL] = {10, 12, 11, 5, 13, 14, 4, 19,
							 9,  8,	 7,  6, 3,  2,	1, 0};

	return words[reg] * sizeof(uint64_t);
}
