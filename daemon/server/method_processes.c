/* ListProcesses. */
#include "daemon/server/methods.h"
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
	g_autoptr(GError) cause = NULL;
	struct selection selection = {0};
	struct report_options options;
	struct viewer viewer;

	if (!report_options_from_json(call_get_parameter(call, "options"), &options, &cause)) {
		call_reject_parameter(call, "options", cause->message, error);
		return NULL;
	}
	if (!call_get_viewer(call, &viewer, error) || !call_get_selection(call, &selection, error))
		return NULL;
	options.origin.selection = &selection;

	g_autoptr(profile_t) profile = history_query(call_get_history(call), &selection, &viewer,
						     call_get_lease(call), &cause);
	g_autoptr(profile_t) whole = NULL;
	json_t *reply = NULL;

	if (!profile) {
		methods_translate_error(cause, error);
	} else if (methods_prune(&profile, &selection, &whole, error)) {
		options.origin.whole = whole;

		json_t *list = mark_the_gone(processes_build(profile, &options));

		settings_put_exclusions(list, history_get_capture(call_get_history(call)),
					&selection, &viewer);
		reply = json_pack("{s:o}", "list", list);
	}
	selection_clear(&selection);
	return reply;
}
