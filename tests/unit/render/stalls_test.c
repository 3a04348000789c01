#include "tests/unit/profile/fixture/stalls.h"
#include "tests/unit/render/rendering.h"

static struct profile *stalling_new(const char *command)
{
	struct profile *profile = server_new("node");
	struct profile_info info = *profile_get_info(profile);

	g_setenv("TZ", "UTC", true);
	for (enum series_id series = 0; series < N_SERIES; series++) {
		info.axes[series] =
			(struct profile_axis){info.since_unix_ns, info.until_unix_ns, 60};
		profile_add_point(profile, &(struct profile_point){series, 0, STATE_RUNNING, 0, 60,
								   10000, 10000});
	}
	profile_set_info(profile, &info);
	for (uint64_t i = 0; i < 3; i++) {
		struct profile_stall stall =
			stall_at(profile, 50100 + i * 4000, 300 + i, STATE_BLOCKED,
				 COMMAND " > libc.so.6`waitpid");

		stall.child_pid = 50;
		stall.child_command = command;
		profile_add_stall(profile, &stall);
	}
	return profile;
}

Test(stall_text, has_a_row_for_each_group_and_says_what_could_be_missed)
{
	g_autoptr(profile_t) profile = stalling_new("sleep 0.3");
	g_autofree char *text = render_plain(profile, "section=stalls");

	expect_in(text,
		  "Stalls\n"
		  "Count    Median     Worst     Total     Every  State     Thread\n"
		  "    3    301 ms    302 ms    903 ms       4 s  blocked   10 node\n"
		  "  in     waitpid <- call <- serve <- loop\n"
		  "  for    child 50: sleep 0.3\n"
		  "  when   began 00:17:30.100, last 00:17:38.100, worst 00:17:38.100 (within 10 "
		  "ms)\n"
		  "A stall shorter than 100 ms could have gone unseen. They were looked for in the "
		  "1 thread");
}

Test(stall_text, gives_a_finding_in_the_zone_of_the_section)
{
	g_autoptr(profile_t) profile = stalling_new("sleep 0.3");

	g_setenv("TZ", "IST-5:30", true);

	g_autofree char *text = render(profile, "text", "", (struct render_options){.width = 400});

	expect_in(text, "This began at 05:47:30 IST.");
	expect_in(text, "began 05:47:30.100");
	expect_not_in(text, "UTC");
}

Test(stall_text, marks_both_timelines)
{
	g_autoptr(profile_t) profile = stalling_new("sleep 0.3");
	g_autofree char *brief =
		render(profile, "text", "brief=", (struct render_options){.width = 80});
	g_autofree char *timeline = render_plain(profile, "section=timeline");
	g_autofree char *recent =
		g_strdup_printf("\nStalls   %-50s!   !   !\n", "3; under 100 ms may go unseen");
	g_autofree char *marks = g_strdup_printf("stalls   %50s!   !   !\n", "");

	expect_in(brief, recent);
	expect_not_in(brief, "Median");
	expect_in(timeline, marks);
}

Test(stall_text, tells_none_from_none_looked_for_and_counts_those_dropped)
{
	g_autoptr(profile_t) profile = server_new("app");
	struct profile_thread thread = profile_threads(profile, NULL)[0];
	g_autofree char *none = render_plain(profile, "section=stalls");

	thread.shortest_stall_ns = 0;
	profile_set_thread(profile, 0, &thread);

	g_autofree char *unsought = render_plain(profile, "section=stalls");
	g_autofree char *unasked = render_plain(profile, "");

	thread.stalls_dropped = 7;
	profile_set_thread(profile, 0, &thread);
	add_stall(profile, 0, 300, STATE_RUNNING, COMMAND);

	g_autofree char *dropped = render_plain(profile, "");

	expect_in(none, "None. A stall shorter than 100 ms");
	expect_in(unsought, "None were looked for");
	expect_not_in(unasked, "Stalls");
	expect_in(dropped, "7 more stalls were found, but not kept.");
}

Test(stall_text, spells_out_a_hostile_command)
{
	g_autoptr(profile_t) profile = stalling_new("=sh \x1b[2J\n");
	g_autofree char *text = render_plain(profile, "");
	g_autofree char *csv = render(profile, "csv", "section=stalls", (struct render_options){0});

	expect_not_in(text, "\x1b");
	expect_in(text, "child 50: =sh \\x1b[2J");
	expect_in(csv, "\nstalls,10,node,10,node,,,0,,,,,,'=sh \\x1b[2J");
	expect_in(csv, ",301000000,waitpid <- call <- serve <- loop <- main,,,,blocked,,,"
		       "1970-01-01T00:17:34.100000Z\n");
}
