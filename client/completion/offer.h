/* The candidates for a word that is being completed. */
#pragma once

#include <glib.h>
#include <stdio.h>

struct offer {
	const char *word; /* all that has been typed */
	size_t kept;	  /* the length of its start that is settled, such as "--state=running," */
	GHashTable *seen; /* a set of strings, which it owns */
	FILE *out;
};

/* Prints @candidate, once, if it continues the word. @description may be NULL. */
void offer_add(struct offer *offer, const char *candidate, const char *description);
