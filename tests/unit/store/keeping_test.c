#include "tests/unit/store/rig.h"

#include <criterion/criterion.h>
#include <sys/stat.h>

static char *rig_path(const struct rig *rig)
{
	return g_build_filename(rig->directory, STORE_FILE, NULL);
}

static void rig_assert_refused(struct rig *rig, enum store_error code)
{
	g_autoptr(GError) error = NULL;

	cr_assert_null(store_open(&rig->options, &error));
	cr_assert(g_error_matches(error, STORE_ERROR, code), "%s", error->message);
}

/* One hot stack, and @n_rare that no other window has, on a thread that then exits. */
static struct profile *window_varied(uint32_t serial, uint32_t n_rare)
{
	struct profile *window = window_simple(1000, "main > hot@4");
	uint32_t worker = profile_add_thread(
		window, &(struct profile_thread){0, 100 + serial, "worker", true});
	GRand *random = g_rand_new_with_seed(serial);

	for (uint32_t i = 0; i < n_rare; i++) {
		g_autofree char *stack = g_strdup_printf("main > rare_%x%x > leaf",
							 g_rand_int(random), g_rand_int(random));

		fixture_add(window, worker, i % 2 ? STATE_RUNNING : STATE_BLOCKED, 1, stack);
	}
	g_rand_free(random);
	return window;
}

Test(keeping, windows_merge_by_age_and_keep_every_total)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	for (int i = 0; i < 24 * 60; i++)
		rig_append(rig, window_simple(1, "main"), MINUTE);
	for (int i = 0; i < 2 * 360; i++)
		rig_append(rig, window_simple(1, "main"), 10 * SECOND);
	cr_assert_eq(rig_sql(rig, "SELECT count(*) FROM windows WHERE tier = 0"), 360);
	cr_assert_eq(rig_sql(rig, "SELECT count(*) FROM windows WHERE tier = 1"), 23 * 60);
	cr_assert_eq(rig_sql(rig, "SELECT count(*) FROM windows WHERE tier = 2"), 2 * 6);
	cr_assert_lt(rig_sql(rig, "SELECT count(*) FROM names"), 10,
		     "names are stored again and again");

	g_autoptr(profile_t) read = rig_read(rig, (struct store_request){0});

	cr_assert_eq(ms_in(read, "main"), 24 * 60 + 2 * 360);
	cr_assert_eq(profile_covered_ns(read), 26 * HOUR);
}

Test(keeping, rare_stacks_and_dead_threads_fold)
{
	g_autoptr(rig_t) rig = rig_new();
	uint32_t n_threads, n_entries;

	rig_open(rig);
	for (uint32_t i = 0; i < 6; i++)
		rig_append(rig, window_varied(i, 1000), 10 * SECOND);
	rig_pass(rig, HOUR);
	cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));

	g_autoptr(profile_t) read = rig_read(rig, (struct store_request){0});
	const struct profile_thread *threads = profile_threads(read, &n_threads);
	struct selection blocked = {.thread = "worker", .states = 1U << STATE_BLOCKED};

	profile_entries(read, &n_entries);
	cr_assert(n_threads == 2 && threads[0].tid == 0 && g_str_equal(threads[0].name, "worker"));
	cr_assert_lt(n_entries, 2100);
	cr_assert(ms_in(read, "hot") == 6000 && ms_in(read, "leaf") == 6000);
	cr_assert_geq(ms_in(read, MARKER_OTHER), 3900);
	cr_assert_eq(profile_get_info(read)->quality.samples, 12000);
	cr_assert_eq(rig_total_ms(rig, (struct store_request){&blocked}), 3000);
	cr_assert_eq(rig_sql(rig, "SELECT count(*) FROM names WHERE tier = 0"), 0);
}

Test(keeping, a_crowd_of_dead_processes_folds_by_name)
{
	g_autoptr(rig_t) rig = rig_new();
	struct profile *window = profile_new();
	uint32_t n_processes;

	for (uint32_t pid = 1; pid <= 3000; pid++) {
		struct profile_process process = {pid, EPOCH, "cc", .exited = true, .id = pid};
		struct profile_thread thread = {profile_add_process(window, &process), pid, "cc",
						true};

		fixture_add(window, profile_add_thread(window, &thread), STATE_RUNNING,
			    pid == 5 ? 100 : 1, "main");
	}
	rig_open(rig);
	rig_append(rig, window, 10 * SECOND);
	rig_append(rig, profile_new(), HOUR);

	g_autoptr(profile_t) read = rig_read(rig, (struct store_request){0});

	profile_processes(read, &n_processes);
	cr_assert_eq(n_processes, 2);
	cr_assert_eq(ms_in(read, "main"), 3099);
	cr_assert_eq(rig_total_ms(rig, (struct store_request){&(struct selection){5}}), 100);
}

static void window_add_dead(struct profile *window, uint32_t pid, const char *comm,
			    const char *ancestors)
{
	struct profile_process process = {
		pid, EPOCH, comm, .exited = true, .id = pid, .ancestors = ancestors};
	struct profile_thread thread = {profile_add_process(window, &process), pid, comm, true};

	fixture_add(window, profile_add_thread(window, &thread), STATE_RUNNING, 1, comm);
}

