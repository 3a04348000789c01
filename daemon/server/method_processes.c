/* ListProcesses. */
#include "daemon/server/question.h"
#include "daemon/summary/processes.h"

#include <errno.h>
#include <signal.h>

/* A stored window knows nothing of what came after it, nor of exits while the daemon was down. */
static json_t *mark_the_gone(json_t *list)
{
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(list, "processes"), i, row) {
		pid_t pid = (pid_t)json_integer_value(json_object_get(row, "pid"));

		if (pid > 0 && !json_is_true(json_object_get(row, "exited")) && kill(pid, 0) != 0 &&
		    errno == ESRCH)
			json_object_set_new(row, "gone", json_true());
	}
	return list;
}

json_t *method_list_processes(struct call *call, GError **error)
{
	g_auto(question_t) question = {0};
	struct report_options options;

	if (!question_read_with_options(&question, call, &options, error))
		return NULL;

	g_autoptr(profile_t) profile = question_ask(&question, error);
	g_autoptr(profile_t) whole = NULL;

	if (!profile || !question_prune(&question, &profile, &whole, error))
		return NULL;
	options.origin.whole = whole;

	json_t *list = mark_the_gone(processes_build(profile, &options));

	return json_pack("{s:o}", "list", question_put_exclusions(&question, list));
}
