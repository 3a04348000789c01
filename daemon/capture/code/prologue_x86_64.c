#include "daemon/capture/code/prologue_x86_64.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MAX_INSTRUCTION_BYTES 15
#define STARTS(code, bytes) (memcmp(code, bytes, sizeof(bytes) - 1) == 0)

/* Of the ModR/M byte and what it implies (Intel SDM, volume 2, 2.1.5). */
static size_t operand_length(const __u8 *modrm)
{
	unsigned int mod = *modrm >> 6, base = *modrm & 7;
	bool has_sib = mod != 3 && base == 4;

	if (has_sib)
		base = modrm[1] & 7;
	return 1 + has_sib + (mod == 1) + (mod == 2 || (mod == 0 && base == 5) ? 4 : 0);
}

/* The length of a check, load or store that leaves rsp and rbp alone; else 0. */
static size_t harmless_length(const __u8 *code)
{
	size_t rex = (*code & 0xf0) == 0x40;
	const __u8 *opcode = code + rex;
	unsigned int reg = opcode[1] >> 3 & 7;
	size_t length = rex + 1 + operand_length(opcode + 1);

	switch (*opcode) {
	case 0x70 ... 0x7f: /* jcc */
		return rex + 2;
	case 0x0f:
		return (opcode[1] & 0xf0) == 0x80 ? rex + 6 : 0;
	case 0x39: /* cmp */
	case 0x3b:
	case 0x85: /* test */
		return length;
	case 0x83: /* cmp with 8 bits */
		return reg == 7 ? length + 1 : 0;
	case 0xf6: /* test with 8 bits */
		return reg == 0 ? length + 1 : 0;
	case 0xf7: /* test with 32 bits */
		return reg == 0 ? length + 4 : 0;
	case 0x89: /* mov, to memory */
		return opcode[1] >> 6 != 3 ? length : 0;
	case 0x8b: /* mov, to a register */
		return reg != 4 && reg != 5 ? length : 0;
	default:
		return 0;
	}
}

static bool copies_sp_to_fp(const __u8 *code)
{
	return STARTS(code, "\x48\x89\xe5") || STARTS(code, "\x48\x8b\xec");
}

/* HotSpot's small methods: sub rsp, N; mov [rsp + N - 8], rbp; mov rbp, rsp; add rbp, N - 8. */
static int find_slot_in_small_method(const __u8 *code)
{
	if (STARTS(code, "\x48\x81\xec") && STARTS(code + 7, "\x48\x89\x6c\x24"))
		return 0;
	if (STARTS(code, "\x48\x89\x6c\x24") && copies_sp_to_fp(code + 5))
		return code[4] + 8;
	if (copies_sp_to_fp(code) && STARTS(code + 3, "\x48\x83\xc5"))
		return code[6] + 8;
	return -1;
}

/* Whether some path leads to a return, or to the start of a frame, without touching the stack. */
static bool reaches_edge(const __u8 *padded)
{
	uint64_t starts = 1; /* a bit for each offset at which a path has an instruction */

	for (size_t at = 0; at < LEAF_CODE_BYTES; at++) {
		const __u8 *next = padded + at;

		if (!(starts >> at & 1))
			continue;
		/* ret, ret N, or push rbp */
		if (*next == 0xc3 || *next == 0xc2 || (*next == 0x55 && copies_sp_to_fp(next + 1)))
			return true;
		starts |= UINT64_C(1) << (at + harmless_length(next));
		/* A short jcc: V8 10 jumps over its call of the deoptimizer. */
		if ((*next & 0xf0) == 0x70 && at + 2 + next[1] < LEAF_CODE_BYTES)
			starts |= UINT64_C(1) << (at + 2 + next[1]);
	}
	return false;
}

int prologue_find_return_slot(const __u8 code[LEAF_CODE_BYTES])
{
	__u8 padded[LEAF_CODE_BYTES + MAX_INSTRUCTION_BYTES] = {0};
	int slot = find_slot_in_small_method(code);

	if (slot >= 0)
		return slot;
	if (copies_sp_to_fp(code))
		return 8;
	memcpy(padded, code, LEAF_CODE_BYTES);
	return reaches_edge(padded) ? 0 : -1;
}
