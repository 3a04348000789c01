#include "symbolizer/fetch/backlog.h"

#include <glib.h>
#include <string.h>

struct wish {
	char *build_id;
	GList link; /* in the queue if @queued, else among the resting */
	bool queued;
	int64_t delay_us;
	int64_t rests_until_us;
};

struct backlog {
	GHashTable *wishes; /* by build ID */
	GQueue queue;
	GQueue resting;
};

bool build_id_is_valid(const char *build_id)
{
	size_t length = strspn(build_id, "0123456789abcdef");

	return build_id[length] == '\0' && length % 2 == 0 && length >= 8 && length <= 128;
}

struct backlog *backlog_new(void)
{
	struct backlog *backlog = g_new0(struct backlog, 1);

	backlog->wishes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return backlog;
}

void backlog_free(struct backlog *backlog)
{
	if (!backlog)
		return;
	g_hash_table_unref(backlog->wishes);
	g_free(backlog);
}

bool backlog_add(struct backlog *backlog, const char *build_id, int64_t now_us)
{
	if (!build_id_is_valid(build_id) || backlog->queue.length >= BACKLOG_MAX_QUEUED)
		return false;

	struct wish *wish = g_hash_table_lookup(backlog->wishes, build_id);

	if (wish && (wish->queued || now_us < wish->rests_until_us))
		return false;
	if (wish) {
		g_queue_unlink(&backlog->resting, &wish->link);
	} else {
		wish = g_new0(struct wish, 1);
		wish->build_id = g_strdup(build_id);
		wish->link.data = wish;
		g_hash_table_insert(backlog->wishes, wish->build_id, wish);
	}
	wish->queued = true;
	g_queue_push_tail_link(&backlog->queue, &wish->link);
	return true;
}

const char *backlog_peek(const struct backlog *backlog)
{
	const GList *head = backlog->queue.head;

	return head ? ((const struct wish *)head->data)->build_id : NULL;
}

void backlog_finish(struct backlog *backlog, int64_t now_us)
{
	struct wish *wish = g_queue_pop_head_link(&backlog->queue)->data;

	wish->queued = false;
	wish->delay_us = CLAMP(wish->delay_us * 4, BACKLOG_FIRST_DELAY_US, BACKLOG_MAX_DELAY_US);
	wish->rests_until_us = now_us + wish->delay_us;
	g_queue_push_tail_link(&backlog->resting, &wish->link);

	if (backlog->resting.length > BACKLOG_MAX_REMEMBERED) {
		const struct wish *oldest = g_queue_pop_head_link(&backlog->resting)->data;

		g_hash_table_remove(backlog->wishes, oldest->build_id);
	}
}
