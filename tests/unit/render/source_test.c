#include "tests/unit/render/rendering.h"
#include "tests/unit/scratch.h"

#include <glib/gstdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

struct files {
	scratch_t *folder;
	char *source;
	char *binary;
};

static struct files files_new(void)
{
	scratch_t *folder = scratch_new();
	struct files files = {folder, g_build_filename(folder, "a.c", NULL),
			      g_build_filename(folder, "app", NULL)};

	cr_assert(g_file_set_contents(files.source, "int x;\r\n\tsum += i;\r\nlast", -1, NULL));
	cr_assert(g_file_set_contents(files.binary, "", -1, NULL));
	return files;
}

static void files_clear(struct files *files)
{
	g_free(files->source);
	g_free(files->binary);
	scratch_free(files->folder);
}

static void expect_details(const struct files *files, uint32_t line, const char *present,
			   const char *absent)
{
	g_autoptr(profile_t) profile = profile_new();
	struct profile_module module = {"app", files->binary};
	struct profile_function function = {"hot", NULL, profile_intern_module(profile, &module)};
	struct profile_frame frame = {profile_intern_function(profile, &function),
				      false,
				      files->source,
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
	struct files files = files_new();

	expect_details(&files, 2, "a.c:2  sum += i;\n", "The source");
	expect_details(&files, 3, "a.c:3  last\n", "The source");
	expect_details(&files, 4, "too few lines", "last");
	cr_assert_eq(utime(files.binary, &(struct utimbuf){1, 1}), 0);
	expect_details(&files, 2, "newer than the binary", "too few");
	files_clear(&files);
}

Test(source, only_regular_files_of_bounded_size_are_read, .timeout = 60)
{
	struct files files = files_new();

	cr_assert_eq(truncate(files.source, INT64_C(1) << 32), 0);
	expect_details(&files, 1, "a.c:1\n", "int x");
	cr_assert(g_unlink(files.source) == 0 && mkfifo(files.source, 0600) == 0);
	expect_details(&files, 1, "a.c:1\n", "The source");
	cr_assert(g_unlink(files.source) == 0 && symlink("/dev/zero", files.source) == 0);
	expect_details(&files, 1, "a.c:1\n", "The source");
	files_clear(&files);
}
