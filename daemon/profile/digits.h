/* Numbers as decimal text, for where printf's cost would show. */
#pragma once

#include <stdint.h>

/* Writes @digits before @at, with a point before the last @decimals of them. Returns the start. */
static inline char *digits_prepend(char *at, uint64_t digits, int decimals)
{
	for (; digits || decimals >= 0; digits /= 10) {
		*--at = (char)('0' + digits % 10);
		if (--decimals == 0)
			*--at = '.';
	}
	return at;
}
