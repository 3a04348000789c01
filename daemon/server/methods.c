#include "daemon/server/methods.h"

#include "daemon/profile/encoding.h"
#include "daemon/server/interfaces.h"
#include "daemon/server/protocol.h"

#include <unistd.h>

static const struct method methods[] = {
	{"Report", {"selection", "options"}, .blocks = true, method_report},
	{"Stacks", {"selection", "abridged", "at_unix_ns"}, .blocks = true, method_stacks},
	{"ListProcesses", {"selection", "options"}, .blocks = true, method_list_processes},
	{"GetProfile", {"selection"}, .blocks = true, method_get_profile},
	{"GetWindows",
	 {"last_begin_ns", "last_end_ns", "partial"},
	 .blocks = true,
	 method_get_windows},
	{"Attach", {"selection", "frequency_hz"}, .blocks = true, method_attach},
	{"CheckLease", {NULL}, .blocks = false, method_check_lease},
	{"FindStall", {"selection", "at_least_ns"}, .blocks = true, method_find_stall},
	{"Status", {NULL}, .blocks = false, method_status},
	{"StartTrace", {"pid", "functions", "per_thread"}, .blocks = true, method_start_trace},
	{"CheckTrace", {NULL}, .blocks = false, method_check_trace},
	{"GetCalls", {NULL}, .blocks = true, method_get_calls},
	{"StopTrace", {NULL}, .blocks = true, method_stop_trace},
};

static void session_free(void *data)
{
	struct session *session = data;

	g_clear_pointer(&session->lease, capture_lease_free);
	trace_release(session->trace);
	g_free(session);
}

struct service methods_service(struct methods_context *context)
{
	return (struct service){
		.interface = PROTOCOL_INTERFACE,
		.description = INTERFACE_IO_PROFD,
		.methods = methods,
		.n_methods = G_N_ELEMENTS(methods),
		.context = context,
		.session_free = session_free,
	};
}

struct session *call_open_session(struct call *call)
{
	if (!*call->session)
		*call->session = g_new0(struct session, 1);
	return *call->session;
}

struct history *call_get_history(const struct call *call)
{
	return ((const struct methods_context *)call->service->context)->history;
}

struct capture *call_get_capture(const struct call *call)
{
	return history_get_capture(call_get_history(call));
}

struct capture_lease *call_get_lease(const struct call *call)
{
	const struct session *session = *call->session;

	return session ? session->lease : NULL;
}

bool call_get_viewer(const struct call *call, struct viewer *viewer, GError **error)
{
	const struct peer *peer = call->peer;

	if (peer->other_pid_namespace) {
		g_set_error(
			error, VARLINK_ERROR, VARLINK_ERROR_DENIED,
			"this client is in another PID namespace than the daemon, so their PIDs "
			"differ; run it beside the daemon, outside any container");
		return false;
	}
	*viewer = (struct viewer){peer->privileged, peer->uid, peer->gid};
	return true;
}

bool call_require_privilege(const struct call *call, const char *reason, GError **error)
{
	struct viewer viewer;

	if (!call_get_viewer(call, &viewer, error))
		return false;
	if (!viewer.privileged)
		g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_DENIED,
			    "%s for root and the group profd; use sudo, or join the group", reason);
	return viewer.privileged;
}

bool call_get_selection(struct call *call, struct selection *selection, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (selection_from_json(call_get_parameter(call, "selection"), selection, &cause))
		return true;
	call_reject_parameter(call, "selection", cause->message, error);
	return false;
}

void methods_translate_error(const GError *cause, GError **error)
{
	enum varlink_error code = VARLINK_ERROR_FAILED;

	if (g_error_matches(cause, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH) ||
	    g_error_matches(cause, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH))
		code = VARLINK_ERROR_NO_MATCH;
	else if (g_error_matches(cause, CAPTURE_ERROR, CAPTURE_ERROR_DENIED) ||
		 g_error_matches(cause, CAPTURE_ERROR, CAPTURE_ERROR_EXCLUDED))
		code = VARLINK_ERROR_DENIED;
	else if (g_error_matches(cause, CAPTURE_ERROR, CAPTURE_ERROR_LIMIT))
		code = VARLINK_ERROR_LIMIT;
	g_set_error_literal(error, VARLINK_ERROR, code, cause->message);
}

void methods_note_cpus(struct profile *profile)
{
	struct profile_info info = *profile_get_info(profile);

	info.n_cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 0);
	profile_set_info(profile, &info);
}
