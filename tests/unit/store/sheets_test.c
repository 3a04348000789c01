#include "daemon/profile/binary.h"
#include "daemon/profile/encoding.h"
#include "daemon/profile/series.h"
#include "daemon/profile/sheets.h"
#include "tests/unit/store/rig.h"

#include <criterion/criterion.h>

struct pair {
	uint32_t known;
	uint64_t other;
};

Test(sheets, unknown_columns_are_skipped_and_missing_ones_are_zero)
{
	static const struct table_layout newer = {
		"pairs",
		sizeof(struct pair),
		0,
		{{"added", offsetof(struct pair, other), FIELD_U64},
		 FIELD(struct pair, known, FIELD_U32)}};
	static const struct table_layout older = {
		"pairs",
		sizeof(struct pair),
		0,
		{FIELD(struct pair, known, FIELD_U32), FIELD(struct pair, other, FIELD_U64)}};
	struct sheet_writer *writer = sheet_writer_new();

	sheet_writer_add(writer, table_layout(TABLE_GAPS), &(struct profile_gap){1, 2}, 1);
	sheet_writer_add(writer, &newer, (struct pair[]){{900, 5}, {899, 6}}, 2);

	g_autoptr(GBytes) bytes = sheet_writer_finish(writer);
	g_autoptr(sheet_reader_t) reader = sheet_reader_new(bytes, NULL);
	g_autoptr(GArray) rows = table_rows_new(&older);

	cr_assert(sheet_reader_read(reader, &older, rows, NULL));
	cr_assert_eq(rows->len, 2);
	cr_assert_eq(g_array_index(rows, struct pair, 1).known, 899);
	cr_assert_eq(g_array_index(rows, struct pair, 1).other, 0);
}

static struct profile *profile_with_series(void)
{
	struct profile *profile = window_rich();

	profile_add_gap(profile, &(struct profile_gap){EPOCH + 1, EPOCH + 2});
	profile_set_info(profile, &(struct profile_info){EPOCH,
							 EPOCH + 10 * SECOND,
							 false,
							 true,
							 64,
							 {9, 8, 7, 6, {1, 0, 2}, 99, 18.5},
							 {{EPOCH, EPOCH + 10 * SECOND, 1}}});
	return profile;
}

Test(sheets, both_encodings_keep_every_field)
{
	g_autoptr(profile_t) profile = profile_with_series();
	json_auto_t *before = profile_to_json(profile);
	g_autoptr(profile_t) from_json = profile_from_json(before, NULL);
	g_autoptr(GBytes) bytes = profile_to_binary(from_json);
	g_autoptr(profile_t) from_binary =
		profile_from_binary(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), NULL);
	json_auto_t *after = profile_to_json(from_binary);

	cr_assert(json_equal(before, after));
	cr_assert_eq(integer_at(after, "points/peak_ms/0"), 3500);
}

/* Whoever forges a file can forge its digest too. */
Test(sheets, no_change_of_a_byte_gets_past_the_checks)
{
	enum {
		DIGEST_AT = 12,
		BODY_AT = 44
	};
	g_autoptr(profile_t) profile = profile_with_series();
	g_autoptr(GBytes) bytes = profile_to_binary(profile);
	size_t size = g_bytes_get_size(bytes), n_refused = 0, digest_size = BODY_AT - DIGEST_AT;

	for (size_t i = (size_t)BODY_AT * 8; i < size * 8; i++) {
		g_autofree uint8_t *copy = g_memdup2(g_bytes_get_data(bytes, NULL), size);
		g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

		copy[i / 8] ^= 1U << i % 8;
		cr_assert_null(profile_from_binary(copy, size, NULL));
		g_checksum_update(checksum, copy + BODY_AT, (gssize)size - BODY_AT);
		g_checksum_get_digest(checksum, copy + DIGEST_AT, &digest_size);

		g_autoptr(profile_t) forged = profile_from_binary(copy, size, NULL);

		n_refused += !forged;
		if (forged)
			profile_count_quality(forged);
	}
	cr_assert(n_refused > 0 && n_refused < (size - BODY_AT) * 8);
}

Test(series, a_bucket_has_its_mean_and_its_busiest_second)
{
	g_autoptr(profile_t) profile = window_simple(1, "main");
	g_autoptr(series_t) series = series_new(&(struct profile_axis){0, 100 * SECOND, 10});
	uint32_t count;

	for (int64_t ns = 23 * SECOND; ns < 24 * SECOND; ns += SECOND / 4)
		series_add(series, 0, STATE_RUNNING, ns, ns + SECOND / 4, 200e6);
	series_add(series, 0, STATE_BLOCKED, -HOUR, HOUR, 2 * (double)HOUR);
	series_write(series, profile, SERIES_PERIOD);

	const struct profile_point *points = profile_points(profile, &count);

	cr_assert_eq(count, 2);
	cr_assert(points[0].bucket == 2 && points[0].n_buckets == 1 &&
		  points[0].peak_ms / 1000 == 3);
	cr_assert(points[0].mean == 80000 && points[0].peak == 800000);
	cr_assert(points[1].n_buckets == 10 && points[1].mean == SERIES_WHOLE);
}
