/* Attach and CheckLease. */
#include "daemon/server/methods.h"
#include "daemon/server/protocol.h"

_Static_assert(PROTOCOL_MAX_HZ <= CAPTURE_MAX_HZ, "capture must have each rate that is granted");

/* Sets @frequency_hz to what the viewer gets for what was asked; 0 is the base rate. */
static bool grant_frequency(struct call *call, const struct viewer *viewer,
			    unsigned int *frequency_hz, GError **error)
{
	const json_t *parameter = call_get_parameter(call, "frequency_hz");
	json_int_t asked_hz = json_integer_value(parameter);

	if (parameter && (asked_hz < 1 || asked_hz > PROTOCOL_MAX_HZ)) {
		call_reject_parameter(call, "frequency_hz",
				      "it must be from 1 to " G_STRINGIFY(PROTOCOL_MAX_HZ), error);
		return false;
	}
	*frequency_hz = viewer->privileged ? asked_hz : MIN(asked_hz, METHODS_ORDINARY_MAX_HZ);
	return true;
}

json_t *method_attach(struct call *call, GError **error)
{
	g_autoptr(GError) cause = NULL;
	struct selection selection = {0};
	unsigned int frequency_hz;
	struct viewer viewer;

	if (call_get_lease(call)) {
		g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_LIMIT,
			    "this connection already has a lease; open another for a second one");
		return NULL;
	}
	if (!call_get_viewer(call, &viewer, error) ||
	    !grant_frequency(call, &viewer, &frequency_hz, error) ||
	    !call_get_selection(call, &selection, error))
		return NULL;

	struct capture_lease *lease =
		capture_attach(call_get_capture(call), &selection, &viewer, frequency_hz, &cause);

	selection_clear(&selection);
	if (!lease) {
		methods_translate_error(cause, error);
		return NULL;
	}
	call_open_session(call)->lease = lease;
	return frequency_hz ? json_pack("{s:i}", "frequency_hz", frequency_hz) : json_object();
}

json_t *method_check_lease(struct call *call, GError **error)
{
	if (!call_get_lease(call)) {
		g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_FAILED,
			    "this connection has no lease; call Attach first");
		return NULL;
	}
	return json_pack("{s:b}", "alive", capture_lease_is_alive(call_get_lease(call)));
}
