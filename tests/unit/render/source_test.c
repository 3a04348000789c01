#include "tests/unit/render/rendering.h"

#include <glib/gstdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

struct scratch {
	char *folder;
	char *source;
	char *binary;
};

static struct scratch scratch_new(void)
{
	char *folder = g_dir_make_tmp("profd-source-XXXXXX", NULL);
	struct scratch scratch = {folder, g_build_filename(folder, "a.c", NULL),
				  g_build_filename(folder, "app", NULL)};

	cr_assert(g_file_set_contents(scratch.source, "int x;\r\n\tsum += i;\r\nlast", -1, NULL));
	cr_assert(g_file_set_contents(scratch.binary, "", -1, NULL));
	return scratch;
}

static void scratch_clear(struct scratch *scratch)
{
	g_unlink(scratch->source);
	g_unlink(scratch->binary);
	g_rmdir(scratch->folder);
	g_free(scratch->source);
	g_free(scratch->binary);
	g_free(scratch->folder);
}

static void expect_details(const struct scratch *scratch, uint32_t line, const char *present,
			   const char *absent)
{
	g_autoptr(profile_t) profile = profile_new();
	struct profile_module module = {"app", scratch->binary};
	struct profile_function function = {"hot", NULL, profile_intern_module(profile, &module)};
	struct profile_frame frame = {profile_intern_function(profile, &function),
				      false,
				      scratch->source,
				      line,
				      0x1010,
				      0x10,
				      "add eax, 1"};
	uint32_t stack =
		profile_intern_stack(profile, STACK_EMPTY, profile_intern_frame(profile, &frame));

	profile_add_entry(profile, &(struct profile_entry){fixture_process(profile, 1, "app"),
							   stack, STATE_RUNNING, NULL, 1, MS});

	g_autofree char *text = render_plain(profile, "section=details");

	expect_in(text, "+0x010  add eax, 1\n");
	expect_in(text, present);
	expect_not_in(text, absent);
}

Test(source, lines_are_shown_and_doubted_when_the_file_has_changed)
{
	struct scratch scratch = scratch_new();

	expect_details(&scratch, 2, "a.c:2  sum += i;\n", "The source");
	expect_details(&scratch, 3, "a.c:3  last\n", "The source");
	expect_details(&scratch, 4, "too few lines", "last");
	cr_assert_eq(utime(scratch.binary, &(struct utimbuf){1, 1}), 0);
	expect_details(&scratch, 2, "newer than the binary", "too few");
	scratch_clear(&scratch);
}

Test(source, only_regular_files_of_bounded_size_are_read, .timeout = 60)
{
	struct scratch scratch = scratch_new();

	cr_assert_eq(truncate(scratch.source, INT64_C(1) << 32), 0);
	expect_details(&scratch, 1, "a.c:1\n", "int x");
	cr_assert(g_unlink(scratch.source) == 0 && mkfifo(scratch.source, 0600) == 0);
	expect_details(&scratch, 1, "a.c:1\n", "The source");
	cr_assert(g_unlink(scratch.source) == 0 && symlink("/dev/zero", scratch.source) == 0);
	expect_details(&scratch, 1, "a.c:1\n", "The source");
	scratch_clear(&scratch);
}
