/* Steps of the wall clock, suspends and boots. */
#include "tests/unit/store/rig.h"

#include <criterion/criterion.h>

static struct store_request rig_last(const struct rig *rig, int64_t ns)
{
	return (struct store_request){
		.since_unix_ns = rig->options.unix_ns - ns, rig->options.unix_ns, .by_age = true};
}

static void rig_run_busy(struct rig *rig, int n_windows)
{
	for (int i = 0; i < n_windows; i++)
		rig_append(rig, window_simple(10000, "main"), 10 * SECOND);
}

Test(clocks, stretches_that_share_their_dates_are_both_covered)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	rig_run_busy(rig, 6);
	rig->options.unix_ns -= 45 * SECOND;
	rig_run_busy(rig, 6);

	g_autoptr(profile_t) all = rig_read(rig, (struct store_request){.since_unix_ns = EPOCH});
	g_autoptr(profile_t) some =
		rig_read(rig, (struct store_request){.since_unix_ns = EPOCH + 26 * SECOND,
						     EPOCH + 29 * SECOND});

	cr_assert_eq(ms_in(all, NULL), 120000);
	cr_assert_eq(profile_covered_ns(all), 120 * SECOND);
	cr_assert_eq(profile_get_info(all)->until_unix_ns, rig->options.unix_ns);
	cr_assert_eq(ms_in(some, NULL), 20000);
	cr_assert_eq(profile_covered_ns(some), 20 * SECOND);
}

/* Memory is dated by the clock as it is now, so a step in either direction leads to this. */
Test(clocks, windows_that_share_dates_with_memory_are_covered_too)
{
	for (int is_forward = 0; is_forward < 2; is_forward++) {
		g_autoptr(rig_t) rig = rig_new();
		g_autoptr(profile_t) recent = window_simple(30000, "main");
		int64_t since_ns = EPOCH + is_forward * 30 * SECOND;

		rig_open(rig);
		rig_run_busy(rig, 6);
		rig->options.unix_ns += is_forward ? 30 * SECOND : -30 * SECOND;
		profile_set_info(recent, &(struct profile_info){since_ns, since_ns + 30 * SECOND});

		g_autoptr(profile_t) read =
			rig_read(rig, (struct store_request){.since_unix_ns = since_ns,
							     since_ns + 30 * SECOND,
							     .recent = recent});

		cr_assert_eq(ms_in(read, NULL), 60000);
		cr_assert_eq(profile_covered_ns(read), MINUTE);
	}
}

Test(clocks, a_suspend_is_a_gap_and_a_step_is_none)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	rig_run_busy(rig, 1);
	rig->options.unix_ns += 8 * HOUR;
	rig->slept_ns += 8 * HOUR;
	cr_assert_eq(rig_total_ms(rig, rig_last(rig, HOUR)), 0);
	rig_run_busy(rig, 1);
	rig->options.unix_ns += DAY;
	rig_open(rig);
	rig_run_busy(rig, 1);
	cr_assert_eq(rig_total_ms(rig, rig_last(rig, HOUR)), 20000);

	g_autoptr(profile_t) read = rig_read(rig, rig_last(rig, 9 * HOUR));
	uint32_t n_gaps;
	const struct profile_gap *gap = profile_gaps(read, &n_gaps);

	cr_assert_eq(profile_get_info(read)->since_unix_ns, EPOCH + DAY);
	cr_assert(n_gaps == 1 && gap->until_unix_ns - gap->since_unix_ns == 8 * HOUR);
}

Test(clocks, a_boot_ages_the_store_by_half_its_span_at_most)
{
	static const struct {
		int64_t pause_ns, left_ns;
	} boots[] = {{3650 * DAY, 84 * HOUR}, {DAY, 6 * DAY}, {-3650 * DAY, 7 * DAY}};

	for (size_t i = 0; i < G_N_ELEMENTS(boots); i++) {
		g_autoptr(rig_t) rig = rig_new();

		rig_open(rig);
		rig_run_busy(rig, 1);
		rig_reboot(rig, "second", boots[i].pause_ns);
		rig_open(rig);
		rig_pass(rig, boots[i].left_ns - MINUTE);
		cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));
		cr_assert_eq(rig_total_ms(rig, (struct store_request){0}), 10000, "%zu", i);
		rig_pass(rig, 2 * MINUTE);
		cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));
		cr_assert_eq(rig_total_ms(rig, (struct store_request){0}), 0, "%zu", i);
	}
}
