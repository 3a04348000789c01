/* Damage and full disks. */
#include "tests/unit/store/rig.h"

#include <criterion/criterion.h>

#define NTH_WINDOW(n) \
	" WHERE begin_ns = (SELECT begin_ns FROM windows ORDER BY 1 LIMIT 1 OFFSET " #n ")"
#define FLIP_A_BYTE " SET data = substr(data, 1, 40) || 'x' || substr(data, 42)"

/* Four windows of 1, 2, 4 and 8 ms. The last alone needs the second row of names. */
static struct rig *rig_new_filled(void)
{
	struct rig *rig = rig_new();

	rig_open(rig);
	for (uint64_t i = 0; i < 4; i++)
		rig_append(rig, window_simple(1U << i, i < 3 ? "main" : "main > late"),
			   10 * SECOND);
	return rig;
}

static void rig_assert_has(const struct rig *rig, uint64_t ms, uint64_t covered_ns)
{
	g_autoptr(profile_t) read = rig_read(rig, (struct store_request){0});

	cr_assert_eq(ms_in(read, "main"), ms);
	cr_assert_eq(profile_covered_ns(read), covered_ns);
}

static void rig_assert_unreadable(const struct rig *rig, enum store_error code)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(store_reader_t) reader = store_reader_open(rig->directory, NULL);
	struct store_request request = {&(struct selection){0}, true, .until_unix_ns = EPOCH + DAY};
	struct store_answer answer;

	cr_assert_not(store_reader_read(reader, &request, &answer, &error));
	cr_assert(g_error_matches(error, STORE_ERROR, code), "%s", error->message);
}

static void rig_assert_full(struct rig *rig)
{
	g_autoptr(GError) error = NULL;
	struct profile *window = profile_new();

	for (uint32_t pid = 1; pid < 60000; pid++)
		window_process(window, pid, g_random_int() | (uint64_t)g_random_int() << 32, "job");
	cr_assert_not(rig_try_append(rig, window, 10 * SECOND, &error));
	cr_assert(g_error_matches(error, STORE_ERROR, STORE_ERROR_FULL), "%s", error->message);
}

Test(trouble, a_damaged_record_costs_its_window_only)
{
	static const struct {
		const char *sql;
		uint64_t ms;
	} harms[] = {
		{"UPDATE parts" FLIP_A_BYTE NTH_WINDOW(1), 13},
		{"INSERT INTO parts SELECT begin_ns, pids, x'00' FROM parts" NTH_WINDOW(2), 11},
		{"UPDATE windows SET end_ns = -9223372036854775807" NTH_WINDOW(1), 13},
		{"UPDATE names" FLIP_A_BYTE " WHERE rowid = 2", 7},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(harms); i++) {
		g_autoptr(rig_t) rig = rig_new_filled();

		rig_sql(rig, harms[i].sql);
		rig_assert_has(rig, harms[i].ms, 30 * SECOND);
		cr_assert_eq(g_hash_table_size(rig->damaged), 1);

		g_autoptr(profile_t) read = rig_read(rig, (struct store_request){0});
		uint32_t n_gaps;

		profile_gaps(read, &n_gaps);
		cr_assert_eq(n_gaps, 1);
		store_doubt_names(rig->store);
		rig_append(rig, window_simple(16, "main > late"), 10 * SECOND);
		rig_assert_has(rig, harms[i].ms + 16, 40 * SECOND);

		g_hash_table_remove_all(rig->damaged);
		rig_pass(rig, 2 * HOUR);
		cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));
		cr_assert_eq(rig_sql(rig, "SELECT count(*) FROM windows WHERE tier = 0"), 0);
		cr_assert_leq(g_hash_table_size(rig->damaged), 1);
		rig_assert_has(rig, harms[i].ms + 16, 40 * SECOND);
	}
}

Test(trouble, lost_names_are_never_replaced_by_others)
{
	g_autoptr(rig_t) rig = rig_new_filled();

	rig_sql(rig, "DELETE FROM names");
	rig_assert_unreadable(rig, STORE_ERROR_RECORD);
	rig_open(rig);
	rig_append(rig, window_simple(16, "main > other"), 10 * SECOND);
	rig_assert_has(rig, 16, 10 * SECOND);
	cr_assert_eq(g_hash_table_size(rig->damaged), 4);
}

Test(trouble, a_store_without_its_structure_is_damaged_as_a_whole)
{
	g_autoptr(rig_t) rig = rig_new_filled();
	g_autoptr(GError) error = NULL;

	rig_sql(rig, "DROP TABLE parts");
	rig_assert_unreadable(rig, STORE_ERROR_DAMAGED);
	cr_assert_not(store_maintain(rig->store, 3 * HOUR, &error));
	cr_assert(g_error_matches(error, STORE_ERROR, STORE_ERROR_DAMAGED));
}

Test(trouble, a_store_opened_on_a_full_disk_is_read_and_later_written)
{
	for (int is_new_boot = 0; is_new_boot < 2; is_new_boot++) {
		g_autoptr(rig_t) rig = rig_new_filled();
		g_autoptr(profile_t) recent = window_simple(100, "main");

		g_clear_pointer(&rig->store, store_close);
		if (is_new_boot)
			rig_reboot(rig, "second", HOUR);
		disk_set_full(true);
		rig_open(rig);
		rig_assert_has(rig, 15, 40 * SECOND);
		rig_assert_full(rig);
		profile_set_info(recent, &(struct profile_info){rig->options.unix_ns - 10 * SECOND,
								rig->options.unix_ns});
		cr_assert_eq(rig_total_ms(rig, (struct store_request){.recent = recent}), 115);

		disk_set_full(false);
		rig_append(rig, window_simple(16, "main"), 10 * SECOND);
		rig_assert_has(rig, 31, 50 * SECOND);
		rig_open(rig);
		cr_assert_eq(store_get_end_ns(rig->store), rig->options.monotonic_ns);
		rig_assert_has(rig, 31, 50 * SECOND);
	}
}

Test(trouble, windows_expire_on_a_full_disk)
{
	g_autoptr(rig_t) rig = rig_new();

	rig->options.max_age_ns = 30 * MINUTE;
	rig_open(rig);
	for (int i = 0; i < 30; i++)
		rig_append(rig, window_simple(1, "main"), MINUTE);
	disk_set_full(true);
	rig_pass(rig, 10 * MINUTE);
	rig_assert_full(rig);
	cr_assert_eq(rig_total_ms(rig, (struct store_request){0}), 20);
}