/* Two builds, whose every compiler has its own shell. The second make is folded itself. */
Test(keeping, folded_processes_still_descend_from_their_ancestors)
{
	g_autoptr(rig_t) rig = rig_new();
	struct profile *window = window_simple(1, "main");

	window_add_dead(window, 20, "make", "1");
	for (uint32_t pid = 100; pid < 6100; pid += 2) {
		const char *above = pid < 2100 ? "10 1" : "20@1728000009000 1";
		g_autofree char *ancestors = g_strdup_printf("%u@1728000005000 %s", pid, above);

		window_add_dead(window, pid, "sh", above);
		window_add_dead(window, pid + 1, "cc", ancestors);
	}
	rig_open(rig);
	rig_append(rig, window, 10 * SECOND);
	for (int64_t tier = 1; tier <= 2; tier++) {
		rig_pass(rig, tier == 1 ? HOUR : DAY);
		cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));
		cr_assert_eq(rig_sql(rig, "SELECT tier FROM windows"), tier);

		g_autoptr(profile_t) first =
			rig_read(rig, (struct store_request){&(struct selection){10, true}});
		g_autoptr(profile_t) second =
			rig_read(rig, (struct store_request){&(struct selection){20, true}});
		g_autoptr(profile_t) all = rig_read(rig, (struct store_request){0});
		uint32_t n_processes;

		cr_assert(ms_in(first, "cc") == 1000 && ms_in(first, "sh") == 1000);
		cr_assert(ms_in(second, "cc") == 2000 && ms_in(second, "sh") == 2000);
		profile_processes(all, &n_processes);
		cr_assert_eq(n_processes, 6);
	}
}

Test(keeping, the_oldest_goes_first_at_the_bounds)
{
	g_autoptr(rig_t) rig = rig_new();
	g_autofree char *path = rig_path(rig);
	struct store_usage usage;
	struct stat file;

	rig->options.max_bytes = 1 << 20;
	rig->options.max_age_ns = HOUR;
	rig_open(rig);
	for (uint32_t i = 0; i < 100; i++)
		rig_append(rig, window_varied(i, 1000), 10 * SECOND);
	cr_assert(store_get_usage(rig->store, &usage, NULL));
	cr_assert(usage.windows > 5 && usage.windows < 100, "%lu", usage.windows);
	cr_assert_eq(usage.since_unix_ns,
		     rig->options.unix_ns - (int64_t)usage.windows * 10 * SECOND);
	cr_assert_eq(rig_total_ms(rig, (struct store_request){0}), usage.windows * 2000);
	cr_assert(stat(path, &file) == 0 && file.st_size < 1 << 20 &&
		  (file.st_mode & 0777) == 0600);

	rig_pass(rig, HOUR - 5 * SECOND);
	cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));
	cr_assert_eq(rig_total_ms(rig, (struct store_request){0}), 2000);
	rig_pass(rig, 10 * SECOND);
	cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));
	cr_assert_eq(rig_sql(rig, "SELECT (SELECT count(*) FROM names) + count(*) FROM parts"), 0);
}

Test(keeping, a_clock_step_loses_nothing)
{
	static const int64_t steps_ns[] = {365 * DAY, -365 * DAY, -15 * SECOND, -30 * DAY};
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	rig_append(rig, window_simple(1, "main"), 10 * SECOND);
	for (size_t i = 0; i < G_N_ELEMENTS(steps_ns); i++) {
		rig->options.unix_ns += steps_ns[i];
		rig_append(rig, window_simple(1, "main"), 10 * SECOND);
		rig_open(rig);
		rig_append(rig, window_simple(1, "main"), 10 * SECOND);
	}

	struct store_request lately = {.since_unix_ns = rig->options.unix_ns - 2 * MINUTE,
				       rig->options.unix_ns,
				       .by_age = true};
	g_autoptr(profile_t) read = rig_read(rig, lately);

	cr_assert_eq(ms_in(read, NULL), 9);
	cr_assert_eq(profile_covered_ns(read), 90 * SECOND);
	rig_pass(rig, 2 * DAY);
	for (int i = 0; i < 5; i++)
		cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));
	cr_assert_eq(rig_total_ms(rig, (struct store_request){0}), 9);
	cr_assert_eq(rig_total_ms(rig, (struct store_request){.since_unix_ns = EPOCH + 364 * DAY}),
		     2);
}

Test(keeping, a_boot_with_the_clock_behind_goes_on_after_the_last_window)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	rig_append(rig, window_simple(1, "main"), 10 * SECOND);
	rig->options.boot_id = "second";
	rig->options.monotonic_ns = MINUTE;
	rig->options.unix_ns = EPOCH;
	rig_open(rig);
	rig_append(rig, window_simple(2, "main"), 10 * SECOND);
	cr_assert_eq(rig_total_ms(rig, (struct store_request){0}), 3);
}

Test(keeping, a_store_in_use_or_newer_is_refused)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	rig_assert_refused(rig, STORE_ERROR_IN_USE);
	cr_assert_null(store_set_aside(rig->directory, EPOCH, NULL));
	g_clear_pointer(&rig->store, store_close);
	rig_sql(rig, "PRAGMA user_version = 2");
	rig_assert_refused(rig, STORE_ERROR_NEWER);
}
