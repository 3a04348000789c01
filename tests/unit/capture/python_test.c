#include "daemon/capture/python/line_table.h"
#include "daemon/capture/python/versions.h"

#include <criterion/criterion.h>

/* Same line; two lines on; 100 lines on, in the long form; no line; three lines back. */
static const uint8_t table[] = {0x81, 0x00, 0xe0, 0x04, 0x08, 0xf2, 0x48,
				0x03, 0x00, 0x01, 0x01, 0xf8, 0xef, 0x07};

Test(python, each_form_of_location_gives_its_line)
{
	g_autoptr(GArray) lines = python_lines_decode((struct cursor){table, sizeof(table)}, 10);
	const uint32_t expected[][2] = {{0, 10}, {2, 10},   {4, 12},   {6, 112}, {10, 112},
					{12, 0}, {14, 109}, {28, 109}, {30, 0}};

	for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
		cr_expect_eq(python_lines_find(lines, expected[i][0]), expected[i][1], "row %zu",
			     i);
}

Test(python, a_cut_table_gives_the_right_line_or_none)
{
	g_autoptr(GArray) whole = python_lines_decode((struct cursor){table, sizeof(table)}, 10);

	for (size_t size = 0; size < sizeof(table); size++) {
		g_autoptr(GArray) cut = python_lines_decode((struct cursor){table, size}, 10);

		for (uint64_t offset = 0; offset < 32; offset += 2) {
			uint32_t line = python_lines_find(cut, offset);

			cr_expect(!line || line == python_lines_find(whole, offset));
		}
	}
}

Test(python, other_builds_are_refused_by_name)
{
	const struct {
		uint32_t version;
		uint32_t variant;
		const char *start;
	} builds[] = {
		{0, 0, "CPython 3.10 or older is"},
		{0x030e00f0, 0, "CPython 3.14 is"},
		{0x030d00a5, 0, "CPython 3.13 (pre-release) is"},
		{0x030d01f0, CPYTHON_FREE_THREADED, "CPython 3.13 (free-threaded) is"},
		{0x030b02f0, CPYTHON_DEBUG, "CPython 3.11 (debug build) is"},
	};

	cr_expect_not_null(python_offsets_find(&(struct cpython_build){1, 1, 1, 1, 0x030d01f0}));
	for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
		struct cpython_build build = {1, 1, 1, 1, builds[i].version, builds[i].variant};
		g_autofree char *problem = python_describe_unknown(&build);

		cr_expect_null(python_offsets_find(&build));
		cr_expect(g_str_has_prefix(problem, builds[i].start), "%s", problem);
	}
}
