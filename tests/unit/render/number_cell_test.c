#include "client/render/canvas.h"
#include "client/render/numeral.h"

#include <criterion/criterion.h>
#include <math.h>

static void expect_as_printf(int decimals, double value)
{
	g_autofree char *expected = g_strdup_printf("%.*f", decimals, value);
	char text[64] = "";
	struct canvas canvas = {.out = fmemopen(text, sizeof(text), "w")};

	canvas_number_cell(&canvas, STYLE_PLAIN, 0, decimals, value);
	fclose(canvas.out);
	cr_assert_str_eq(text, expected, "%.17g", value);
}

Test(number_cell, rounds_as_printf_does)
{
	const double edges[] = {-0.0, -1.25, 99.995, 9.999999999, 999999999.9, 1e20, NAN, INFINITY};

	for (int decimals = 0; decimals <= 8; decimals++) {
		for (size_t i = 0; i < G_N_ELEMENTS(edges); i++)
			expect_as_printf(decimals, edges[i]);
		for (int i = 0; i < 2000; i++)
			expect_as_printf(decimals, i * 7 / 1e3);
	}
}

Test(numeral, writes_integers_as_printf_does)
{
	const long long values[] = {0, 7, 10, 4711, -1, LLONG_MAX, LLONG_MIN};
	struct numeral numeral;

	for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
		g_autofree char *expected = g_strdup_printf(" [%lld]", values[i]);

		cr_assert_str_eq(numeral_integer(&numeral, " [", values[i], "]"), expected);
	}
}

Test(numeral, has_room_for_the_largest_decimal)
{
	g_autofree char *expected = g_strdup_printf("%.8fs", -DBL_MAX);
	struct numeral numeral;

	cr_assert_str_eq(numeral_decimal(&numeral, 8, -DBL_MAX, "s"), expected);
	cr_assert_str_eq(numeral_decimal(&numeral, 2, 0.031, "s"), "0.03s");
}
