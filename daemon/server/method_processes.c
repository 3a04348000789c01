/* ListProcesses. */
#include "daemon/server/methods.h"
#include "daemon/summary/processes.h"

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

	g_autoptr(profile_t) profile =
		history_query(call->service->context, &selection, &viewer, *call->session, &cause);
	json_t *reply =
		profile ? json_pack("{s:o}", "list", processes_build(profile, &options)) : NULL;

	if (!profile)
		methods_translate_error(cause, error);
	selection_clear(&selection);
	return reply;
}
