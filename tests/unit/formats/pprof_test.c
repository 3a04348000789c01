#include "client/formats/formats.h"
#include "client/formats/gzip.h"
#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>

static GByteArray *unpacked_export(uint32_t seed)
{
	g_autoptr(profile_t) profile = fixture_random(seed);
	char *bytes;
	size_t size;
	FILE *out = open_memstream(&bytes, &size);

	cr_assert(exporter_find("pprof", NULL)
			  ->write(profile, &(struct format_options){0}, out, NULL));
	fclose(out);

	g_autoptr(GBytes) file = g_bytes_new_take(bytes, size);

	return g_bytes_unref_to_array(gzip_inflate(file, IMPORT_MAX_BYTES, NULL));
}

static bool loads(const GByteArray *file, size_t size, GError **error)
{
	g_autoptr(GBytes) content = g_bytes_new(file->data, size);
	g_autofree char *warning = NULL;
	g_autoptr(profile_t) profile =
		profile_import(content, "p.pb", &(struct format_options){0}, &warning, error);

	return profile != NULL;
}

Test(pprof, a_file_cut_anywhere_is_refused_with_a_position)
{
	g_autoptr(GByteArray) file = unpacked_export(1);

	cr_assert(loads(file, file->len, NULL));
	for (size_t size = 2; size < file->len; size += file->len / 300 + 1) {
		g_autoptr(GError) error = NULL;

		cr_assert_not(loads(file, size, &error), "%zu bytes", size);
		cr_expect(strstr(error->message, "p.pb: the pprof data is damaged at byte") ||
				  strstr(error->message, "no samples"),
			  "%s", error->message);
	}
}

Test(pprof, a_changed_byte_gives_a_profile_or_an_error)
{
	g_autoptr(GByteArray) file = unpacked_export(2);
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	int n_refused = 0;

	for (int i = 0; i < 500; i++) {
		uint8_t *byte = &file->data[g_rand_int_range(random, 0, file->len)], was = *byte;
		g_autoptr(GError) error = NULL;

		*byte = g_rand_int(random);

		bool loaded = loads(file, file->len, &error);

		cr_assert_eq(loaded, error == NULL);
		n_refused += !loaded;
		*byte = was;
	}
	cr_expect_gt(n_refused, 100);
}

Test(export, the_name_of_the_file_chooses_the_format)
{
	static const char *const cases[][2] = {
		{"a.pb.gz", "pprof"}, {"a.pprof", "pprof"}, {"a.speedscope.json", "speedscope"},
		{"a.html", "html"},   {"a.profd", "profd"}, {"a.pprof.txt", "folded"},
		{NULL, "folded"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		cr_expect_str_eq(exporter_for_file(cases[i][0])->name, cases[i][1]);
}
