/* The methods of io.profd.varlink: a service on the history and the traces of calls. */
#pragma once

#include "daemon/capture/calls/traces.h"
#include "daemon/server/varlink.h"
#include "daemon/store/history/history.h"

/* The highest rate that a lease gives to a user without privileges. */
#define METHODS_ORDINARY_MAX_HZ 999

/* It belongs to the main loop. */
struct reload_status {
	unsigned int count;  /* of good ones */
	char *error;	     /* why the last was refused; NULL after a good one */
	GStrv needs_restart; /* the keys whose new values are not in use; may be NULL */
};

struct methods_context {
	struct history *history;
	struct traces *traces;
	struct reload_status reloads;
};

struct service methods_service(struct methods_context *context);

/* The rest is for the methods themselves. */
json_t *method_report(struct call *call, GError **error);
json_t *method_stacks(struct call *call, GError **error);
json_t *method_list_processes(struct call *call, GError **error);
json_t *method_get_profile(struct call *call, GError **error);
json_t *method_get_windows(struct call *call, GError **error);
json_t *method_attach(struct call *call, GError **error);
json_t *method_check_lease(struct call *call, GError **error);
json_t *method_find_stall(struct call *call, GError **error);
json_t *method_status(struct call *call, GError **error);
json_t *method_start_trace(struct call *call, GError **error);
json_t *method_check_trace(struct call *call, GError **error);
json_t *method_get_calls(struct call *call, GError **error);
json_t *method_stop_trace(struct call *call, GError **error);

/* What a connection holds until it ends. Either may be NULL. */
struct session {
	struct capture_lease *lease;
	struct trace *trace;
};

/* The connection's session, which begins now if it had none. */
struct session *call_open_session(struct call *call);

struct history *call_get_history(const struct call *call);
struct capture *call_get_capture(const struct call *call);

/* NULL if the connection has none. */
struct capture_lease *call_get_lease(const struct call *call);

/* Who asks. Fails for a peer that may ask nothing. */
bool call_get_viewer(const struct call *call, struct viewer *viewer, GError **error);

/* Fails unless the peer may see everything, with @reason and "for root and the group profd". */
bool call_require_privilege(const struct call *call, const char *reason, GError **error);

/* The parameter "selection". Clear it after use. */
bool call_get_selection(struct call *call, struct selection *selection, GError **error);

/* Sets @error to the protocol's form of an error from capture. */
void methods_translate_error(const GError *cause, GError **error);

/* Sets its number of CPUs to this host's. */
void methods_note_cpus(struct profile *profile);
