/*
 * Which build IDs to fetch next, and which to leave alone because they were tried of late.
 * It takes the time from its caller, and belongs to one thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define BACKLOG_MAX_QUEUED 256
#define BACKLOG_MAX_REMEMBERED 4096 /* past it, the one that was tried longest ago is forgotten */
#define BACKLOG_FIRST_DELAY_US (INT64_C(10) * 1000000)
#define BACKLOG_MAX_DELAY_US (INT64_C(6) * 3600 * 1000000)

struct backlog;

/* Whole bytes in lower-case hex, from 4 to 64 of them: safe in a path and in a URL. */
bool build_id_is_valid(const char *build_id);

struct backlog *backlog_new(void);
void backlog_free(struct backlog *backlog);

/* False if @build_id is invalid, queued, being fetched or resting, or if the queue is full. */
bool backlog_add(struct backlog *backlog, const char *build_id, int64_t now_us);

/* The oldest in the queue, or NULL. It stays there, and valid, until backlog_finish(). */
const char *backlog_peek(const struct backlog *backlog);

/* Takes the oldest off the queue. It rests four times as long as it did the last time. */
void backlog_finish(struct backlog *backlog, int64_t now_us);
