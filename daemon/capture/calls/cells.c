#include "daemon/capture/calls/cells.h"

#include "bpf/calls_shared.h"
#include "daemon/profile/order.h"

#include <bpf/bpf.h>

struct keyed_cell {
	struct cell_key key;
	uint64_t count;
	struct cell cell;
};

static int cell_compare(const void *a, const void *b)
{
	const struct cell_key *first = a, *second = b;

	if (first->function != second->function)
		return COMPARE(first->function, second->function);
	if (first->tid != second->tid)
		return COMPARE(first->tid, second->tid);
	return COMPARE(first->octave, second->octave);
}

/* Cells are never deleted, so the listing does not restart. */
static GArray *cells_list(int map_fd)
{
	GArray *cells = g_array_new(false, false, sizeof(struct keyed_cell));
	struct keyed_cell next = {0};

	for (const void *key = NULL; !bpf_map_get_next_key(map_fd, key, &next.key);
	     key = &next.key) {
		if (next.key.function >= CALLS_OWN_FUNCTION ||
		    bpf_map_lookup_elem(map_fd, &next.key, &next.cell))
			continue;
		next.count = 0;
		for (size_t i = 0; i < CELL_BUCKETS; i++)
			next.count += next.cell.counts[i];
		next.cell.thread_name[sizeof(next.cell.thread_name) - 1] = '\0';
		if (next.count && next.cell.inverted_min_ns)
			g_array_append_val(cells, next);
	}
	g_array_sort(cells, cell_compare);
	return cells;
}

static uint64_t bucket_middle_ns(uint32_t octave, uint64_t bucket)
{
	if (!octave)
		return bucket;
	return ((CELL_BUCKETS + bucket) << (octave - 1)) + (UINT64_C(1) << (octave - 1)) / 2;
}

/* The duration at index @rank of all in order. The cells hold more than @rank calls. */
static uint64_t duration_at(const struct keyed_cell *cells, uint64_t rank)
{
	size_t bucket = 0;

	for (; rank >= cells->count; cells++)
		rank -= cells->count;

	const struct cell *cell = &cells->cell;

	if (rank == 0)
		return ~cell->inverted_min_ns;
	if (rank == cells->count - 1)
		return cell->max_ns;
	for (; rank >= cell->counts[bucket]; bucket++)
		rank -= cell->counts[bucket];

	uint64_t middle_ns = bucket_middle_ns(cells->key.octave, bucket);

	return CLAMP(middle_ns, ~cell->inverted_min_ns, cell->max_ns);
}

static struct call_row row_from_cells(const struct keyed_cell *cells, size_t n, uint64_t *histogram)
{
	struct call_row row = {.id = cells->key.function,
			       .tid = cells->key.tid,
			       .min_ns = ~cells->cell.inverted_min_ns,
			       .max_ns = cells[n - 1].cell.max_ns,
			       .histogram = histogram};
	const struct keyed_cell *busiest = cells;

	for (const struct keyed_cell *each = cells; each < cells + n; each++) {
		row.count += each->count;
		row.inclusive_ns += each->cell.inclusive_ns;
		row.exclusive_ns += each->cell.exclusive_ns;
		for (size_t i = 0; i < CELL_BUCKETS; i++)
			histogram[call_bucket(bucket_middle_ns(each->key.octave, i))] +=
				each->cell.counts[i];
		if (each->count > busiest->count)
			busiest = each;
	}
	row.thread_name = row.tid ? busiest->cell.thread_name : NULL;
	row.median_ns = duration_at(cells, row.count / 2);
	row.p90_ns = duration_at(cells, row.count * 9 / 10);
	row.p99_ns = duration_at(cells, row.count * 99 / 100);
	return row;
}

void cells_read(int map_fd, struct call_table *table, row_describer describe, void *data)
{
	g_autoptr(GArray) all = cells_list(map_fd);
	const struct keyed_cell *cells = (struct keyed_cell *)all->data;

	for (size_t start = 0, end = 0; start < all->len; start = end) {
		uint64_t histogram[CALL_BUCKETS] = {0};

		while (end < all->len && cells[end].key.function == cells[start].key.function &&
		       cells[end].key.tid == cells[start].key.tid)
			end++;

		struct call_row row = row_from_cells(cells + start, end - start, histogram);

		describe(&row, data);
		call_table_add(table, &row);
	}
}
