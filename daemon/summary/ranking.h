/*
 * The functions of one thread in order of inclusive time. A function's place in that order is its
 * index in every section. One ranking serves thread after thread, at a cost that does not depend
 * on how many functions the other threads have.
 */
#pragma once

#include "daemon/summary/tally.h"

struct ranked_function {
	uint32_t function;
	struct times total; /* counts a sample once, however often the function recurs in it */
	uint64_t self_weight;
	uint64_t self_samples;
	json_t *index_json; /* NULL until the function is shown */
};

struct ranking {
	const struct view *view;
	GArray *rows;	     /* *ROOT* first; a function's index is its position plus one */
	uint32_t *indexes;   /* by function; 0 for one that this thread never called */
	uint32_t *last_path; /* by function: the last path that counted it */
};

void ranking_init(struct ranking *ranking, const struct view *view);
void ranking_clear(struct ranking *ranking);

/* Replaces the content with the functions of @paths, a tally whose rows are distinct stacks. */
void ranking_fill(struct ranking *ranking, const struct tally *paths);

static inline struct ranked_function *ranking_at(const struct ranking *ranking, uint32_t position)
{
	return &g_array_index(ranking->rows, struct ranked_function, position);
}

/* How many rows @cutoff lists. Inclusive times overlap, so it is self time that accumulates. */
uint32_t ranking_cut(const struct ranking *ranking, const struct cutoff *cutoff,
		     const struct times *whole);

/* Puts @function among the Function Indexes, and gives a borrowed reference to its index. */
json_t *ranking_show(struct ranking *ranking, uint32_t function);
