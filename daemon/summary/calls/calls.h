/* The document of "profctl calls": a table of calls, filtered, sorted and cut. */
#pragma once

#include "daemon/profile/calls.h"

struct calls_sort_key;

/* By the name that --sort takes. For another name, an error that lists them. */
const struct calls_sort_key *calls_sort_key_find(const char *name, GError **error);

/* Whether a table of this accuracy has the figure that @key sorts by. */
bool calls_sort_key_applies(const struct calls_sort_key *key, enum call_accuracy accuracy);

struct calls_options {
	char *const *globs;		   /* NULL keeps every function */
	const struct calls_sort_key *sort; /* figures go largest first; IDs and names ascend */
	bool reverse;
	uint32_t top; /* 0 keeps every row */
};

/* Adds a note to @table for each of @globs that neither a row nor a refusal answers to. */
void calls_note_idle_globs(struct call_table *table, char *const *globs);

/* Fails with PROFILE_ERROR_NO_MATCH if there are globs and no function matches one. */
json_t *calls_summarize(const struct call_table *table, const struct calls_options *options,
			GError **error);
