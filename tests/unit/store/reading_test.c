#include "daemon/profile/tables.h"
#include "tests/unit/store/rig.h"

#include <criterion/criterion.h>

static uint32_t count_of(const struct profile *profile, enum table_id id)
{
	return profile_tables(profile).counts[id];
}

static void assert_is_rich(const struct profile *read)
{
	g_autoptr(profile_t) written = window_rich();
	const struct profile_frame *frames = profile_frames(read, NULL);
	const struct profile_holding *holding = profile_holdings(read, NULL);

	profile_set_info(written, profile_get_info(read));

	json_auto_t *before = fixture_report(written, false,
					     "group-by=title section=threads,paths,locks,details");
	json_auto_t *after =
		fixture_report(read, false, "group-by=title section=threads,paths,locks,details");
	g_autofree char *expected = json_dumps(at(before, "processes"), JSON_SORT_KEYS);
	g_autofree char *actual = json_dumps(at(after, "processes"), JSON_SORT_KEYS);

	cr_assert_str_eq(actual, expected);
	cr_assert_eq(count_of(read, TABLE_HOLDINGS), 1);

	const struct profile_frame *leaf =
		&frames[profile_stacks(read, NULL)[holding->stack].frame];

	cr_assert(leaf->inlined && leaf->line == 42 && leaf->elf_vaddr == 0x1234);
	cr_assert_str_eq(leaf->instruction, "xor eax, eax");
	cr_assert_str_eq(profile_locks(read, NULL)[holding->lock].name, "ledger");
	cr_assert_str_eq(profile_entries(read, NULL)[0].title, "app: SELECT");
}

Test(reading, a_window_comes_back_whole_in_every_tier)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	rig_append(rig, window_rich(), 10 * SECOND);
	for (int64_t tier = 0; tier < 3; tier++) {
		rig_open(rig);

		g_autoptr(profile_t) read = rig_read(rig, (struct store_request){0});

		cr_assert_eq(rig_sql(rig, "SELECT tier FROM windows"), tier);
		assert_is_rich(read);
		rig_pass(rig, tier ? DAY : HOUR);
		cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));
	}
}

/* The file has window_rich() three times: two days, two hours and no time before its end. */
Test(reading, the_store_of_format_1_still_opens)
{
	g_autoptr(rig_t) rig = rig_new();
	g_autofree char *path = g_build_filename(rig->directory, STORE_FILE, NULL);
	g_autofree char *bytes = NULL;
	size_t size;

	cr_assert(g_file_get_contents(FIXTURES "/format-1.db", &bytes, &size, NULL));
	cr_assert(g_file_set_contents(path, bytes, (gssize)size, NULL));
	rig_pass(rig, 2 * DAY + MINUTE);
	rig->options.boot_id = "later";
	rig_open(rig);
	for (size_t i = 0; i < 3; i++) {
		int64_t since_ns = EPOCH + (int64_t[]){0, 46 * HOUR, 2 * DAY}[i];
		g_autoptr(profile_t) read = rig_read(
			rig, (struct store_request){.since_unix_ns = since_ns, since_ns + MINUTE});

		assert_is_rich(read);
	}
	rig_append(rig, window_simple(5, "main > serve > fresh"), SECOND);

	g_autoptr(profile_t) all = rig_read(rig, (struct store_request){0});

	cr_assert_eq(ms_in(all, "serve"), 3005);
}

Test(reading, the_period_is_widened_to_windows_and_has_its_gaps)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	for (uint64_t i = 0; i < 4; i++) {
		rig_append(rig, window_simple(1U << i, "main"), 10 * SECOND);
		rig_pass(rig, i == 1 ? 5 * SECOND : 0);
	}

	g_autoptr(profile_t) read =
		rig_read(rig, (struct store_request){.since_unix_ns = EPOCH + 10 * SECOND,
						     EPOCH + 26 * SECOND});
	const struct profile_gap *gap = profile_gaps(read, NULL);

	cr_assert_eq(ms_in(read, NULL), 2 + 4);
	cr_assert_eq(profile_get_info(read)->since_unix_ns, EPOCH + 10 * SECOND);
	cr_assert_eq(profile_get_info(read)->until_unix_ns, EPOCH + 35 * SECOND);
	cr_assert_eq(count_of(read, TABLE_GAPS), 1);
	cr_assert(gap->since_unix_ns == EPOCH + 20 * SECOND &&
		  gap->until_unix_ns == EPOCH + 25 * SECOND);
	cr_assert_null(rig_read(rig, (struct store_request){.since_unix_ns = EPOCH + 21 * SECOND,
							    EPOCH + 24 * SECOND}));
}

