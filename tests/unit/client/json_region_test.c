#include "client/process/json_region.h"

#include <criterion/criterion.h>
#include <jansson.h>

Test(json_region, holds_a_document_that_began_before_it_and_outgrows_it)
{
	const json_int_t n_rows = 50000; /* over 10 MB */
	json_auto_t *rows = json_pack("[{sI}]", "n", (json_int_t)0);

	json_region_open();
	for (json_int_t i = 1; i < n_rows; i++)
		json_array_append_new(rows, json_pack("{sI}", "n", i));
	for (json_int_t i = 0; i < n_rows; i++) {
		if (json_integer_value(json_object_get(json_array_get(rows, i), "n")) != i)
			cr_assert_fail("row %lld has changed", i);
	}
}
