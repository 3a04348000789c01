#include "daemon/profile/lanes.h"

#include <criterion/criterion.h>
#include <glib.h>

#define N_TASKS 200
#define N_ITEMS 4

struct log {
	uint32_t runs[N_TASKS];
	GThread *threads[N_LANES];
	bool lane_shared;
	uint32_t n_consumed;
};

static void note_task(void *data, uint32_t task, unsigned int lane)
{
	struct log *log = data;

	if (log->threads[lane] && log->threads[lane] != g_thread_self())
		log->lane_shared = true;
	log->threads[lane] = g_thread_self();
	log->runs[task]++;
	g_usleep(50);
}

Test(lanes, every_task_runs_once_and_a_lane_is_one_thread)
{
	for (int is_large = 0; is_large <= 1; is_large++) {
		struct log log = {0};

		lanes_run(N_TASKS, note_task, &log, is_large);
		for (uint32_t i = 0; i < N_TASKS; i++)
			cr_assert_eq(log.runs[i], 1);
		cr_assert_not(log.lane_shared);
		cr_assert(is_large || !log.threads[1]);
	}
}

/* It is slower than the filling, so the ring runs full. */
static void note_item(void *data, void *item)
{
	struct log *log = data;

	g_usleep(50);
	log->runs[log->n_consumed++] = *(uint32_t *)item;
}

Test(lanes, a_relay_keeps_the_order_and_lends_no_item_that_is_in_use)
{
	for (int is_large = 0; is_large <= 1; is_large++) {
		struct log log = {0};
		uint32_t values[N_ITEMS];
		void *items[N_ITEMS] = {&values[0], &values[1], &values[2], &values[3]};
		struct relay *relay = relay_new(items, N_ITEMS, note_item, &log, is_large);

		for (uint32_t i = 0; i < N_TASKS; i++) {
			if (i == N_TASKS / 2) {
				relay_drain(relay);
				cr_assert_eq(log.n_consumed, i);
			}
			*(uint32_t *)relay_peek(relay) = i;
			relay_pass(relay);
		}
		relay_free(relay);
		cr_assert_eq(log.n_consumed, N_TASKS);
		for (uint32_t i = 0; i < N_TASKS; i++)
			cr_assert_eq(log.runs[i], i);
	}
}
