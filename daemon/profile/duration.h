/* Units of time, and lengths of time as people write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NS_PER_MINUTE (60 * NS_PER_S)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

/* "500ms", "1.5s", "1m30s", "2 hours"; a number alone is seconds. From 1 ms to ten years. */
bool duration_parse(const char *text, uint64_t *duration_ns);

/* "250 ms", "9.5 s", "3 min 20 s", "2 h 5 min", "4 d 1 h". */
char *duration_format(uint64_t duration_ns);
