/* Shares a query's work between its thread and one more, which lasts only as long as the work. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define N_LANES 2

/* Tasks that run at the same time have different lanes. */
typedef void lane_task_fn(void *data, uint32_t task, unsigned int lane);

/*
 * Runs every task, starting them in order. They all run in the caller's thread unless the work
 * @is_large and another thread can be had.
 */
void lanes_run(uint32_t n_tasks, lane_task_fn *run, void *data, bool is_large);

/* A pipeline: the caller fills items, and a second thread consumes them in the same order. */
struct relay;

typedef void relay_consume_fn(void *data, void *item);

/* @items are lent to it. Unless the work @is_large, an item is consumed as it is passed. */
struct relay *relay_new(void *const *items, uint32_t n_items, relay_consume_fn *consume, void *data,
			bool is_large);

/* The item to fill next: the same one until it is passed. */
void *relay_peek(struct relay *relay);
void relay_pass(struct relay *relay);

/* These wait until all that was passed has been consumed. */
void relay_drain(struct relay *relay);
void relay_free(struct relay *relay);
