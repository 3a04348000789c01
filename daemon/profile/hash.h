/* Hashes of 64-bit words. */
#pragma once

#include <stdint.h>

/* 2^64 over the golden ratio. */
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* Multiplicative hashing (Knuth, The Art of Computer Programming, 6.4). */
static inline uint32_t hash_word(uint64_t word)
{
	return (word * HASH_MULTIPLIER) >> 32;
}

/* A bijection that spreads every bit over all others: the finaliser of SplitMix64. */
static inline uint64_t hash_mix(uint64_t value)
{
	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}
