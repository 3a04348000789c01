/* Numbers as printf writes them, at a fraction of its cost: a report has ten thousand. */
#pragma once

#include <float.h>

/* Room for any double, with a few characters on each side. */
struct numeral {
	char text[DBL_MAX_10_EXP + 32];
};

/* "%s%lld%s". Like the next, it returns a string within @numeral. */
const char *numeral_integer(struct numeral *numeral, const char *before, long long value,
			    const char *after);

/* "%.*f%s", with up to 8 decimals. */
const char *numeral_decimal(struct numeral *numeral, int decimals, double value, const char *after);
