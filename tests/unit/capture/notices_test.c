#include "bpf/shared.h"
#include "daemon/capture/kernel/notices.h"

#include <criterion/criterion.h>

#define STALE_BYTE 'x'
#define FIXED_BYTES 16 /* between the header and the name, in the kinds written here */

/* A buffer that has been used before, with the next notice at @position. */
static struct perf_event_mmap_page *buffer_new(uint64_t position)
{
	struct perf_event_mmap_page *page = g_malloc(PAGE_BYTES + NOTICE_BUFFER_BYTES);

	memset(page, STALE_BYTE, PAGE_BYTES + NOTICE_BUFFER_BYTES);
	page->data_head = page->data_tail = position;
	return page;
}

static void put(struct perf_event_mmap_page *page, const void *bytes, size_t size)
{
	char *buffer = (char *)page + PAGE_BYTES;

	for (size_t at = 0; at < size; at += 8, page->data_head += 8)
		memcpy(buffer + page->data_head % NOTICE_BUFFER_BYTES, (const char *)bytes + at, 8);
}

static void put_notice(struct perf_event_mmap_page *page, uint32_t type, const char *name,
		       uint64_t time_ns, size_t padding_bytes)
{
	char body[FIXED_BYTES + 32] = "";
	size_t body_bytes = FIXED_BYTES + (g_strlcpy(body + FIXED_BYTES, name, 32) + 8) / 8 * 8;
	struct perf_event_header header = {
		.type = type,
		.size = sizeof(header) + body_bytes + sizeof(time_ns) + padding_bytes,
	};

	put(page, &header, sizeof(header));
	put(page, body, body_bytes);
	put(page, &time_ns, sizeof(time_ns));
	page->data_head += padding_bytes;
}

static void assert_takes(struct perf_event_mmap_page *page, uint64_t until_ns, const char *expected)
{
	g_autoptr(GByteArray) notices = g_byte_array_new();
	g_autoptr(GString) taken = g_string_new(NULL);

	cr_assert_eq(notices_take(page, until_ns, notices), UINT64_MAX);
	for (size_t at = 0; at < notices->len;) {
		const struct perf_event_header *notice = (const void *)(notices->data + at);

		g_string_append_printf(taken, "%s@%" G_GUINT64_FORMAT " ",
				       (const char *)(notice + 1) + FIXED_BYTES,
				       notice_time_ns(notice));
		at += notice->size;
	}
	cr_assert_str_eq(taken->str, expected);
}

Test(notices, later_ones_wait_for_the_next_round)
{
	g_autofree struct perf_event_mmap_page *page = buffer_new(0);

	put_notice(page, PERF_RECORD_COMM, "early", 10, 0);
	put_notice(page, PERF_RECORD_COMM, "late", 11, 0);
	assert_takes(page, 10, "early@10 ");
	assert_takes(page, 10, "");
	assert_takes(page, 11, "late@11 ");
}

Test(notices, stale_bytes_after_kernel_code_are_no_time)
{
	for (uint64_t before_end = 0; before_end < 200; before_end += 8) {
		g_autofree struct perf_event_mmap_page *page =
			buffer_new(NOTICE_BUFFER_BYTES - before_end);

		put_notice(page, PERF_RECORD_KSYMBOL, "alone", 1, 0);
		put_notice(page, PERF_RECORD_KSYMBOL, "7_bytes", 2, 8);
		put_notice(page, PERF_RECORD_KSYMBOL, "8__bytes", 3, 40);
		put_notice(page, PERF_RECORD_COMM, "next", 4, 0);
		assert_takes(page, 2, "alone@1 7_bytes@2 ");
		assert_takes(page, 4, "8__bytes@3 next@4 ");
		cr_assert_eq(page->data_tail, page->data_head);
	}
}

Test(notices, a_full_buffer_may_lack_what_followed_its_last)
{
	g_autofree struct perf_event_mmap_page *page = buffer_new(0);
	g_autoptr(GByteArray) notices = g_byte_array_new();
	uint64_t time_ns = 0;

	while (page->data_head < NOTICE_BUFFER_BYTES - 100)
		put_notice(page, PERF_RECORD_COMM, "many", ++time_ns, 0);
	cr_assert_eq(notices_take(page, UINT64_MAX, notices), time_ns);
	cr_assert_eq(notices->len, page->data_head);
}
