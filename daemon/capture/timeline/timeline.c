#include "daemon/capture/timeline/timeline.h"

#define BLOCK_NS (60 * NS_PER_S)
/* Memory is given back a block at a time, so no block may be a large part of it. */
#define MIN_BLOCKS 8

struct timeline {
	size_t max_bytes;
	GQueue sealed; /* oldest first */
	size_t sealed_bytes;
	struct block *open;
	uint32_t serial;
	uint64_t opened_ns;
	uint64_t now_ns;
	uint64_t since_ns;
};

struct timeline *timeline_new(size_t max_bytes, uint64_t now_ns)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	timeline->max_bytes = max_bytes;
	timeline->open = block_new(++timeline->serial);
	timeline->opened_ns = timeline->now_ns = timeline->since_ns = now_ns;
	return timeline;
}

void timeline_set_max_bytes(struct timeline *timeline, size_t max_bytes)
{
	timeline->max_bytes = max_bytes;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	g_queue_clear_full(&timeline->sealed, block_unref);
	block_unref(timeline->open);
	g_free(timeline);
}

static void timeline_turn(struct timeline *timeline)
{
	block_seal(timeline->open);
	timeline->sealed_bytes += block_bytes(timeline->open);
	g_queue_push_tail(&timeline->sealed, timeline->open);
	timeline->open = block_new(++timeline->serial);
	timeline->opened_ns = timeline->now_ns;
}

struct block *timeline_reserve(struct timeline *timeline, size_t n_sites, size_t n_scenes)
{
	if (!block_has_room(timeline->open, n_sites, n_scenes) ||
	    block_bytes(timeline->open) + block_novelty_bytes(timeline->open) >
		    timeline->max_bytes / MIN_BLOCKS)
		timeline_turn(timeline);
	return timeline->open;
}

struct block *timeline_intern(struct timeline *timeline, struct moment *moment,
			      struct thread *thread, const struct scene *scene)
{
	timeline_reserve(timeline, scene && scene->sites ? scene->sites->len : 0, 1);
	block_intern(timeline->open, moment, thread, scene);
	return timeline->open;
}

void timeline_add(struct timeline *timeline, struct moment *moment, struct thread *thread,
		  const struct scene *scene)
{
	block_log(timeline_intern(timeline, moment, thread, scene), moment);
}

static void timeline_drop_oldest(struct timeline *timeline)
{
	struct block *oldest = g_queue_pop_head(&timeline->sealed);

	timeline->since_ns = MAX(timeline->since_ns, block_end_ns(oldest));
	timeline->sealed_bytes -= block_bytes(oldest);
	block_unref(oldest);
}

bool timeline_maintain(struct timeline *timeline, uint64_t now_ns, size_t other_bytes)
{
	timeline->now_ns = now_ns;
	if (now_ns >= timeline->opened_ns + BLOCK_NS)
		timeline_turn(timeline);
	while (timeline->sealed.length &&
	       block_end_ns(timeline->sealed.head->data) + TIMELINE_RETENTION_NS < now_ns)
		timeline_drop_oldest(timeline);
	if (!timeline->sealed.length ||
	    timeline_bytes(timeline) + other_bytes <= timeline->max_bytes)
		return false;
	/* How much of @other_bytes a block holds shows only once it is gone. */
	do
		timeline_drop_oldest(timeline);
	while (timeline->sealed.length && timeline_bytes(timeline) > timeline->max_bytes);
	return true;
}

unsigned int timeline_shed(struct timeline *timeline, uint64_t keep_ns, size_t bytes)
{
	size_t goal_bytes = sub_or_zero(timeline->sealed_bytes, bytes);
	unsigned int dropped = 0;

	for (; timeline->sealed_bytes > goal_bytes &&
	       block_end_ns(timeline->sealed.head->data) < keep_ns;
	     dropped++)
		timeline_drop_oldest(timeline);
	/* Only a sealed block can go, in a later call. */
	if (timeline->opened_ns < keep_ns)
		timeline_turn(timeline);
	return dropped;
}

uint64_t timeline_since_ns(const struct timeline *timeline)
{
	return timeline->since_ns;
}

void timeline_set_since(struct timeline *timeline, uint64_t since_ns)
{
	timeline->since_ns = since_ns;
}

size_t timeline_bytes(const struct timeline *timeline)
{
	return timeline->sealed_bytes + block_bytes(timeline->open);
}

static void view_clear(void *view)
{
	block_unref(((struct block_view *)view)->block);
}

static void views_add(GArray *views, struct block *block, uint64_t since_ns)
{
	if (block_end_ns(block) < since_ns)
		return;

	struct block_view view = block_view(block, since_ns);

	g_array_append_val(views, view);
}

GArray *timeline_view(struct timeline *timeline, uint64_t since_ns)
{
	GArray *views = g_array_new(false, false, sizeof(struct block_view));

	g_array_set_clear_func(views, view_clear);
	for (GList *link = timeline->sealed.head; link; link = link->next)
		views_add(views, link->data, since_ns);
	views_add(views, timeline->open, since_ns);
	return views;
}
