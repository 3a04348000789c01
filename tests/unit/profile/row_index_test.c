#include "daemon/profile/row_index.h"

#include <criterion/criterion.h>

#define N_ROWS 1000

static bool is_row(const void *wanted, uint32_t position)
{
	return *(const uint32_t *)wanted == position;
}

/* The hashes point at the last slots, so searches wrap round. */
Test(row_index, rows_with_one_hash_stay_apart_as_it_grows)
{
	struct row_index index = {0};

	for (uint32_t i = 0; i < N_ROWS; i++)
		cr_assert_eq(row_index_intern(&index, UINT32_MAX - i % 3, is_row, &i, i), i);
	for (uint32_t i = 0; i < N_ROWS; i++)
		cr_assert_eq(row_index_intern(&index, UINT32_MAX - i % 3, is_row, &i, N_ROWS), i);
	cr_assert_eq(index.n_rows, N_ROWS);
	row_index_clear(&index);
}
