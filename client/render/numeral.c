#include "client/render/numeral.h"

#include "daemon/profile/digits.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* The text is built from its end, so this writes before @at and returns the new start. */
static char *prepend_text(char *at, const char *text)
{
	for (size_t left = strlen(text); left > 0; left--)
		*--at = text[left - 1];
	return at;
}

static char *numeral_end_with(struct numeral *numeral, const char *after)
{
	char *end = numeral->text + sizeof(numeral->text) - 1;

	*end = '\0';
	return prepend_text(end, after);
}

const char *numeral_integer(struct numeral *numeral, const char *before, long long value,
			    const char *after)
{
	if (value >= 0)
		return prepend_text(digits_prepend(numeral_end_with(numeral, after), value, 0),
				    before);
	snprintf(numeral->text, sizeof(numeral->text), "%s%lld%s", before, value, after);
	return numeral->text;
}

const char *numeral_decimal(struct numeral *numeral, int decimals, double value, const char *after)
{
	double scaled = value;

	for (int i = 0; i < decimals; i++)
		scaled *= 10;
	/* Near a tie, the rounding of @scaled itself could decide. */
	if (!signbit(value) && scaled < 1e9 && fabs(scaled - floor(scaled) - 0.5) >= 1e-4)
		return digits_prepend(numeral_end_with(numeral, after), lround(scaled), decimals);
	snprintf(numeral->text, sizeof(numeral->text), "%.*f%s", decimals, value, after);
	return numeral->text;
}
