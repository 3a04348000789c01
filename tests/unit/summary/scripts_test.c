/* What summaries make of the frames of scripts. */
#include "daemon/profile/prune.h"
#include "daemon/summary/diff/pairing.h"
#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>

#define THREAD "processes/0/threads/0/"

/* Root first. "name file" is a script's function, and any other frame is as in fixture_stack(). */
static void add(struct profile *profile, enum thread_state state, uint64_t samples,
		const char *text)
{
	g_auto(GStrv) parts = g_strsplit(text, " > ", 0);
	uint32_t stack = STACK_EMPTY;

	for (char **part = parts; *part; part++) {
		char *file = strchr(*part, ' ');
		uint32_t frame;

		if (file) {
			*file++ = '\0';

			struct profile_module module = {basename(file), file};
			struct profile_function function = {
				*part, file, profile_intern_module(profile, &module), FUNCTION_JIT};

			frame = profile_intern_frame(
				profile, &(struct profile_frame){
						 profile_intern_function(profile, &function)});
		} else {
			uint32_t alone = fixture_stack(profile, *part);

			frame = profile_stacks(profile, NULL)[alone].frame;
		}
		stack = profile_intern_stack(profile, stack, frame);
	}
	profile_add_entry(profile,
			  &(struct profile_entry){0, stack, state, NULL, samples, samples * MS});
}

static struct profile *new_profile(void)
{
	struct profile *profile = profile_new();

	fixture_process(profile, 1, "node");
	return profile;
}

static void expect_rows(const struct profile *profile, const char *section, const char *expected)
{
	json_auto_t *report = fixture_report(profile, false, "section=all");
	g_autoptr(GString) text = g_string_new(NULL);
	const json_t *row;
	size_t i;

	json_array_foreach(at(report, section), i, row)
		g_string_append_printf(text, "%s%s %lld", i ? ", " : "", string_at(row, "name"),
				       integer_at(row, "total_samples"));
	cr_expect_str_eq(text->str, expected, "%s", text->str);
}

Test(scripts, an_entry_is_the_outermost_native_function_that_a_script_called_last)
{
	g_autoptr(profile_t) profile = new_profile();

	add(profile, STATE_RUNNING, 1,
	    "main > f /a.js > stat > libc.so.6`statx > kernel`vfs_statx");
	add(profile, STATE_BLOCKED, 2, "main > f /a.js > stat > libc.so.6`statx > kernel`schedule");
	add(profile, STATE_RUNNING, 4, "main > f /a.js > sort > g /a.js > Builtins_CEntry > parse");
	add(profile, STATE_RUNNING, 8, "main > f /a.js > sort > g /a.js");
	add(profile, STATE_RUNNING, 16, "main > f /a.js > kernel`page_fault");
	add(profile, STATE_RUNNING, 32, "main > collect");
	add(profile, STATE_RUNNING, 64, "main > f /a.js > [anon]+0x10");
	expect_rows(profile, THREAD "entries", "TOTAL 7, parse 4, stat 3");
}

Test(scripts, functions_of_different_files_stay_apart)
{
	g_autoptr(profile_t) profile = new_profile();

	add(profile, STATE_RUNNING, 2, "run /a/utils.py");
	add(profile, STATE_RUNNING, 1, "run /b/utils.py");
	expect_rows(profile, THREAD "flat", "run 2, run 1");
}

Test(scripts, a_glob_matches_with_the_tier_or_without)
{
	g_autoptr(profile_t) profile = new_profile();
	struct selection selection = {.focus = (char *[]){"a.js::f", NULL},
				      .skip = (char *[]){"~g", NULL}};

	add(profile, STATE_RUNNING, 1, "main > ~f /a.js > ~g /a.js");
	add(profile, STATE_RUNNING, 2, "main > *f /a.js > ^g /a.js");
	add(profile, STATE_RUNNING, 4, "main > *off /a.js");

	g_autoptr(profile_t) cut = profile_cut_stacks(profile, &selection);

	expect_rows(cut, THREAD "flat", "^g 2, ~f 1, *f 2");
}

Test(scripts, a_difference_joins_tiers_and_releases_but_not_scripts)
{
	g_autoptr(profile_t) base = new_profile();
	g_autoptr(profile_t) current = new_profile();
	struct pairing pairing;

	add(base, STATE_RUNNING, 1, "~run /v1/a.js > ~run /v1/b.js");
	add(current, STATE_RUNNING, 1, "*run /v2/a.js > ^run /v2/b.js");
	pairing_init(&pairing, base, current);

	const uint32_t *before = pairing.sides[SIDE_BASE].functions;
	const uint32_t *after = pairing.sides[SIDE_CURRENT].functions;

	cr_expect(before[0] == after[0] && before[1] == after[1] && after[0] != after[1]);
	cr_expect_str_eq(pairing_function(&pairing, after[0])->name, "run");
	pairing_clear(&pairing);
}

static void expect_jit_finding(struct profile *profile, const char *part)
{
	fixture_set_period(profile, 1000);

	json_auto_t *report = fixture_report(profile, false, "");
	const char *text = "";
	const json_t *finding;
	size_t i;

	json_array_foreach(at(report, "findings"), i, finding) {
		if (g_str_equal(string_at(finding, "kind"), "unnamed-jit"))
			text = string_at(finding, "text");
	}
	cr_expect_not_null(strstr(text, part), "%s", text);
}

/* A second of unnamed code under @caller, for the reason @problem. */
static void add_unnamed(struct profile *profile, const char *caller, const char *problem)
{
	struct profile_module module = {"[anon]", .problem = problem};
	struct profile_function function = {"[anon]+0x10", NULL,
					    profile_intern_module(profile, &module),
					    FUNCTION_NATIVE, true};
	struct profile_frame frame = {profile_intern_function(profile, &function)};
	uint32_t stack = profile_intern_stack(profile, fixture_stack(profile, caller),
					      profile_intern_frame(profile, &frame));

	profile_add_entry(profile,
			  &(struct profile_entry){0, stack, STATE_RUNNING, NULL, 1000, 1000 * MS});
	profile_count_quality(profile);
}

Test(scripts, a_finding_gives_the_flag_that_names_interpreted_code)
{
	g_autoptr(profile_t) profile = new_profile();

	fixture_add(profile, 0, STATE_RUNNING, 1000,
		    "node::Start > Builtins_InterpreterEntryTrampoline");
	expect_jit_finding(profile, "is in interpreted JavaScript");
}

Test(scripts, a_finding_says_why_a_map_was_refused)
{
	g_autoptr(profile_t) profile = new_profile();

	add_unnamed(profile, "node::Start", "its perf map was refused: it is a FIFO");
	expect_jit_finding(profile, "The cause: its perf map was refused: it is a FIFO.");
}

Test(scripts, a_finding_says_to_write_a_stale_map_again)
{
	g_autoptr(profile_t) profile = new_profile();

	add_unnamed(profile, "libjvm.so`JavaCalls::call", "it is not in the process's perf map");
	expect_jit_finding(profile, "jcmd 1 Compiler.perfmap once more");
}
