#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>

#define THREAD "processes/0/threads/0/"
#define IN_READ                                                                                \
	"kernel`do_syscall_64 > kernel`__x64_sys_read > kernel`pipe_read > kernel`schedule > " \
	"kernel`__schedule"

static char *join_names(const json_t *rows)
{
	GString *names = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);

		g_string_append_printf(names, "%s%s", i ? " " : "",
				       json_string_value(row) ?: string_at(row, "name"));
	}
	return g_string_free(names, false);
}

static void expect_names(const struct profile *profile, const char *settings, const char *path,
			 const char *expected)
{
	json_auto_t *report = fixture_report(profile, false, settings);
	g_autofree char *names = join_names(at(report, path));

	cr_expect_str_eq(names, expected, "%s: %s, not %s", settings, names, expected);
}

Test(sections, cutoffs_and_sorting)
{
	static const char *const cases[][2] = {
		{"", "e d c b a"},
		{"cutoff=10,100,0", "e d c"},
		{"cutoff=0,50,0", "e d"},
		{"cutoff=0,40,0", "e d"},
		{"cutoff=0,39,0", "e"},
		{"cutoff=99,100,2", "e d"},
		{"cutoff=99,100,0", ""},
		{"cutoff=99", "e d c b a"},
		{"sort=running", "d b a e c"},
		{"sort=running cutoff=20,100,0", "d b"},
		{"sort=name cutoff=10,100,0", "c d e"},
	};
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");

	fixture_add(profile, thread, STATE_RUNNING, 5, "a");
	fixture_add(profile, thread, STATE_RUNNING, 10, "b");
	fixture_add(profile, thread, STATE_BLOCKED, 15, "c");
	fixture_add(profile, thread, STATE_RUNNING, 30, "d");
	fixture_add(profile, thread, STATE_BLOCKED, 40, "e");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		expect_names(profile, cases[i][0], THREAD "functions", cases[i][1]);
}

Test(sections, off_the_cpu_the_leaf_is_the_last_user_frame)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");

	fixture_add(profile, thread, STATE_BLOCKED, 9, "main > libc.so.6`read > " IN_READ);
	fixture_add(profile, thread, STATE_RUNNING, 1, "main > libc.so.6`read > kernel`copy");

	json_auto_t *report = fixture_report(profile, false, "");

	expect_names(profile, "", THREAD "functions", "read copy");
	expect_names(profile, "", THREAD "modules", "libc.so.6 kernel");
	expect_names(profile, "", THREAD "paths/0/frames", "read main");
	cr_assert_str_eq(string_at(report, THREAD "running_in/0/name"), "read");
	cr_assert(json_is_true(at(report, THREAD "running_in/0/in_kernel")));
	cr_assert_str_eq(string_at(report, THREAD "functions/0/syscall"), "read");
	cr_assert_str_eq(string_at(report, THREAD "paths/0/wait_site"), "pipe_read");
}

Test(sections, without_user_frames_the_leaf_is_the_kernel_wait_site)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");

	fixture_add(profile, thread, STATE_BLOCKED, 4, "[stack unavailable] > " IN_READ);
	fixture_add(profile, thread, STATE_BLOCKED, 3,
		    "kernel`kthread > kernel`kswapd > kernel`schedule");
	fixture_add(profile, thread, STATE_BLOCKED, 2, "[unsampled]");
	fixture_add(profile, thread, STATE_BLOCKED, 1, "");
	expect_names(profile, "", THREAD "functions", "pipe_read kswapd [unsampled] [no stack]");
}

Test(sections, paths_merge_frames_that_differ_by_address)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");

	fixture_add(profile, thread, STATE_RUNNING, 1, "main@1 > f@1");
	fixture_add(profile, thread, STATE_RUNNABLE, 3, "main@2 > f@2");
	fixture_add(profile, thread, STATE_RUNNING, 1, "main > other`f");

	json_auto_t *report = fixture_report(profile, false, "");

	cr_assert_eq(json_array_size(at(report, THREAD "paths")), 2);
	cr_assert_eq(json_real_value(at(report, THREAD "paths/0/running_percent")), 20);
	cr_assert_eq(json_real_value(at(report, THREAD "paths/0/blocked_percent")), 60);
}

Test(sections, the_index_is_alphabetical_without_leading_underscores)
{
	g_autoptr(profile_t) profile = profile_new();

	fixture_add(profile, fixture_process(profile, 1, "app"), STATE_RUNNING, 1,
		    "_start > __libc_start_main > main > Zeta > alpha");
	expect_names(profile, "", THREAD "index",
		     "*ROOT* alpha __libc_start_main main _start Zeta");
	expect_names(profile, "section=functions,index", THREAD "index", "alpha");
}

Test(sections, details_list_lines_and_instructions_in_their_own_order)
{
	static const uint32_t samples[][3] = {{20, 9, 50}, {10, 4, 10}, {20, 7, 5}, {10, 4, 35}};
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");

	fixture_stack(profile, "hot");
	for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
		struct profile_frame frame = {
			0,    false, "a.c", samples[i][0], 0x1000 + samples[i][1], samples[i][1],
			"nop"};
		uint32_t caller = fixture_stack(profile, i % 2 ? "main" : "other");
		uint32_t stack = profile_intern_stack(profile, caller,
						      profile_intern_frame(profile, &frame));

		profile_add_entry(profile,
				  &(struct profile_entry){thread, stack, STATE_RUNNING, NULL,
							  samples[i][2], samples[i][2] * MS});
	}

	json_auto_t *report = fixture_report(profile, false, "");
	const json_t *lines = at(report, THREAD "details/0/lines");

	cr_assert_eq(json_array_size(lines), 2);
	cr_assert_eq(integer_at(lines, "0/line"), 10);
	cr_assert_eq(integer_at(lines, "0/instructions/0/samples"), 45);
	cr_assert_eq(integer_at(lines, "1/samples"), 55);
	cr_assert_eq(integer_at(lines, "1/instructions/0/offset"), 7);
	cr_assert_str_eq(string_at(lines, "1/instructions/1/address"), "0x1009");
}

Test(sections, only_missing_names_that_hide_the_answer_are_noted)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");

	fixture_add(profile, thread, STATE_RUNNING, 60, "libc.so.6+0x1 > main > libz.so+0x2");
	fixture_add(profile, thread, STATE_RUNNING, 39,
		    "libc.so.6+0x1 > app+0x3 > libc.so.6`memcpy");
	fixture_add(profile, thread, STATE_RUNNING, 1, "libc.so.6+0x1 > main > librare.so+0x4");
	expect_names(profile, "", "unnamed_modules", "libz.so app");
}
