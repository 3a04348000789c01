#include "client/completion/offer.h"

#include <stdbool.h>

/* Any user can name a process, and the name would reach the terminal of whoever presses Tab. */
static bool is_printable(const char *text)
{
	if (!g_utf8_validate(text, -1, NULL))
		return false;
	for (; *text; text = g_utf8_next_char(text))
		if (!g_unichar_isprint(g_utf8_get_char(text)))
			return false;
	return true;
}

void offer_add(struct offer *offer, const char *candidate, const char *description)
{
	if (!*candidate || !g_str_has_prefix(candidate, offer->word + offer->kept) ||
	    !is_printable(candidate) || !g_hash_table_add(offer->seen, g_strdup(candidate)))
		return;
	fprintf(offer->out, "%.*s%s", (int)offer->kept, offer->word, candidate);
	if (description && is_printable(description))
		fprintf(offer->out, "\t%s", description);
	fputc('\n', offer->out);
}
