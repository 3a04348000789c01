/* Multiplicative hashing (Knuth, The Art of Computer Programming, 6.4). */
#pragma once

#include <stdint.h>

/* 2^64 over the golden ratio. */
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static inline uint32_t hash_word(uint64_t word)
{
	return (word * HASH_MULTIPLIER) >> 32;
}