Test(reading, the_recent_part_replaces_its_windows)
{
	g_autoptr(rig_t) rig = rig_new();
	g_autoptr(profile_t) recent = window_simple(100, "main");

	rig_open(rig);
	for (uint64_t i = 0; i < 3; i++)
		rig_append(rig, window_simple(1U << i, "main"), 10 * SECOND);

	g_autoptr(store_reader_t) reader = store_reader_open(rig->directory, NULL);

	cr_assert_eq(store_reader_find_edge(reader, MINUTE + 13 * SECOND), MINUTE + 20 * SECOND);
	cr_assert_eq(store_reader_find_edge(reader, MINUTE + 20 * SECOND), MINUTE + 20 * SECOND);
	cr_assert_eq(store_reader_find_edge(reader, 2 * MINUTE), 2 * MINUTE);
	profile_set_info(recent, &(struct profile_info){EPOCH + 20 * SECOND, EPOCH + 33 * SECOND});

	g_autoptr(profile_t) read = rig_read(rig, (struct store_request){.recent = recent});

	cr_assert_eq(ms_in(read, NULL), 1 + 2 + 100);
	cr_assert_eq(profile_covered_ns(read), 33 * SECOND);
	cr_assert_eq(count_of(read, TABLE_THREADS), 1);
}

Test(reading, a_reused_pid_is_two_processes_in_any_part_of_a_window)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	for (uint64_t round = 0; round < 2; round++) {
		struct profile *window = profile_new();

		for (uint32_t pid = 100; pid < 5100; pid++)
			fixture_add(window, window_process(window, pid, pid + round * 10000, "job"),
				    STATE_RUNNING, 1, "main");
		rig_append(rig, window, 10 * SECOND);
	}

	g_autoptr(profile_t) one = rig_read(rig, (struct store_request){&(struct selection){4000}});
	g_autoptr(profile_t) family = rig_read(
		rig, (struct store_request){&(struct selection){7, true, .totals_only = true}});

	cr_assert_gt(rig_sql(rig, "SELECT count(*) FROM parts"), 2);
	cr_assert_eq(count_of(one, TABLE_PROCESSES), 2);
	cr_assert_eq(ms_in(one, "main"), 2);
	cr_assert_eq(ms_in(family, NULL), 10000);
	cr_assert_eq(count_of(family, TABLE_FRAMES), 0);
}

Test(reading, an_owner_sees_only_the_time_that_was_theirs_even_once_merged)
{
	g_autoptr(rig_t) rig = rig_new();
	struct profile *before = window_simple(7, "main > secret");
	struct profile_process process = *profile_processes(before, NULL);

	process.has_owner = false;
	profile_set_process(before, 0, &process);
	rig_open(rig);
	rig_append(rig, before, 10 * SECOND);
	rig_append(rig, window_simple(5, "main > read > kernel`copy"), 10 * SECOND);
	rig_pass(rig, 2 * HOUR);
	cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));
	cr_assert_eq(rig_sql(rig, "SELECT count(*) FROM windows"), 1);

	g_autoptr(profile_t) root = rig_read(rig, (struct store_request){0});
	g_autoptr(profile_t) own = rig_read(rig, (struct store_request){.uid = OWNER, OWNER});
	g_autoptr(profile_t) other = rig_read(rig, (struct store_request){.uid = OWNER, OWNER + 1});

	cr_assert(ms_in(root, NULL) == 12 && count_of(root, TABLE_PROCESSES) == 1);
	cr_assert(ms_in(own, NULL) == 5 && ms_in(own, "read") == 5);
	cr_assert_eq(count_of(own, TABLE_FUNCTIONS), 2, "neither secret nor copy may be named");
	cr_assert(count_of(other, TABLE_PROCESSES) == 0 && count_of(other, TABLE_FUNCTIONS) == 0);
}

