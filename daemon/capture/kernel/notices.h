/* Reads a perf event's buffer of notices: new processes, executable mappings and kernel code. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdint.h>

/* They follow the event's first page. */
#define NOTICE_BUFFER_BYTES (256U << 10)

/*
 * Moves the notices up to @until_ns to the end of @notices, where each ends with its time. Returns
 * the time from which some may be missing, or UINT64_MAX.
 */
uint64_t notices_take(struct perf_event_mmap_page *page, uint64_t until_ns, GByteArray *notices);

uint64_t notice_time_ns(const struct perf_event_header *notice);
