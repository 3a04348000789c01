/* A tally sums time by key. Sorted and cut, it becomes a table of a report. */
#pragma once

#include "daemon/profile/row_index.h"
#include "daemon/summary/view.h"

struct tally_row {
	uint64_t key;
	struct times times;
	const char *name;		       /* breaks ties */
	const struct sample *heaviest;	       /* stands for the row's samples */
	const struct sample *heaviest_blocked; /* may be NULL */
};

/* All zeros is an empty tally. */
struct tally {
	struct tally_row *rows;
	uint32_t n_rows;
	uint32_t capacity;
	uint32_t latest; /* the row last asked for */
	struct row_index positions;
};

void tally_clear(struct tally *tally);
typedef struct tally tally_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tally_t, tally_clear)

/* The row for @key, named @name if it is new. Valid until the next row is added. */
struct tally_row *tally_search(struct tally *tally, uint64_t key, const char *name);

/* The same, and quicker where one key comes many times running. */
static inline struct tally_row *tally_row(struct tally *tally, uint64_t key, const char *name)
{
	if (tally->n_rows && tally->rows[tally->latest].key == key)
		return &tally->rows[tally->latest];
	return tally_search(tally, key, name);
}

/* Saves growing a tally that is expected to reach @n_rows. */
void tally_reserve(struct tally *tally, uint32_t n_rows);

/* @sample must outlive the tally. A new row takes the name of its leaf. */
struct tally_row *tally_add(struct tally *tally, uint64_t key, const struct view *view,
			    const struct sample *sample);

/* Whether a listing that has @n_listed rows, which sum to @listed, ends before a row of @next. */
bool cutoff_stops(const struct cutoff *cutoff, size_t n_listed, uint64_t listed, uint64_t next,
		  uint64_t whole);

/*
 * Moves the rows that @cutoff lists (all, if it is NULL) to the front in the order of @sort, and
 * returns how many they are. Percentages are of @whole. No row may be added afterwards.
 */
uint32_t tally_cut(struct tally *tally, enum report_sort sort, const struct cutoff *cutoff,
		   const struct times *whole);

/* The sum of the rows from @first on. */
struct times tally_sum(const struct tally *tally, uint32_t first);
