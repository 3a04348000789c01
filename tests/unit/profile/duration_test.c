#include "daemon/profile/duration.h"

#include <criterion/criterion.h>
#include <glib.h>

Test(duration, parses_what_people_write)
{
	static const struct {
		const char *text;
		uint64_t ms;
	} cases[] = {
		{"10", 10000},	  {"10s", 10000},    {"0.25", 250},	 {"500ms", 500},
		{"5m", 300000},	  {"5 min", 300000}, {"1m30s", 90000},	 {"1.5h", 5400000},
		{"1d", 86400000}, {".5s", 500},	     {"1s 500ms", 1500},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		uint64_t ns = 0;

		cr_expect(duration_parse(cases[i].text, &ns), "%s", cases[i].text);
		cr_expect_eq(ns, cases[i].ms * NS_PER_MS, "%s", cases[i].text);
	}
}

Test(duration, refuses_the_rest)
{
	static const char *const texts[] = {
		"",    "0",   "0s",    "-5s",  "s",	  "5x",	   ".",
		"1e3", "inf", "1.2.3", "1m30", "5 month", "0.1ms", "99999999999999999999999d",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		uint64_t ns;

		cr_expect_not(duration_parse(texts[i], &ns), "%s", texts[i]);
	}
}

Test(duration, is_printed_in_its_two_largest_units)
{
	static const struct {
		uint64_t ms;
		const char *text;
	} cases[] = {
		{0, "0 ms"},
		{250, "250 ms"},
		{9500, "9.5 s"},
		{10000, "10 s"},
		{60000, "1 min"},
		{200000, "3 min 20 s"},
		{7500000, "2 h 5 min"},
		{90000000, "1 d 1 h"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *text = duration_format(cases[i].ms * NS_PER_MS);

		cr_expect_str_eq(text, cases[i].text);
	}
}
