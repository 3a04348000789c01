#include "tests/unit/summary/findings.h"

/* Running time in four functions, none of which stands out. */
static void add_work(struct profile *profile, uint32_t thread, uint64_t ms)
{
	static const char *const stacks[] = {"main > a", "main > b", "main > c", "main > d"};

	for (size_t i = 0; i < G_N_ELEMENTS(stacks); i++)
		fixture_add(profile, thread, STATE_RUNNING, ms / G_N_ELEMENTS(stacks), stacks[i]);
}

static struct profile *crowd_new(uint32_t n_threads, uint64_t running_ms, uint64_t runnable_ms,
				 uint32_t flags)
{
	struct profile *profile = profile_new();

	for (uint32_t i = 0; i < n_threads; i++) {
		uint32_t thread = i ? fixture_thread(profile, 10 + i, "w")
				    : fixture_process(profile, 10, "app");

		add_work(profile, thread, running_ms);
		fixture_add_wait(profile, thread, STATE_RUNNABLE, runnable_ms, "main",
				 (struct profile_wait){.flags = flags});
		fixture_add(profile, thread, STATE_BLOCKED, 60000 - running_ms - runnable_ms,
			    SLEEPING);
	}
	fixture_set_period(profile, 60000);
	return profile;
}

Test(cpu_starvation, is_told_from_an_idle_server_and_from_a_full_load)
{
	static const struct {
		uint32_t n_threads, running_ms, runnable_ms, flags;
		const char *findings;
	} cases[] = {
		{1, 20000, 40000, 0,
		 "cpu-starvation: *40 s, 67%*Other work*[profctl report --all *\n"},
		{1, 48000, 12000, 0, ""},
		{8, 20, 100, 0, ""},
		{4, 30000, 30000, 0, ""},
		{20, 6000, 54000, 0, "cpu-starvation: 20 threads*90%*fill the host's 2 CPUs*\n"},
		{1, 48000, 12000, WAIT_THROTTLED, "cpu-starvation: *throttled for 12 s, 20%*\n"},
		{1, 6000, 54000, WAIT_THROTTLED, "cpu-starvation: *throttled*\n"},
		{1, 48000, 100, WAIT_THROTTLED, ""},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(profile_t) profile = crowd_new(cases[i].n_threads, cases[i].running_ms,
							 cases[i].runnable_ms, cases[i].flags);

		expect_findings(profile, cases[i].findings);
	}
}

Test(cpu_starvation, points_at_the_host_in_the_same_period)
{
	g_autoptr(profile_t) profile = crowd_new(1, 20000, 40000, 0);
	g_autofree char *lines = list_findings(profile, &(struct selection){.since_unix_ns = 1});

	cr_expect_not_null(strstr(lines, "profctl report --all --since @"), "%s", lines);
}

Test(cpu_starvation, is_not_judged_without_the_running_time)
{
	g_autoptr(profile_t) profile = crowd_new(1, 0, 30000, 0);
	g_autofree char *lines =
		list_findings(profile, &(struct selection){.states = 1U << STATE_RUNNABLE});

	cr_expect_str_empty(lines);

	struct profile_info saved = *profile_get_info(profile);

	saved.exported_states = 1U << STATE_RUNNABLE;
	profile_set_info(profile, &saved);
	expect_findings(profile, "");
}

Test(spinning, counts_once_it_is_a_fair_part_of_the_running_time)
{
	static const char stack[] = "main > push > libc.so.6`pthread_spin_lock";
	g_autoptr(profile_t) profile = crowd_new(1, 12000, 0, 0);
	struct profile_wait wait = fixture_wait(profile, LOCK_SPINLOCK, "s", 0, WAIT_STUCK);

	fixture_add_wait(profile, 0, STATE_SPINNING, 1000, stack, wait);
	expect_findings(profile, "");
	fixture_add_wait(profile, 0, STATE_SPINNING, 11000, stack, wait);
	expect_findings(profile,
			"spinning: *12 s, 50%*spinlock@s in pthread_spin_lock from push*\n");
}

Test(hot_function, needs_most_of_the_time_of_a_busy_program)
{
	g_autoptr(profile_t) idle = crowd_new(1, 0, 0, 0);
	g_autoptr(profile_t) busy = crowd_new(1, 12000, 0, 0);

	fixture_add(idle, 0, STATE_RUNNING, 600, "main > tick");
	expect_findings(idle, "");
	fixture_add(busy, 0, STATE_RUNNING, 9000, "main > hash");
	expect_findings(busy, "");
	fixture_add(busy, 0, STATE_RUNNING, 27000, "main > other > hash");
	expect_findings(busy, "hot-function: 75% *app (PID 10) *hash*\n");
}

Test(poor_data, is_found_only_where_it_hides_real_work)
{
	static const char *const cases[][3] = {
		{"app+0x1", "app+0x2", "poor-data: 80% *without names, as in app.*\n"},
		{"[truncated] > f", "[truncated] > g", "poor-data: 80% *truncated*\n"},
		{"[unsampled]", "[unsampled]", "poor-data: 80% *no sample*\n"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(profile_t) idle = crowd_new(1, 0, 0, 0);
		g_autoptr(profile_t) busy = crowd_new(1, 10000, 0, 0);

		for (size_t j = 0; j < 2; j++) {
			fixture_add(idle, 0, STATE_RUNNING, 400, cases[i][j]);
			fixture_add(idle, 0, STATE_BLOCKED, 30000, cases[i][j]);
			fixture_add(busy, 0, STATE_RUNNING, 20000, cases[i][j]);
		}
		expect_findings(idle, "");
		expect_findings(busy, cases[i][2]);
	}
}

Test(poor_data, losses_count_from_a_tenth_of_the_samples)
{
	g_autoptr(profile_t) profile = crowd_new(1, 10000, 0, 0);
	struct profile_info info = *profile_get_info(profile);

	info.quality.lost = 600;
	profile_set_info(profile, &info);
	expect_findings(profile, "");
	info.quality.lost = 20000;
	profile_set_info(profile, &info);
	expect_findings(profile, "poor-data: 20000 samples were lost, 25%*[profctl status]\n");
}