Test(reading, a_spike_keeps_its_height_and_time_in_the_coarsest_tier)
{
	g_autoptr(rig_t) rig = rig_new();
	struct selection selection = {.states = 1U << STATE_RUNNING, .period_buckets = 60};
	uint32_t count, n_spikes = 0;

	rig_open(rig);
	for (int i = 0; i < 60; i++)
		rig_append(rig, i == 41 ? window_rich() : window_simple(10, "main"), 10 * SECOND);
	rig_pass(rig, 2 * DAY);
	for (int i = 0; i < 5; i++)
		cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));

	g_autoptr(profile_t) read = rig_read(rig, (struct store_request){&selection});
	const struct profile_point *points = profile_points(read, &count);

	cr_assert_eq(rig_sql(rig, "SELECT min(tier) FROM windows"), 2);
	for (uint32_t i = 0; i < count; i++) {
		cr_assert_lt(points[i].mean, SERIES_WHOLE / 100);
		n_spikes += points[i].peak == SERIES_WHOLE;
		cr_assert_eq(points[i].peak == SERIES_WHOLE, points[i].bucket == 41);
	}
	cr_assert_eq(n_spikes, 1);
}

Test(reading, every_waiter_for_a_shared_lock_gets_its_holder_once)
{
	g_autoptr(rig_t) rig = rig_new();
	struct profile *window = profile_new();
	struct profile_wait wait = {
		profile_intern_lock(window, &(struct profile_lock){LOCK_MUTEX, .name = "shared"}),
		2500, WAIT_STUCK};

	for (uint32_t pid = 100; pid < 5100; pid++) {
		uint32_t thread = window_process(window, pid, pid, "job");

		if (pid == 100 || pid == 5000)
			fixture_add_wait(window, thread, STATE_WAITING, 9, "main > lock", wait);
		else
			fixture_add(window, thread, STATE_RUNNING, 1, "main");
	}
	profile_add_holding(window, &(struct profile_holding){wait.lock, 2500, "job",
							      fixture_stack(window, "main"),
							      STATE_RUNNING, 1, 7 * MS});
	rig_open(rig);
	rig_append(rig, window, 10 * SECOND);
	for (int round = 0; round < 2; round++) {
		cr_assert_eq(rig_sql(rig, "SELECT count(*) FROM parts"), 3);
		for (size_t i = 0; i < 6; i++) {
			struct selection selection = {(uint32_t[]){0, 100, 5000}[i / 2]};
			g_autoptr(profile_t) read =
				rig_read(rig, (struct store_request){&selection,
								     .uid = i % 2 * OWNER, OWNER});

			cr_assert_eq(count_of(read, TABLE_HOLDINGS), 1, "%zu", i);
			cr_assert_eq(profile_holdings(read, NULL)->ns, 7 * MS, "%zu", i);
			cr_assert_eq(count_of(read, TABLE_PROCESSES), selection.pid ? 1 : 5000);
		}
		rig_pass(rig, 2 * HOUR);
		cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));
	}
}

Test(reading, a_sum_stops_at_its_limit_of_rows)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	for (int i = 0; i < 50; i++) {
		g_autofree char *stack = g_strdup_printf("main > f%d", i);

		rig_append(rig, window_simple(1, stack), 10 * SECOND);
	}
	for (size_t max_rows = 40; max_rows <= 400; max_rows *= 10) {
		g_autoptr(store_reader_t) reader = store_reader_open(rig->directory, NULL);
		struct store_request request = {&(struct selection){0}, true,
						.until_unix_ns = INT64_MAX / 2,
						.max_rows = max_rows};
		struct store_answer answer = {0};

		store_reader_read(reader, &request, &answer, NULL);

		g_autoptr(profile_t) read = answer.profile;

		cr_expect_eq(answer.too_large, max_rows == 40);
		if (answer.too_large)
			cr_expect(!read || count_of(read, TABLE_ENTRIES) < max_rows);
		else
			cr_expect_eq(ms_in(read, NULL), 50);
	}
}

Test(reading, children_are_credited_to_the_program_after_an_exec)
{
	g_autoptr(rig_t) rig = rig_new();
	struct profile *window = profile_new();

	fixture_add(window, window_process(window, 7, 2, "after"), STATE_RUNNING, 1, "main");
	fixture_add(window, window_process(window, 7, 1, "before"), STATE_RUNNING, 1, "main");
	fixture_add(window, window_process(window, 10, 99, "child"), STATE_RUNNING, 50, "main");
	rig_open(rig);
	rig_append(rig, window, 10 * SECOND);

	g_autoptr(profile_t) read = rig_read(rig, (struct store_request){&(struct selection){7}});
	const struct profile_process *processes = profile_processes(read, NULL);

	cr_assert_eq(count_of(read, TABLE_PROCESSES), 2);
	for (uint32_t i = 0; i < 2; i++)
		cr_expect_eq(processes[i].n_children, processes[i].id == 2, "%s",
			     processes[i].comm);
}
