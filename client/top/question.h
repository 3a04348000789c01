/* What one screen of top needs to know, and the report that tells it. */
#pragma once

#include "daemon/summary/report.h"

enum top_level {
	LEVEL_PROCESSES,
	LEVEL_THREADS,
	LEVEL_FUNCTIONS,
	LEVEL_CALLERS, /* read from the same report as the functions */
};

/* Plain data: its strings are interned. */
struct top_question {
	enum top_level level;
	uint32_t pid; /* a file may have no numbers, and then the names choose */
	uint32_t tid;
	const char *comm;
	const char *thread; /* NULL: all threads */
	uint32_t states;
	enum report_sort sort;
	uint64_t last_ns;
	int64_t until_unix_ns; /* 0: now */
};

/* Sets @selection, which the caller clears, to the part of @base that @question is about. */
void top_question_select(const struct top_question *question, const struct selection *base,
			 struct selection *selection);

struct report_options top_question_options(const struct top_question *question);
