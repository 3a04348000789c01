/* Report and GetProfile. */
#include "daemon/profile/encoding.h"
#include "daemon/server/methods.h"
#include "daemon/summary/report.h"

static struct profile *query(struct call *call, GError **error)
{
	g_autoptr(GError) cause = NULL;
	struct selection selection = {0};
	struct viewer viewer;

	if (!call_get_viewer(call, &viewer, error) || !call_get_selection(call, &selection, error))
		return NULL;

	struct profile *profile =
		capture_query(call->service->context, &selection, &viewer, *call->session, &cause);

	selection_clear(&selection);
	if (!profile)
		methods_translate_error(cause, error);
	return profile;
}

json_t *method_report(struct call *call, GError **error)
{
	g_autoptr(GError) cause = NULL;
	struct report_options options;

	if (!report_options_from_json(call_get_parameter(call, "options"), &options, &cause)) {
		call_reject_parameter(call, "options", cause->message, error);
		return NULL;
	}

	g_autoptr(profile_t) profile = query(call, error);

	return profile ? json_pack("{s:o}", "report", report_build(profile, &options)) : NULL;
}

json_t *method_get_profile(struct call *call, GError **error)
{
	g_autoptr(profile_t) profile = query(call, error);

	return profile ? json_pack("{s:o}", "profile", profile_to_json(profile)) : NULL;
}
