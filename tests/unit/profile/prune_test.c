#include "daemon/profile/prune.h"

#include "daemon/profile/encoding.h"
#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>

#define GLOBS(...) ((char *[]){__VA_ARGS__, NULL})

static struct profile *two_threads(void)
{
	struct profile *profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");

	fixture_add(profile, thread, STATE_RUNNING, 5, "main > a > b > a > libc.so.6`memcpy");
	fixture_add(profile, thread, STATE_RUNNING, 3, "main > a > b > a");
	fixture_add(profile, thread, STATE_RUNNING, 2, "[truncated] > b");
	fixture_add(profile, fixture_thread(profile, 2, "idle"), STATE_BLOCKED, 7,
		    "libc.so.6`read");
	return profile;
}

/* Each entry as "leaf<caller samples". */
static void expect_pruned(struct selection selection, uint32_t n_threads, const char *expected)
{
	g_autoptr(profile_t) whole = two_threads();
	g_autoptr(profile_t) profile = profile_prune(whole, &selection, NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	uint32_t count;
	const struct profile_entry *entries = profile_entries(profile, &count);
	const struct profile_stack *stacks = profile_stacks(profile, NULL);
	const struct profile_frame *frames = profile_frames(profile, NULL);
	const struct profile_function *functions = profile_functions(profile, NULL);

	for (uint32_t i = 0; i < count; i++) {
		for (uint32_t stack = entries[i].stack; stack; stack = stacks[stack].caller)
			g_string_append_printf(text, "%s%s",
					       functions[frames[stacks[stack].frame].function].name,
					       stacks[stack].caller ? "<" : " ");
		g_string_append_printf(text, "%u;", (unsigned int)entries[i].samples);
	}
	cr_expect_str_eq(text->str, expected);
	profile_threads(profile, &count);
	cr_expect_eq(count, n_threads);
}

Test(prune, focus_starts_at_the_outermost_match)
{
	expect_pruned((struct selection){.focus = GLOBS("a")}, 1, "memcpy<a<b<a 5;a<b<a 3;");
	expect_pruned((struct selection){.focus = GLOBS("app::b", "re?d")}, 2,
		      "memcpy<a<b 5;a<b 3;b 2;read 7;");
}

Test(prune, skipped_time_goes_to_the_caller_and_markers_stay)
{
	expect_pruned((struct selection){.skip = GLOBS("libc*::*", "b")}, 2,
		      "a<a<main 8;[truncated] 2;7;");
	expect_pruned((struct selection){.skip = GLOBS("*")}, 2, "8;[truncated] 2;7;");
}

Test(prune, focus_comes_before_skip)
{
	expect_pruned((struct selection){.focus = GLOBS("a"), .skip = GLOBS("a")}, 1,
		      "memcpy<b 5;b 3;");
}

Test(prune, a_focus_without_a_match_suggests_a_name)
{
	g_autoptr(profile_t) whole = two_threads();
	g_autoptr(GError) error = NULL;

	cr_expect_null(profile_prune(whole, &(struct selection){.focus = GLOBS("Mem")}, &error));
	cr_assert(g_error_matches(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH));
	cr_expect(g_str_has_suffix(error->message, "try memcpy"), "%s", error->message);
}

Test(prune, globs_from_the_socket_are_checked)
{
	static const char *const wrong[] = {"{\"focus\": \"a\"}", "{\"skip\": [\"a\", 1]}",
					    "{\"focus\": [\"\"]}"};
	struct selection selection = {0};

	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
		json_auto_t *json = json_loads(wrong[i], 0, NULL);

		cr_expect_not(selection_from_json(json, &selection, NULL), "%s", wrong[i]);
	}
}
