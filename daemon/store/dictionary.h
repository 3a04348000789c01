/*
 * The names, stacks and locks that a run of windows in one tier shares. It only grows: each window
 * stores the rows that it was the first to need. It goes when its last window does, so nothing is
 * ever counted or traced.
 */
#pragma once

#include "daemon/store/blob.h"

#define N_TIERS 3

struct dictionary_key {
	int64_t tier;
	int64_t born_ns; /* where its first window began */
};

/* For reading: plain arrays, which are much quicker to load than a profile. */
struct dictionary {
	struct dictionary_key key;
	struct tables tables;
	GArray *rows[N_NAME_TABLES];
	GPtrArray *chunks; /* which hold the strings */
	bool cut_short;	   /* by a damaged record: it has the rows before that */
};

/* For writing. */
struct dictionary_draft {
	struct dictionary_key key;
	struct profile *names; /* NULL: none is open */
	uint32_t stored[N_NAME_TABLES];
};

/* It is of no use if @database has failed. */
struct dictionary *dictionary_load(struct database *database, struct dictionary_key key);
/* Makes @dictionary another one. Its arrays are used again, as fresh pages cost more than decoding.
 */
void dictionary_reload(struct dictionary *dictionary, struct database *database,
		       struct dictionary_key key);
void dictionary_free(struct dictionary *dictionary);
typedef struct dictionary dictionary_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dictionary_t, dictionary_free)

/*
 * Readies @draft for the window that @fresh is the key of. It goes on with the tier's latest
 * dictionary, unless that takes over @max_bytes of memory or was born over @max_age_ns before.
 */
void dictionary_draft_open(struct dictionary_draft *draft, struct database *database,
			   struct dictionary_key fresh, size_t max_bytes, int64_t max_age_ns);

/* Stores the rows that are new. Clear the draft if the transaction then fails. */
void dictionary_draft_store(struct dictionary_draft *draft, struct database *database);
void dictionary_draft_clear(struct dictionary_draft *draft);

/* Deletes the dictionaries that no window uses. */
void dictionaries_collect(struct database *database);
