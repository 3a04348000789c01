#include "tests/unit/render/rendering.h"

/* A title-setting sequence, a line break, a right-to-left override, the C1 CSI and cut UTF-8. */
#define STEERING "\033]0;x\a\r\n\xe2\x80\xae\xc2\x9b\xe6\xbc"

static struct profile *hostile_profile_new(const char *name)
{
	struct profile *profile = profile_new();
	struct profile_module module = {name, name, name, name};
	struct profile_function function = {name, name, profile_intern_module(profile, &module),
					    FUNCTION_NATIVE, true};
	struct profile_frame frame = {
		profile_intern_function(profile, &function), true, name, 1, 1, 1, name};
	uint32_t stack =
		profile_intern_stack(profile, STACK_EMPTY, profile_intern_frame(profile, &frame));

	profile_add_process(profile,
			    &(struct profile_process){1, 0, name, name, name, name, name, name});
	profile_add_entry(profile, &(struct profile_entry){fixture_thread(profile, 2, name), stack,
							   STATE_RUNNING, name, 1, MS});

	struct profile_wait wait = fixture_wait(profile, LOCK_MUTEX, name, 2, WAIT_STUCK);

	profile_add_entry(profile,
			  &(struct profile_entry){0, stack, STATE_WAITING, name, 1, MS, wait});
	profile_add_holding(profile, &(struct profile_holding){wait.lock, 2, name, stack,
							       STATE_RUNNING, 1, MS});
	profile_add_presence(profile,
			     &(struct profile_presence){0, stack, STATE_WAITING, wait, 900 * MS});
	return profile;
}

Test(hostile_names, no_format_lets_a_control_through)
{
	static const char *const formats[] = {"text", "json", "csv"};
	g_autoptr(profile_t) profile = hostile_profile_new("a" STEERING);

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		g_autofree char *report =
			render(profile, formats[i], "", (struct render_options){0});
		g_autofree char *stacks = render_stacks(profile, formats[i]);
		g_autofree char *text = g_strconcat(report, stacks, NULL);

		expect_in(stacks, "deadlock");
		cr_expect(g_utf8_validate(text, -1, NULL));
		cr_expect_null(strpbrk(text, "\033\a\r"), "%s", formats[i]);
		expect_not_in(text, "\xe2\x80\xae");
		expect_not_in(text, "\xc2\x9b");
	}
}

Test(hostile_names, escapes_are_spelled_out_and_the_rest_is_kept)
{
	g_autofree char *safe = render_escape("é漢" STEERING);

	cr_assert_str_eq(safe, "é漢\\x1b]0;x\\x07\\x0d\\x0a\\u{202e}\\u{9b}\\xe6\\xbc");
}

Test(hostile_names, json_keeps_the_name)
{
	g_autoptr(profile_t) profile = hostile_profile_new("\"a\"\n\033);");
	g_autofree char *text = render(profile, "json", "", (struct render_options){0});
	json_auto_t *report = json_loads(text, 0, NULL);

	cr_assert_str_eq(string_at(report, "processes/0/threads/0/name"), "\"a\"\n\033);");
}

Test(hostile_names, csv_has_no_formulas_and_keeps_its_columns)
{
	static const char *const cases[][2] = {
		{"=cmd()", "'=cmd()"},
		{"@x", "'@x"},
		{" -1", "' -1"},
		{"\t=x", "\\x09=x"},
		{"+a,\"b\"", "\"'+a,\"\"b\"\"\""},
		{"a;=b\nc", "\"a;=b\\x0ac\""},
	};
	g_autoptr(GRegex) record =
		g_regex_new("^[a-z]+(,(\"([^\"]|\"\")*\"|[^\",=+@-][^\",]*|)){32}$", 0, 0, NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(profile_t) profile = hostile_profile_new(cases[i][0]);
		g_autofree char *text = render(profile, "csv", "", (struct render_options){0});
		g_autofree char *start = g_strdup_printf("\nfunctions,1,%s,2,", cases[i][1]);

		expect_in(text, start);

		g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);

		for (char **line = lines; *line; line++)
			cr_expect(g_regex_match(record, *line, 0, NULL), "%s", *line);
	}
}
