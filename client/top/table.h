/* The rows of one level, read from a report. Their strings are not yet safe for a terminal. */
#pragma once

#include "client/top/question.h"

enum top_figure {
	FIGURE_ID,
	FIGURE_USAGE, /* percent of a CPU, or of the report where there is no period */
	FIGURE_SHARE, /* of a callee's time, through this caller */
	FIGURE_SELF,
	FIGURE_TOTAL,
	FIGURE_TIME,
	FIGURE_RUNNING,
	FIGURE_RUNNABLE,
	FIGURE_BLOCKED,
	FIGURE_SAMPLES,
	N_FIGURES,
};

enum top_order {
	ORDER_BUSY,
	ORDER_RUNNING,
	ORDER_RUNNABLE,
	ORDER_BLOCKED,
	ORDER_SELF, /* these two are for functions */
	ORDER_TOTAL,
	ORDER_NAME,
	N_ORDERS,
};

struct top_row {
	char *key; /* the same from one report to the next */
	char *name;
	char *where;
	double figures[N_FIGURES];
	uint32_t position; /* in the report */
	bool is_sum;	   /* of all threads */
	bool is_root;	   /* it stands for having no caller */
	bool alarming;
	bool exited;
	const json_t *process; /* these are borrowed from the report, and may be NULL */
	const json_t *item;    /* a thread's row, or a function's node in the call graph */
};

/* Of struct top_row. @function is the key of the row whose callers are wanted. */
GPtrArray *top_table_new(const json_t *report, const struct top_question *question,
			 const char *function);

void top_table_sort(GPtrArray *rows, enum top_level level, enum top_order order);

/* The row of @report that has the functions which @question asks for, or NULL. */
const json_t *top_find_thread(const json_t *report, const struct top_question *question);

/* The node of @thread's call graph that has the key @function, or NULL. */
const json_t *top_find_function(const json_t *thread, const char *function);

/* The gravest finding about @pid, or any process for 0; *@count is how many there are. */
const json_t *top_find_finding(const json_t *report, uint32_t pid, unsigned int *count);

bool top_function_is_root(const json_t *function);
