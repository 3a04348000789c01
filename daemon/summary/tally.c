#include "daemon/summary/tally.h"

#include <stdlib.h>
#include <string.h>

struct search {
	const struct tally_row *rows;
	uint64_t key;
};

void tally_clear(struct tally *tally)
{
	g_free(tally->rows);
	row_index_clear(&tally->positions);
	*tally = (struct tally){0};
}

static inline bool row_has_key(const void *wanted, uint32_t position)
{
	const struct search *search = wanted;

	return search->rows[position].key == search->key;
}

void tally_reserve(struct tally *tally, uint32_t n_rows)
{
	row_index_reserve(&tally->positions, n_rows);
	if (n_rows > tally->capacity) {
		tally->capacity = n_rows;
		tally->rows = g_renew(struct tally_row, tally->rows, tally->capacity);
	}
}

struct tally_row *tally_search(struct tally *tally, uint64_t key, const char *name)
{
	uint32_t position = row_index_intern(&tally->positions, hash_mix(key), row_has_key,
					     &(struct search){tally->rows, key}, tally->n_rows);

	tally->latest = position;
	if (position < tally->n_rows)
		return &tally->rows[position];
	if (tally->n_rows == tally->capacity)
		tally_reserve(tally, MAX(2, tally->capacity * 2));
	tally->rows[position] = (struct tally_row){.key = key, .name = name};
	return &tally->rows[tally->n_rows++];
}

struct tally_row *tally_add(struct tally *tally, uint64_t key, const struct view *view,
			    const struct sample *sample)
{
	struct tally_row *row =
		tally_search(tally, key, view_function_at(view, sample->leaf)->name);
	enum thread_state state = sample->state;

	times_add_sample(&row->times, sample);
	if (!row->heaviest || sample->weight > row->heaviest->weight)
		row->heaviest = sample;
	if ((state == STATE_BLOCKED || state == STATE_WAITING) &&
	    (!row->heaviest_blocked || sample->weight > row->heaviest_blocked->weight))
		row->heaviest_blocked = sample;
	return row;
}

bool cutoff_stops(const struct cutoff *cutoff, size_t n_listed, uint64_t listed, uint64_t next,
		  uint64_t whole)
{
	return cutoff && n_listed >= cutoff->minimum_rows &&
	       (percent_of(next, whole) <= cutoff->percent ||
		(cutoff->cumulative_percent < 100 &&
		 percent_of(listed, whole) > cutoff->cumulative_percent));
}

static int compare_by_name(const void *left, const void *right)
{
	const struct tally_row *a = left, *b = right;
	int order = a->name == b->name ? 0 : strcmp(a->name, b->name);

	return order ? order : compare_descending(times_total(&a->times), times_total(&b->times));
}

static int compare_by_measure(const void *left, const void *right, void *context)
{
	const struct tally_row *a = left, *b = right;
	enum report_sort sort = *(const enum report_sort *)context;
	int order =
		compare_descending(times_measure(&a->times, sort), times_measure(&b->times, sort));

	if (!order)
		order = compare_descending(times_total(&a->times), times_total(&b->times));
	return order ? order : compare_by_name(a, b);
}

/* Moves the rows above @percent to the front. If they are enough, the rest need no sorting. */
static uint32_t gather_above(struct tally *tally, enum report_sort sort, double percent,
			     uint64_t whole)
{
	uint32_t n_above = 0;

	for (uint32_t i = 0; i < tally->n_rows; i++) {
		struct tally_row row = tally->rows[i];

		if (percent_of(times_measure(&row.times, sort), whole) > percent) {
			tally->rows[i] = tally->rows[n_above];
			tally->rows[n_above++] = row;
		}
	}
	return n_above;
}

/* How many rows at the front hold all that @cutoff can list. */
static uint32_t gather_candidates(struct tally *tally, enum report_sort sort,
				  const struct cutoff *cutoff, uint64_t whole)
{
	for (int halvings = 0; cutoff && halvings < 8; halvings++) {
		uint32_t count =
			gather_above(tally, sort, cutoff->percent / (1 << halvings), whole);

		if (count >= MIN(cutoff->minimum_rows, tally->n_rows))
			return count;
	}
	return tally->n_rows;
}

uint32_t tally_cut(struct tally *tally, enum report_sort sort, const struct cutoff *cutoff,
		   const struct times *whole)
{
	uint64_t whole_measure = times_measure(whole, sort), listed = 0;
	uint32_t n_candidates = gather_candidates(tally, sort, cutoff, whole_measure), n_listed = 0;

	g_qsort_with_data(tally->rows, n_candidates, sizeof(*tally->rows), compare_by_measure,
			  &sort);
	for (; n_listed < n_candidates; n_listed++) {
		uint64_t next = times_measure(&tally->rows[n_listed].times, sort);

		if (cutoff_stops(cutoff, n_listed, listed, next, whole_measure))
			break;
		listed += next;
	}
	if (sort == SORT_NAME && n_listed > 1)
		qsort(tally->rows, n_listed, sizeof(*tally->rows), compare_by_name);
	return n_listed;
}

struct times tally_sum(const struct tally *tally, uint32_t first)
{
	struct times sum = {0};

	for (uint32_t i = first; i < tally->n_rows; i++)
		times_add(&sum, &tally->rows[i].times);
	return sum;
}
