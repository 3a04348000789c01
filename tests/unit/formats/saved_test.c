#include "client/formats/formats.h"
#include "client/formats/gzip.h"
#include "daemon/profile/binary.h"
#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>

#define VERSION_OFFSET 8

static GBytes *save(const struct profile *profile)
{
	char *bytes;
	size_t size;
	FILE *out = open_memstream(&bytes, &size);

	cr_assert(exporter_find("profd", NULL)
			  ->write(profile, &(struct format_options){0}, out, NULL));
	fclose(out);
	return g_bytes_new_take(bytes, size);
}

static struct profile *load(const void *bytes, size_t size, GError **error)
{
	g_autoptr(GBytes) content = g_bytes_new(bytes, size);
	g_autofree char *warning = NULL;

	return profile_import(content, "p.profd", &(struct format_options){0}, &warning, error);
}

Test(saved, gives_the_report_that_the_profile_gave)
{
	g_autoptr(profile_t) profile = fixture_random(1);
	g_autoptr(GBytes) file = save(profile);
	g_autoptr(profile_t) loaded =
		load(g_bytes_get_data(file, NULL), g_bytes_get_size(file), NULL);

	cr_assert_not_null(loaded);

	json_auto_t *before = fixture_report(profile, false, "");
	json_auto_t *after = fixture_report(loaded, false, "");

	cr_expect(json_equal(before, after));
}

Test(saved, a_file_cut_anywhere_is_called_damaged)
{
	g_autoptr(profile_t) profile = fixture_random(2);
	g_autoptr(GBytes) file = save(profile);

	for (size_t size = 2; size < g_bytes_get_size(file); size += 37) {
		g_autoptr(GError) error = NULL;

		cr_assert_null(load(g_bytes_get_data(file, NULL), size, &error));
		cr_expect(g_str_has_prefix(error->message, "p.profd: ") &&
				  strstr(error->message, "damaged"),
			  "%s", error->message);
	}
}

Test(saved, a_file_from_a_later_version_asks_for_an_upgrade)
{
	g_autoptr(profile_t) profile = fixture_random(3);
	g_autoptr(GBytes) file = save(profile);
	g_autoptr(GByteArray) plain =
		g_bytes_unref_to_array(gzip_inflate(file, IMPORT_MAX_BYTES, NULL));
	g_autoptr(GError) error = NULL;

	plain->data[VERSION_OFFSET]++;
	cr_assert_null(load(plain->data, plain->len, &error));
	cr_expect_not_null(strstr(error->message, "upgrade"), "%s", error->message);
}

Test(saved, a_small_file_with_too_many_frames_is_neither_read_nor_written)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "deep"), stack = STACK_EMPTY;
	uint32_t frame = profile_intern_marker(profile, "[f]");
	g_autoptr(GError) read_error = NULL;
	g_autoptr(GError) write_error = NULL;

	for (int depth = 0; depth < 15000; depth++) {
		stack = profile_intern_stack(profile, stack, frame);
		profile_add_entry(profile, &(struct profile_entry){thread, stack, .ns = 1});
	}

	g_autoptr(GBytes) file = profile_to_binary(profile);

	cr_assert_null(load(g_bytes_get_data(file, NULL), g_bytes_get_size(file), &read_error));
	cr_expect_not_null(strstr(read_error->message, "100000000 frames"));
	cr_assert_not(exporter_find("profd", NULL)
			      ->write(profile, &(struct format_options){0}, NULL, &write_error));
	cr_expect_not_null(strstr(write_error->message, "shorter period"));
}

Test(saved, times_that_overflow_their_total_are_refused)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "long");
	g_autoptr(GError) error = NULL;

	fixture_add(profile, thread, STATE_RUNNING, INT64_MAX / MS, "main");
	fixture_add(profile, thread, STATE_BLOCKED, 1, "main");

	g_autoptr(GBytes) file = profile_to_binary(profile);

	cr_assert_null(load(g_bytes_get_data(file, NULL), g_bytes_get_size(file), &error));
	cr_expect_not_null(strstr(error->message, "2^63"));
}
