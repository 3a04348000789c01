#include "client/render/text.h"
#include "tests/unit/render/rendering.h"

#define LOCKING "main > update > libc.so.6`pthread_mutex_lock"

/* Thread 10 holds a mutex and sleeps; 11 and 12 want it, 13 runs, and 20 to 49 are idle. */
static struct profile *convoy_new(void)
{
	struct profile *profile = profile_new();
	uint32_t holder = fixture_process(profile, 10, "app");
	struct profile_wait wait =
		fixture_wait(profile, LOCK_MUTEX, "table", 10, WAIT_STUCK | WAIT_AT_LEAST);

	for (uint32_t tid = 20; tid < 50; tid++)
		fixture_add_now(profile, fixture_thread(profile, tid, "pool"), STATE_BLOCKED, 4000,
				"take > libc.so.6`read",
				fixture_wait(profile, LOCK_SOCKET, "tcp 127.0.0.1:80", 0, 0));
	fixture_add_now(profile, fixture_thread(profile, 13, "busy"), STATE_RUNNING, 100, "work",
			(struct profile_wait){0});
	fixture_add_now(profile, holder, STATE_BLOCKED, 4000, "main > flush > libc.so.6`sleep",
			(struct profile_wait){0});
	fixture_add_now(profile, fixture_thread(profile, 11, "w"), STATE_WAITING, 4000, LOCKING,
			wait);
	fixture_add_now(profile, fixture_thread(profile, 12, "w"), STATE_WAITING, 2000, LOCKING,
			wait);
	profile_add_holding(
		profile,
		&(struct profile_holding){wait.lock, 10, "app",
					  fixture_stack(profile, "main > flush > libc.so.6`sleep"),
					  STATE_BLOCKED, 40, 4000 * MS});
	return profile;
}

static void expect_in_order(const char *text, const char *glob)
{
	cr_expect(g_pattern_match_simple(glob, text), "no \"%s\" in:\n%s", glob, text);
}

Test(waits, the_first_screen_has_findings_then_waiters_then_the_holder)
{
	g_autoptr(profile_t) profile = convoy_new();
	g_autofree char *text = render_plain(profile, "brief=");

	expect_in_order(
		text,
		"*Findings\ncontention *Next: profctl stacks --pid 10\n*Thread Summary*Waiting*now "
		"waiting for at least 4 s on mutex@table, held by 10 (app), in update*sleep from "
		"flush*busy*(30 idle)*read from take, on socket@tcp 127.0.0.1:80\n");
}

Test(waits, blocking_primitives_show_both_sides)
{
	g_autoptr(profile_t) profile = convoy_new();
	g_autofree char *text = render_plain(profile, "section=locks");
	g_autofree char *csv =
		render(profile, "csv", "section=locks,findings", (struct render_options){0});

	expect_in_order(text, "*Blocking Primitives (Thread 11@main)*mutex@table, held by 10 "
			      "(app)*waiter 100.0%  pthread_mutex_lock <- update <- main*holder "
			      "100.0%  thread 10 (app), blocked*sleep <- flush <- main*");
	expect_not_in(text, "Findings");
	expect_in_order(
		csv,
		"*\nfindings,10,,11,*,contention,*\nlocks,10,app,11,*,mutex,0x1000,10,*\nwaiters,"
		"10,app,11,w,main,mutex@table,*\nholders,*sleep <- flush <- main,,,10,blocked,*");
}

Test(waits, stacks_are_grouped_with_the_stuck_first)
{
	g_autoptr(profile_t) profile = convoy_new();
	g_autofree char *text = render_stacks(profile, "text");
	g_autofree char *csv = render_stacks(profile, "csv");

	expect_in_order(text,
			"*1 running, 31 blocked, 2 waiting*Next: profctl report --pid 10 --section "
			"locks*2 threads waiting for 2 s to at least 4 s on mutex@table, held by "
			"10 (app)\n  TID 11, 12 (w)\n*1 thread blocked for 4 s; holds "
			"mutex@table*1 thread running\n*30 threads blocked*27 (pool) and 22 more*");
	expect_in(csv, "\nthreads,10,app,12,w,waiting,2000000000,true,true,,mutex@table,10,,"
		       "pthread_mutex_lock <- update <- main,");
}

Test(waits, a_state_narrows_the_stacks_but_not_the_findings)
{
	g_autoptr(profile_t) profile = convoy_new();
	g_autoptr(GError) error = NULL;
	json_auto_t *running =
		snapshot_build(profile, &(struct snapshot_options){1U << STATE_RUNNING}, NULL);

	cr_expect_eq(json_array_size(at(running, "processes/0/threads")), 1);
	cr_expect_str_eq(string_at(running, "processes/0/threads/0/frames/0"), "work");
	cr_expect(json_is_null(at(running, "processes/0/threads/0/lock")));
	cr_expect_str_eq(string_at(running, "findings/0/kind"), "contention");
	cr_expect_null(
		snapshot_build(profile, &(struct snapshot_options){1U << STATE_SPINNING}, &error));
	cr_expect(g_error_matches(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH));
}

Test(waits, a_pid_that_execs_is_headed_by_its_latest_image)
{
	g_autoptr(profile_t) profile = profile_new();

	profile_add_process(profile,
			    &(struct profile_process){7, 1, "server", .cmdline = "server -d",
						      .unit = "shop.service"});
	fixture_add_now(profile, fixture_thread(profile, 7, "server"), STATE_BLOCKED, 1, "main",
			(struct profile_wait){0});
	profile_add_process(profile,
			    &(struct profile_process){7, 1, "launcher", .unit = "init.scope"});
	profile_add_entry(profile, &(struct profile_entry){fixture_thread(profile, 7, "launcher"),
							   .ns = 2 * MS});

	g_autofree char *text = render_plain(profile, "brief=");
	json_auto_t *json = fixture_report(profile, false, "");

	expect_in(text, "server, PID 7, 1 thread, unit shop.service; before exec: "
			"launcher\nCommand  server -d");
	expect_not_in(strstr(text, "Thread Summary"), "launcher");
	cr_expect_eq(json_array_size(at(json, "processes")), 2);
}

Test(waits, a_name_that_says_its_kind_stands_alone)
{
	static const char *const cases[][3] = {
		{"pipe", "pipe:[12]", "pipe:[12]"},
		{"pipe", "/run/fifo", "pipe@/run/fifo"},
		{"poll", "3 descriptors", "3 descriptors"},
		{"mutex", "mutex_table", "mutex@mutex_table"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		json_auto_t *lock =
			json_pack("{ss ss so}", "kind", cases[i][0], "name", cases[i][1], "label",
				  json_sprintf("%s@%s", cases[i][0], cases[i][1]));
		g_autofree char *text = text_format_lock(lock);

		cr_expect_str_eq(text, cases[i][2]);
	}
}
