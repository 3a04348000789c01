#include "symbolizer/fetch/backlog.h"
#include "symbolizer/fetch/cache.h"
#include "symbolizer/fetch/fetcher.h"
#include "tests/unit/scratch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(fetch, .timeout = 60);

static bool add_numbered(struct backlog *backlog, unsigned int number)
{
	g_autofree char *build_id = g_strdup_printf("%08x", number);

	return backlog_add(backlog, build_id, 0);
}

Test(fetch, only_plain_hex_is_a_build_id)
{
	g_autofree char *huge = g_strnfill(130, 'a');
	const char *const bad[] = {"",	       "abcd",	   "012345678", "0123456G",
				   "0123456A", "../../ab", huge};

	cr_expect(build_id_is_valid("0123456789abcdef0123456789abcdef01234567"));
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		cr_expect_not(build_id_is_valid(bad[i]), "%s", bad[i]);
}

Test(fetch, each_try_is_followed_by_a_longer_rest)
{
	struct backlog *backlog = backlog_new();
	int64_t now_us = 0;

	cr_assert(backlog_add(backlog, "00112233", now_us));
	cr_expect_not(backlog_add(backlog, "00112233", now_us));
	for (int64_t rest_us = BACKLOG_FIRST_DELAY_US, i = 0; i < 10; i++) {
		backlog_finish(backlog, now_us);
		now_us += rest_us;
		cr_expect_not(backlog_add(backlog, "00112233", now_us - 1));
		cr_assert(backlog_add(backlog, "00112233", now_us));
		rest_us = MIN(rest_us * 4, BACKLOG_MAX_DELAY_US);
	}
	backlog_free(backlog);
}

Test(fetch, the_queue_and_the_memory_are_bounded)
{
	struct backlog *backlog = backlog_new();
	unsigned int n = 0;

	while (add_numbered(backlog, n))
		n++;
	cr_expect_eq(n, BACKLOG_MAX_QUEUED);
	cr_expect_str_eq(backlog_peek(backlog), "00000000");
	for (unsigned int i = 0; i <= BACKLOG_MAX_REMEMBERED; i++) {
		backlog_finish(backlog, 0);
		cr_assert(add_numbered(backlog, n++));
	}
	backlog_finish(backlog, 0);
	cr_expect_not(add_numbered(backlog, 2), "it is still resting");
	cr_expect(add_numbered(backlog, 0), "it has been forgotten");
	backlog_free(backlog);
}

static void put(const char *directory, const char *build_id, time_t fetched)
{
	int fd = debug_cache_open_draft(directory, NULL);

	cr_assert_eq(ftruncate(fd, 100), 0);
	cr_assert_eq(futimens(fd, (struct timespec[]){{fetched}, {fetched}}), 0);
	close(fd);
	cr_assert_not(debug_cache_has(directory, build_id));
	cr_assert(debug_cache_commit_draft(directory, build_id, NULL));
}

Test(fetch, a_full_cache_drops_the_oldest_files)
{
	g_autoptr(scratch_t) directory = scratch_new();

	put(directory, "aaaaaaaa", 2000);
	put(directory, "bbbbbbbb", 1000);
	put(directory, "cccccccc", 3000);
	debug_cache_trim(directory, 299);
	cr_expect(debug_cache_has(directory, "aaaaaaaa"));
	cr_expect_not(debug_cache_has(directory, "bbbbbbbb"));
	cr_expect(debug_cache_has(directory, "cccccccc"));
}

static const char downloader[] = "#!/bin/sh\n"
				 "echo \"$1 ${DEBUGINFOD_URLS-unset}\"\n"
				 "case $1 in\n"
				 "aaaaaaaa) touch started; exec sleep 1000;;\n"
				 "bbbbbbbb) exit 1;;\n"
				 "cccccccc) exit 3;;\n"
				 "esac\n";

static struct fetcher *start_fetcher(const char *directory, unsigned int timeout_ms)
{
	g_autofree char *program = g_build_filename(directory, "download", NULL);
	struct fetcher_options options = {directory, (const char *[]){"file:///", NULL}, 1000,
					  timeout_ms, program};

	cr_assert(g_file_set_contents(program, downloader, -1, NULL));
	cr_assert_eq(chmod(program, 0755), 0);
	return fetcher_new(&options, NULL);
}

static char *await_file(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	char *content;

	while (!g_file_get_contents(path, &content, NULL, NULL))
		g_usleep(1000);
	return content;
}

Test(fetch, downloads_that_hang_or_fail_leave_nothing_and_hold_up_no_other)
{
	g_autoptr(scratch_t) directory = scratch_new();

	g_setenv("DEBUGINFOD_URLS", "file:///inherited", true);

	struct fetcher *fetcher = start_fetcher(directory, 2000);
	const char *cache = fetcher_get_cache_dir(fetcher);

	fetcher_want(fetcher, "aaaaaaaa");
	fetcher_want(fetcher, "bbbbbbbb");
	fetcher_want(fetcher, "cccccccc");
	fetcher_want(fetcher, "dddddddd");

	g_autofree char *content = await_file(cache, "dddddddd/debuginfo");

	cr_expect_str_eq(content, "dddddddd unset\n");
	cr_expect_not(debug_cache_has(cache, "aaaaaaaa"));
	cr_expect_not(debug_cache_has(cache, "bbbbbbbb"));
	cr_expect_not(debug_cache_has(cache, "cccccccc"));
	fetcher_free(fetcher);
}

Test(fetch, stopping_abandons_a_download)
{
	g_autoptr(scratch_t) directory = scratch_new();
	g_autofree char *draft = g_build_filename(directory, "debuginfod/draft", NULL);
	struct fetcher *fetcher = start_fetcher(directory, 1000000);

	fetcher_want(fetcher, "aaaaaaaa");
	g_free(await_file(directory, "fetch/scratch/started"));
	cr_expect_eq(access(draft, F_OK), 0);
	fetcher_free(fetcher);
	cr_expect_neq(access(draft, F_OK), 0);
}
