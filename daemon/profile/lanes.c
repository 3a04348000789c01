#include "daemon/profile/lanes.h"

#include <glib.h>
#include <stdatomic.h>

struct work {
	uint32_t n_tasks;
	lane_task_fn *run;
	void *data;
	atomic_uint next;
};

struct relay {
	void *const *items; /* a ring */
	uint32_t n_items;
	relay_consume_fn *consume;
	void *data;
	GThread *consumer; /* may be NULL */

	GMutex lock;
	GCond changed;
	uint64_t n_passed;
	uint64_t n_consumed;
	bool closed;
};

static GThread *lane_start(GThreadFunc run, void *data, bool is_large)
{
	return is_large ? g_thread_try_new("lane", run, data, NULL) : NULL;
}

static void work_take_tasks(struct work *work, unsigned int lane)
{
	for (uint32_t task; (task = atomic_fetch_add(&work->next, 1)) < work->n_tasks;)
		work->run(work->data, task, lane);
}

static void *work_help(void *work)
{
	work_take_tasks(work, 1);
	return NULL;
}

void lanes_run(uint32_t n_tasks, lane_task_fn *run, void *data, bool is_large)
{
	struct work work = {n_tasks, run, data};
	GThread *helper = lane_start(work_help, &work, is_large && n_tasks > 1);

	work_take_tasks(&work, 0);
	if (helper)
		g_thread_join(helper);
}

static void *relay_serve(void *data)
{
	struct relay *relay = data;

	g_mutex_lock(&relay->lock);
	while (!relay->closed || relay->n_consumed < relay->n_passed) {
		if (relay->n_consumed == relay->n_passed) {
			g_cond_wait(&relay->changed, &relay->lock);
			continue;
		}
		g_mutex_unlock(&relay->lock);
		relay->consume(relay->data, relay->items[relay->n_consumed % relay->n_items]);
		g_mutex_lock(&relay->lock);
		relay->n_consumed++;
		if (relay->n_passed - relay->n_consumed <= relay->n_items / 2)
			g_cond_signal(&relay->changed);
	}
	g_mutex_unlock(&relay->lock);
	return NULL;
}

struct relay *relay_new(void *const *items, uint32_t n_items, relay_consume_fn *consume, void *data,
			bool is_large)
{
	struct relay *relay = g_new(struct relay, 1);

	*relay = (struct relay){items, n_items, consume, data};
	g_mutex_init(&relay->lock);
	g_cond_init(&relay->changed);
	relay->consumer = lane_start(relay_serve, relay, is_large);
	return relay;
}

/* The consumer signals only from half the ring down, so that a waiting caller wakes seldom. */
static void relay_await(struct relay *relay, uint32_t max_pending)
{
	g_mutex_lock(&relay->lock);
	while (relay->n_passed - relay->n_consumed > max_pending)
		g_cond_wait(&relay->changed, &relay->lock);
	g_mutex_unlock(&relay->lock);
}

void *relay_peek(struct relay *relay)
{
	relay_await(relay, relay->n_items - 1);
	return relay->items[relay->n_passed % relay->n_items];
}

void relay_pass(struct relay *relay)
{
	if (!relay->consumer) {
		relay->consume(relay->data, relay->items[0]);
		return;
	}
	g_mutex_lock(&relay->lock);
	relay->n_passed++;
	g_cond_signal(&relay->changed);
	g_mutex_unlock(&relay->lock);
}

void relay_drain(struct relay *relay)
{
	relay_await(relay, 0);
}

void relay_free(struct relay *relay)
{
	if (!relay)
		return;
	g_mutex_lock(&relay->lock);
	relay->closed = true;
	g_cond_signal(&relay->changed);
	g_mutex_unlock(&relay->lock);
	if (relay->consumer)
		g_thread_join(relay->consumer);
	g_cond_clear(&relay->changed);
	g_mutex_clear(&relay->lock);
	g_free(relay);
}
