#include "daemon/summary/report.h"

#include <criterion/criterion.h>
#include <string.h>

Test(options, bad_values_are_refused_by_name_and_change_nothing)
{
	static const char *const cases[][2] = {
		{"section", "paths,lox"}, {"section", ""},	  {"group-by", "user"},
		{"sort", "size"},	  {"percent-of", "host"}, {"threads", "-1"},
		{"threads", "many"},	  {"cutoff", ""},	  {"cutoff", "nan"},
		{"cutoff", "101"},	  {"cutoff", "1,,3"},	  {"cutoff", "1,2,3.5"},
		{"cutoff", "1,2,3,4"},	  {"colour", "red"},
	};
	struct report_options options;

	report_options_init(&options, true);

	json_auto_t *before = report_options_to_json(&options);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		cr_assert_not(report_options_set(&options, cases[i][0], cases[i][1], &error), "%s",
			      cases[i][1]);
		cr_assert(strstr(error->message, cases[i][0]), "%s", error->message);
	}

	json_auto_t *after = report_options_to_json(&options);

	cr_assert(json_equal(before, after));
}

Test(options, cross_the_socket_unchanged)
{
	json_auto_t *sent = json_loads(
		"{\"sections\": [\"paths\", \"graph\"], \"group_by\": \"unit\", \"sort\": \"name\","
		" \"percent_of\": \"process\", \"cutoff\": [0.1, 90.0], \"threads\": -1,"
		" \"brief\": false, \"abridged\": true}",
		0, NULL);
	struct report_options options;

	cr_assert(report_options_from_json(sent, &options, NULL));

	json_auto_t *received = report_options_to_json(&options);

	cr_assert(json_equal(sent, received));
	cr_assert_eq(options.thread_limit, REPORT_ALL_THREADS);
}

Test(options, a_request_names_its_sections_only_if_they_were_chosen)
{
	struct report_options options, received;

	report_options_init(&options, true);

	json_auto_t *usual = report_options_to_request(&options);

	cr_assert_null(json_object_get(usual, "sections"));
	cr_assert(report_options_from_json(usual, &received, NULL));
	cr_assert_eq(received.sections, options.sections);
	options.sections = 1U << SECTION_STALLS;

	json_auto_t *chosen = report_options_to_request(&options);

	cr_assert_eq(json_array_size(json_object_get(chosen, "sections")), 1);
}

Test(options, bad_json_names_its_key)
{
	static const char *const cases[][2] = {
		{"{\"sections\": \"paths\"}", "options.sections"},
		{"{\"cutoff\": [1, \"2\"]}", "options.cutoff"},
		{"{\"threads\": 1.5}", "options.threads"},
		{"{\"brief\": 1}", "options.brief"},
		{"{\"sort\": false}", "options.sort"},
		{"{\"group-by\": \"all\"}", "'group-by'"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		json_auto_t *json = json_loads(cases[i][0], 0, NULL);
		g_autoptr(GError) error = NULL;
		struct report_options options;

		cr_assert_not(report_options_from_json(json, &options, &error), "%s", cases[i][0]);
		cr_assert(strstr(error->message, cases[i][1]), "%s", error->message);
	}
}
