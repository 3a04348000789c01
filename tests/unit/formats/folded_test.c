#include "client/formats/formats.h"
#include "client/formats/gzip.h"
#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#define CLEAN "t;main;do work 30\nt;main;idle;[blocked] 70\n"

static char *export(const struct profile *profile, enum weight_unit unit)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	bool ok = exporter_find("folded", NULL)
			  ->write(profile, &(struct format_options){unit}, out, NULL);

	fclose(out);
	if (!ok)
		g_clear_pointer(&text, free);
	return text;
}

static struct profile *import(const char *text, struct format_options options, GError **error)
{
	g_autoptr(GBytes) content = g_bytes_new(text, strlen(text));

	return profile_import(content, "in.folded", &options, NULL, error);
}

static void append_gzip(GByteArray *file, const char *text)
{
	unsigned char buffer[4096];
	z_stream stream = {.next_in = (const void *)text,
			   .avail_in = strlen(text),
			   .next_out = buffer,
			   .avail_out = sizeof(buffer)};

	deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, 8,
		     Z_DEFAULT_STRATEGY);
	cr_assert_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
	g_byte_array_append(file, buffer, stream.total_out);
	deflateEnd(&stream);
}

Test(folded, export_merges_by_function_and_marks_states)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");

	fixture_add(profile, thread, STATE_RUNNING, 1, "main > f@1");
	fixture_add(profile, thread, STATE_RUNNING, 2, "main > f@2");
	fixture_add(profile, thread, STATE_BLOCKED, 4, "[truncated] > app+0x10 > kernel`schedule");

	g_autofree char *times = export(profile, WEIGHT_AUTO);
	g_autofree char *counts = export(profile, WEIGHT_SAMPLES);

	cr_assert_str_eq(times,
			 "app;[truncated];app+0x10;schedule_[k];[blocked] 4000\napp;main;f 3000\n");
	cr_assert(g_str_has_suffix(counts, "[blocked] 4\napp;main;f 3\n"));
}

Test(folded, import_reads_every_mark_back)
{
	static const char text[] = "t;[truncated];lib.so+0x1f;a_[i];b_[j];c_[k];[waiting] 7\n";
	g_autoptr(profile_t) profile = import(text, (struct format_options){0}, NULL);
	g_autofree char *again = export(profile, WEIGHT_AUTO);

	cr_assert_str_eq(again, text);
	cr_assert_eq(profile_entries(profile, NULL)[0].ns, 7000);
	cr_assert_eq(profile_entries(profile, NULL)[0].state, STATE_WAITING);
	cr_assert_str_eq(profile_functions(profile, NULL)[2].name, "a");
	cr_assert(profile_functions(profile, NULL)[1].unnamed);
	cr_assert_str_eq(profile_modules(profile, NULL)[1].name, "lib.so");
}

static json_int_t total_of(const struct profile *profile, const char *key)
{
	json_auto_t *report = fixture_report(profile, false, "brief=");

	return integer_at(at(report, "totals"), key);
}

static json_int_t total_ns(const struct profile *profile)
{
	return total_of(profile, "running_ns") + total_of(profile, "runnable_ns") +
	       total_of(profile, "blocked_ns");
}

Test(folded, export_then_import_keeps_the_totals_of_generated_profiles)
{
	for (uint32_t seed = 0; seed < 20; seed++) {
		g_autoptr(profile_t) profile = fixture_random(seed);
		g_autofree char *times = export(profile, WEIGHT_AUTO);
		g_autofree char *counts = export(profile, WEIGHT_SAMPLES);
		g_autoptr(profile_t) timed = import(times, (struct format_options){0}, NULL);
		g_autoptr(profile_t) counted =
			import(counts, (struct format_options){WEIGHT_SAMPLES}, NULL);
		g_autofree char *again = export(timed, WEIGHT_AUTO);

		cr_assert_leq(llabs(total_ns(timed) - total_ns(profile)), 500, "seed %u", seed);
		cr_assert_eq(total_of(counted, "samples"), total_of(profile, "samples"), "seed %u",
			     seed);
		cr_assert_str_eq(again, times, "seed %u", seed);
	}
}

Test(folded, names_cannot_add_frames_lines_or_marks)
{
	g_autoptr(profile_t) profile = profile_new();

	fixture_add(profile, fixture_process(profile, 1, "#a;b 1\nc"), STATE_RUNNING, 1,
		    "f_[k] > app`[truncated] > \033[2J > app`[blocked]");

	g_autofree char *text = export(profile, WEIGHT_AUTO);

	cr_assert_str_eq(
		text, "\\x23a:b 1\\x0ac;f_[k\\x5d;[truncated\\x5d;\\x1b[2J;[blocked\\x5d 1000\n");
}

