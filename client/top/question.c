#include "client/top/question.h"

/* A build can start more processes in a few seconds than anyone will scroll through. */
#define MAX_PROCESSES 1000

void top_question_select(const struct top_question *question, const struct selection *base,
			 struct selection *selection)
{
	selection_copy(selection, base);
	selection->states = question->states;
	selection->last_ns = question->last_ns;
	selection->since_unix_ns = 0;
	selection->until_unix_ns = question->until_unix_ns;
	if (question->tid)
		selection->tid = question->tid;
	if (question->pid) {
		selection->pid = question->pid;
		selection->children = false;
	} else if (question->comm && *question->comm) {
		g_free(selection->comm);
		selection->comm = g_strdelimit(g_strdup(question->comm), "*[\\", '?');
	}
}

struct report_options top_question_options(const struct top_question *question)
{
	bool lists_functions = question->level >= LEVEL_FUNCTIONS;
	struct report_options options;

	report_options_init(&options, !lists_functions);
	options.sections = 1U << SECTION_FINDINGS | 1U << SECTION_THREADS;
	options.thread_limit = REPORT_ALL_THREADS;
	if (lists_functions) {
		options.sections |= 1U << SECTION_FUNCTIONS | 1U << SECTION_GRAPH;
		options.group_by =
			question->thread && !question->tid ? GROUP_BY_THREAD_NAME : GROUP_BY_ALL;
	} else if (question->level == LEVEL_PROCESSES) {
		options.group_by = GROUP_BY_PROCESS;
		options.thread_limit = MAX_PROCESSES;
		options.sort = question->sort;
	}
	return options;
}
