/*
 * The stacks of a page, as stacks.js reads them: a tree of calls by function, and the profile's
 * entries, which point into it. Both can have millions of rows, so they are LEB128 in Base64.
 *
 *   node:  its number less its caller's; its function times 2, plus 1 if inlined
 *   entry: node; thread; activity; side; samples; weight
 *
 * Node 0 is the root, and is not written. An activity is an enum thread_state, or 5 and 6 for
 * blocked and waiting time in which the thread is held up rather than idle.
 */
#pragma once

#include "daemon/profile/profile.h"

#include <jansson.h>

struct stack_table {
	json_t *legend; /* the functions and threads, and the counts of rows */
	char *nodes;
	char *entries;
};

struct stack_table stack_table_of_profile(const struct profile *profile);

/* Functions are matched as diff_build() does. @states is as in a selection. */
struct stack_table stack_table_of_pair(const struct profile *base, const struct profile *current,
				       uint32_t states);

void stack_table_clear(struct stack_table *table);
