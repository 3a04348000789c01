#include "daemon/capture/kernel/notices.h"

#include "bpf/shared.h"

#include <limits.h>
#include <stdbool.h>

#define LARGEST_NOTICE_BYTES (PATH_MAX + 128)
#define KSYMBOL_NAME_OFFSET 24

uint64_t notice_time_ns(const struct perf_event_header *notice)
{
	return *(const uint64_t *)((const char *)notice + notice->size - sizeof(uint64_t));
}

/*
 * perf_event_ksymbol_output() in Linux 6.18 and earlier adds each listener's trailer to a size that
 * all of them share. Beside another profiler, the notice then ends in stale bytes, not in its time.
 */
static void notice_drop_padding(struct perf_event_header *notice)
{
	if (notice->type != PERF_RECORD_KSYMBOL)
		return;

	size_t name_words = strlen((char *)notice + KSYMBOL_NAME_OFFSET) / sizeof(uint64_t) + 1;

	notice->size = KSYMBOL_NAME_OFFSET + (name_words + 1) * sizeof(uint64_t);
}

/* The notice at @position may go round the end of @buffer. */
static struct perf_event_header *notice_append(GByteArray *notices, const uint8_t *buffer,
					       uint64_t position)
{
	size_t at = position % NOTICE_BUFFER_BYTES;
	size_t size = ((const struct perf_event_header *)(buffer + at))->size;
	size_t first = MIN(size, NOTICE_BUFFER_BYTES - at);

	g_byte_array_append(notices, buffer + at, first);
	g_byte_array_append(notices, buffer, size - first);
	return (struct perf_event_header *)(notices->data + notices->len - size);
}

uint64_t notices_take(struct perf_event_mmap_page *page, uint64_t until_ns, GByteArray *notices)
{
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = page->data_tail, last_ns = 0;
	size_t taken_bytes = notices->len;
	/* The kernel tells of a loss only once it has room again, which is too late. */
	bool full = head - tail > NOTICE_BUFFER_BYTES - LARGEST_NOTICE_BYTES;

	while (tail < head) {
		struct perf_event_header *notice =
			notice_append(notices, (uint8_t *)page + PAGE_BYTES, tail);
		size_t padded_bytes = notice->size;

		notice_drop_padding(notice);
		if (notice_time_ns(notice) > until_ns)
			break;
		last_ns = notice_time_ns(notice);
		tail += padded_bytes;
		taken_bytes += notice->size;
		g_byte_array_set_size(notices, taken_bytes);
	}
	g_byte_array_set_size(notices, taken_bytes);
	__atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
	return full ? last_ns : UINT64_MAX;
}
