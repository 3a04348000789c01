#include "daemon/capture/filter/rules.h"

#include <criterion/criterion.h>
#include <fnmatch.h>

static bool glob_matches(const char *glob, const char *name)
{
	/* Positions in the name are addresses in the kernel, and so never 0. */
	struct glob_match match = {.name_at = 1};

	for (int step = 0; step < GLOB_MAX_STEPS; step++)
		if (glob_match_step(&match, glob[match.glob_at], name[match.name_at - 1]))
			return match.matches;
	cr_assert_fail("%s against %s is never decided", glob, name);
	return false;
}

static void fill_at_random(GRand *random, char *text, size_t size, const char *alphabet)
{
	int length = g_rand_int_range(random, 0, (int)size);

	for (int i = 0; i < length; i++)
		text[i] = alphabet[g_rand_int_range(random, 0, (int)strlen(alphabet))];
	text[length] = '\0';
}

Test(filter, globs_match_as_fnmatch_has_them)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	char glob[8], name[10];

	for (int i = 0; i < 100000; i++) {
		fill_at_random(random, glob, sizeof(glob), "ab*?");
		fill_at_random(random, name, sizeof(name), "aab*");
		if (glob_matches(glob, name) != (fnmatch(glob, name, 0) == 0))
			cr_assert_fail("%s against %s", glob, name);
	}
}

Test(filter, the_longest_names_are_decided)
{
	g_autofree char *name = g_strnfill(FILTER_NAME_BYTES - 1, 'a');
	g_autofree char *glob = g_strnfill(FILTER_NAME_BYTES / 2, 'a');

	glob[0] = '*';
	cr_expect(glob_matches(glob, name));
	name[FILTER_NAME_BYTES - 2] = 'b';
	cr_expect_not(glob_matches(glob, name));
}

Test(filter, a_unit_is_completed_as_systemctl_would)
{
	static const char *const cases[][2] = {
		{"vault", "vault.service"},	    {"a.b", "a.b.service"},
		{"hr.slice", "hr.slice"},	    {"vault*", "vault*"},
		{"getty@", "getty@*.service"},	    {"getty@.service", "getty@*.service"},
		{"a\\x2db.scope", "a\\x2db.scope"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(filter_rules_t) rules = filter_rules_new();

		cr_assert(filter_rules_add(rules, FILTER_UNIT, true, cases[i][0], NULL, NULL));
		cr_expect_str_eq(filter_rules_compiled(rules)->text, cases[i][1]);
	}
}

Test(filter, a_rule_that_could_never_match_is_refused)
{
	static const struct {
		enum filter_subject subject;
		const char *value;
	} cases[] = {
		{FILTER_UNIT, "a,b"},	       {FILTER_UNIT, "\"a\""},
		{FILTER_UNIT, "a[12]"},	       {FILTER_UNIT, "backup.timer"},
		{FILTER_UNIT, "/a.service"},   {FILTER_CGROUP, "a/b"},
		{FILTER_CGROUP, "/a/../b"},    {FILTER_CGROUP, "/a,/b"},
		{FILTER_USER, "no-such-user"}, {FILTER_CGROUP, "/sys/fs/cgroup/a"},
		{FILTER_USER, "-1"},	       {FILTER_USER, "4294967295"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(filter_rules_t) rules = filter_rules_new();

		cr_expect_not(
			filter_rules_add(rules, cases[i].subject, true, cases[i].value, NULL, NULL),
			"%s", cases[i].value);
	}
}

static size_t count_until_full(enum filter_subject subject, const char *value)
{
	g_autoptr(filter_rules_t) rules = filter_rules_new();

	while (filter_rules_add(rules, subject, true, value, NULL, NULL))
		continue;
	return filter_rules_count(rules);
}

Test(filter, rules_past_the_limits_are_refused)
{
	g_autofree char *longest = g_strnfill(FILTER_NAME_BYTES - 1, '*');
	g_autofree char *too_long = g_strnfill(FILTER_NAME_BYTES, '*');

	cr_expect_eq(count_until_full(FILTER_USER, "7"), FILTER_MAX_RULES);
	cr_expect_eq(count_until_full(FILTER_CGROUP, "/a/b/c/d/e/f/g/h"), FILTER_MAX_TERMS / 8);
	cr_expect_eq(count_until_full(FILTER_UNIT, longest), FILTER_TEXT_BYTES / FILTER_NAME_BYTES);
	cr_expect_eq(count_until_full(FILTER_UNIT, too_long), 0);
}

Test(filter, exclusion_wins_and_is_named)
{
	g_autoptr(filter_rules_t) rules = filter_rules_new();
	const struct filter *filter = filter_rules_compiled(rules);

	cr_assert(filter_rules_add(rules, FILTER_USER, true, "root", "f:1", NULL));
	cr_expect_not(filter_excludes(filter, 0));
	cr_assert(filter_rules_add(rules, FILTER_UNIT, false, "web \t db", "f:2", NULL));
	cr_expect(filter_excludes(filter, 0));
	cr_expect_not(filter_excludes(filter, 4));
	cr_expect(filter_excludes(filter, 4 | 1));

	g_autofree char *excluded = filter_rules_explain(rules, 4 | 1);
	g_autofree char *not_included = filter_rules_explain(rules, 0);

	cr_expect_not_null(strstr(excluded, "by exclude_users = root (f:1);"));
	cr_expect_not_null(
		strstr(not_included, "include_units = web (f:2), include_units = db (f:2);"));
}