Test(folded, a_file_without_marks_holds_counts)
{
	g_autoptr(profile_t) counts = import("a;b 3\n", (struct format_options){0}, NULL);
	g_autoptr(profile_t) times =
		import("a;b 3\n", (struct format_options){WEIGHT_MICROSECONDS, true}, NULL);
	g_autofree char *text = export(times, WEIGHT_AUTO);

	cr_assert(profile_get_info(counts)->counts_only);
	cr_assert_eq(total_of(counts, "samples"), 3);
	cr_assert_eq(total_ns(counts), 0);
	cr_assert_null(export(counts, WEIGHT_MICROSECONDS));
	cr_assert_null(export(times, WEIGHT_SAMPLES));
	cr_assert_str_eq(text, "[all];a;b 3\n");
}

Test(folded, a_guess_comes_with_a_warning)
{
	static const char *const cases[][2] = {{"a;b_[k] 3\n", "--weight samples"},
					       {"a;b 3 4\na;c 0 1\n", "two numbers"},
					       {CLEAN, NULL}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GBytes) content = g_bytes_new(cases[i][0], strlen(cases[i][0]));
		g_autofree char *warning = NULL;

		profile_free(
			profile_import(content, "in", &(struct format_options){0}, &warning, NULL));
		cr_expect(cases[i][1] ? warning && strstr(warning, cases[i][1]) : !warning, "%s",
			  cases[i][0]);
	}
}

Test(folded, files_as_people_save_them_read_like_clean_ones)
{
	static const char *const variants[] = {
		"t;main;do work 30\r\nt;main;idle;[blocked] 70\r\n",
		"t;main;do work 30\rt;main;idle;[blocked] 70",
		"\xef\xbb\xbft;main;do work 30\n\n \n# a comment\nt;main;idle;[blocked]\t70  \n",
		"  t; main;do work;  10\nt;main;idle;[blocked] 70\nt;main;do work 20\n",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(variants); i++) {
		g_autoptr(profile_t) profile =
			import(variants[i], (struct format_options){0}, NULL);
		g_autofree char *text = export(profile, WEIGHT_AUTO);

		cr_expect_str_eq(text, CLEAN, "variant %zu", i);
	}
}

Test(folded, damage_is_reported_with_file_line_and_cause)
{
	static const char *const cases[][2] = {
		{"a;b 1\r\n\r\na;c", "in.folded: line 3: it ends in 'a;c'"},
		{"a;b -1\n", "line 1: it ends in '-1'"},
		{"a;b 1.5\n", "line 1: it ends in '1.5'"},
		{"12\n", "line 1: it ends in '12'"},
		{"a 9000000000000000\nb 9000000000000000\n", "line 2: the weights add up"},
		{"", "in.folded: it holds no stacks"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		cr_assert_null(import(cases[i][0], (struct format_options){0}, &error));
		cr_expect(strstr(error->message, cases[i][1]), "%s", error->message);
	}
}

Test(folded, a_long_line_is_refused_even_after_a_byte_order_mark)
{
	g_autofree char *name = g_strnfill(5 << 20, 'a');
	g_autofree char *folded = g_strconcat("t;f 1\n\xef\xbb\xbf", name, " 1\n", NULL);
	g_autofree char *perf = g_strconcat("t 1 1.0: cpu-clock:\n\xef\xbb\xbf#", name, "\n", NULL);

	for (char **text = (char *[]){folded, perf, NULL}; *text; text++) {
		g_autoptr(GError) error = NULL;

		cr_assert_null(import(*text, (struct format_options){0}, &error));
		cr_expect(strstr(error->message, "line 2: it is longer than 4 MiB"), "%s",
			  error->message);
	}
}

Test(gzip, members_are_joined_and_a_cut_file_is_refused)
{
	g_autoptr(GByteArray) file = g_byte_array_new();
	g_autoptr(GError) error = NULL;

	append_gzip(file, "t;main;do work 30\n");
	append_gzip(file, "t;main;idle;[blocked] 70\n");

	g_autoptr(GBytes) whole = g_bytes_new(file->data, file->len);
	g_autoptr(GBytes) cut = g_bytes_new(file->data, file->len - 9);
	g_autoptr(profile_t) profile =
		profile_import(whole, "in", &(struct format_options){0}, NULL, NULL);
	g_autofree char *text = export(profile, WEIGHT_AUTO);

	cr_assert_str_eq(text, CLEAN);
	cr_assert_null(profile_import(cut, "in", &(struct format_options){0}, NULL, &error));
	cr_assert(strstr(error->message, "ends too soon"), "%s", error->message);
}

Test(gzip, inflation_stops_at_the_limit)
{
	g_autoptr(GByteArray) file = g_byte_array_new();
	g_autofree char *text = g_strnfill(2 << 20, 'a');
	g_autoptr(GError) error = NULL;

	append_gzip(file, text);

	g_autoptr(GBytes) bomb = g_bytes_new(file->data, file->len);

	cr_assert_null(gzip_inflate(bomb, 1 << 20, &error));
	cr_assert(strstr(error->message, "more than 1 MiB"), "%s", error->message);
}
