/* Periods and gaps, timelines, the list of processes and comparisons, as they are printed. */
#include "client/render/elide.h"
#include "daemon/summary/diff/diff.h"
#include "daemon/summary/processes.h"
#include "tests/unit/render/rendering.h"

#define SECOND INT64_C(1000000000)
#define START_NS (1798000200 * SECOND) /* 2026-12-23 04:30:00 UTC */
#define HOSTILE "a\033[2J\n=b"

static void use_utc(void)
{
	g_setenv("TZ", "UTC", true);
}

TestSuite(history, .init = use_utc);

/* Ten minutes, in buckets of ten seconds. */
static struct profile *begin(void)
{
	struct profile_axis axis = {START_NS, START_NS + 600 * SECOND, 60};
	struct profile *profile = profile_new();

	profile_set_info(profile, &(struct profile_info){axis.since_unix_ns, axis.until_unix_ns,
							 .axes = {axis, axis}});
	return profile;
}

/* The thread runs for one second, @second into the period. */
static void add_burst(struct profile *profile, uint32_t thread, uint32_t second)
{
	fixture_add(profile, thread, STATE_RUNNING, 1000, "main > work");
	for (enum series_id series = 0; series < N_SERIES; series++)
		profile_add_point(profile,
				  &(struct profile_point){series, thread, STATE_RUNNING,
							  second / 10, 1, SERIES_WHOLE / 10,
							  SERIES_WHOLE, second % 10 * 1000});
}

static char *print(render_function *function, json_t *document)
{
	return render_document(function, document, (struct render_options){0});
}

static void expect_fit(const char *text, size_t width)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

	for (char **line = lines; *line; line++)
		cr_expect_leq(text_width(*line), width, "%s", *line);
	expect_not_in(text, "\033");
}

Test(history, a_brief_spike_keeps_its_height_and_can_be_selected)
{
	g_autoptr(profile_t) profile = begin();

	add_burst(profile, fixture_process(profile, 100, "app"), 125);

	g_autofree char *ascii = render_plain(profile, "section=timeline");
	g_autofree char *first =
		render(profile, "text", "brief", (struct render_options){.unicode = true});
	g_autofree char *csv =
		render(profile, "csv", "section=timeline", (struct render_options){0});

	expect_in(ascii, "|04:30:00      |04:32:30      |04:35:00      |04:37:30");
	expect_in(ascii, "running  ____________@___");
	expect_in(ascii, "^ --since 2026-12-23T04:32:02 --until 04:32:08\n");
	cr_expect(g_str_is_ascii(ascii));
	expect_in(first, "Recent   ············█··");
	expect_not_in(first, "Timeline");
	expect_in(csv, ",running,,,2026-12-23T04:32:00Z\n");
}

Test(history, peaks_add_up_only_when_they_coincide)
{
	g_autoptr(profile_t) profile = begin();

	for (uint32_t second = 0; second < 10; second++)
		add_burst(profile, fixture_process(profile, 100 + second, "serial"), second);
	for (uint32_t i = 0; i < 3; i++)
		add_burst(profile, fixture_process(profile, 200 + i, "parallel"), 15);

	json_auto_t *report = fixture_report(profile, false, "");

	cr_expect_eq(integer_at(report, "timeline/running/peaks/0"), 100);
	cr_expect_eq(integer_at(report, "timeline/running/peaks/1"), 300);
	cr_expect_eq(integer_at(report, "recent/spike/bucket"), 1);
}

Test(history, gaps_are_named_left_blank_and_left_out_of_rates)
{
	g_autoptr(profile_t) profile = begin();
	uint32_t thread = fixture_process(profile, 100, "app");

	profile_add_gap(profile,
			&(struct profile_gap){START_NS + 20 * SECOND, START_NS + 320 * SECOND});
	fixture_add(profile, thread, STATE_RUNNING, 300000, "main");
	profile_add_point(profile, &(struct profile_point){SERIES_PERIOD, thread, STATE_RUNNING, 0,
							   2, SERIES_WHOLE, SERIES_WHOLE});
	profile_add_point(profile, &(struct profile_point){SERIES_PERIOD, thread, STATE_RUNNING, 32,
							   28, SERIES_WHOLE, SERIES_WHOLE});

	g_autofree char *text = render_plain(profile, "section=timeline");

	expect_in(text, "Period   10m, from 2026-12-23 04:30:00 to 04:40:00 UTC\n");
	expect_in(text, "Gaps     5m not recorded: 04:30:20 to 04:35:20\n");
	expect_in(text, "(100.0% of one CPU)");
	expect_in(text, "running  @@                              @@");
	expect_not_in(text, "--since");
}

Test(history, ps_keeps_the_holders_of_one_pid_apart)
{
	g_autoptr(profile_t) profile = begin();
	struct report_options options = {.sort = SORT_RUNNING, .thread_limit = 2};

	for (uint32_t i = 0; i < 3; i++) {
		struct profile_process process = {7,
						  START_NS + i * SECOND,
						  "job",
						  .cmdline = "/usr/bin/job -x",
						  .unit = "cron.service",
						  .exited = i < 2};

		profile_add_process(profile, &process);
		fixture_add(profile, fixture_thread(profile, 7, "job"), STATE_RUNNING,
			    6000 * (i + 1), "main");
	}

	g_autofree char *text = print(render_format_find("text", NULL)->render_processes,
				      processes_build(profile, &options));

	expect_in(text, "  7     3.0    18.00s         -  04:30:02       -  cron  job -x\n");
	expect_in(text, "  7     2.0    12.00s         -  04:30:01  exited  cron  job -x\n");
	expect_in(text, "1.0     6.00s         -  1 process not shown");
	expect_in(text, "6.0    36.00s         -  3 processes in all");
}

Test(history, ps_says_when_each_program_ended)
{
	g_autoptr(profile_t) profile = begin();
	const struct profile_process processes[] = {
		{7, START_NS - 2 * 86400 * SECOND, "old", .exited = true,
		 .ended_unix_ns = START_NS + 5 * SECOND},
		{8, START_NS + 6 * SECOND, "sh", .id = 1, .ended_unix_ns = START_NS + 7 * SECOND},
		{8, START_NS + 6 * SECOND, "new", .id = 2},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(processes); i++) {
		profile_add_process(profile, &processes[i]);
		fixture_add(profile, fixture_thread(profile, processes[i].pid, "t"), STATE_RUNNING,
			    1000, "main");
	}

	g_autofree char *text =
		print(render_format_find("text", NULL)->render_processes,
		      processes_build(profile, &(struct report_options){.thread_limit = 9}));

	expect_in(text, "Dec 21 04:30       04:30:05  old\n");
	expect_in(text, "    04:30:06  exec 04:30:07  sh\n");
	expect_in(text, "    04:30:06              -  new\n");
}

Test(history, diff_leaves_out_callers_that_add_nothing)
{
	g_autoptr(profile_t) base = begin();
	g_autoptr(profile_t) current = begin();

	fixture_add(base, fixture_process(base, 1, "app"), STATE_RUNNING, 6000,
		    "start > serve > old");
	fixture_add(current, fixture_process(current, 2, "app"), STATE_RUNNING, 60000,
		    "start > serve > fresh");

	g_autofree char *text = print(render_format_find("text", NULL)->render_diff,
				      diff_build(base, current, &(struct diff_options){8, true}));

	expect_in(text, "0.0      10.0     +10.0       0.1  new     app::fresh\n");
	expect_in(text, "gone    old <- serve <- start\n");
	expect_in(text, "grew    app::serve\n");
	expect_not_in(text, "app::start");
}

Test(history, hostile_and_long_names_stay_within_their_lines)
{
	g_autoptr(profile_t) base = begin();
	g_autoptr(profile_t) profile = begin();
	g_autofree char *tail = g_strnfill(300, 'x');
	g_autofree char *name = g_strconcat(HOSTILE, tail, NULL);
	const struct render_format *format = render_format_find("text", NULL);
	struct report_options options = {.thread_limit = 9};

	add_burst(base, fixture_process(base, 1, "app"), 0);
	profile_add_process(profile,
			    &(struct profile_process){9, START_NS, name, name, name, name, name});
	add_burst(profile, fixture_thread(profile, 9, name), 595);
	add_burst(profile, fixture_thread(profile, 10, name), 290);
	fixture_add(profile, 0, STATE_RUNNING, 9000, name);

	g_autofree char *list = print(format->render_processes, processes_build(profile, &options));
	g_autofree char *diff = print(format->render_diff,
				      diff_build(base, profile, &(struct diff_options){8, true}));

	expect_fit(list, 100);
	expect_fit(diff, 100);
	for (unsigned int width = 80; width <= 100; width += 20) {
		g_autofree char *text =
			render(profile, "text", "section=threads,timeline",
			       (struct render_options){.unicode = true, .width = width});

		expect_fit(text, width);
	}
}
