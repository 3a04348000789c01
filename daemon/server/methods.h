/* The methods of io.profd.varlink: a service whose context is the history. */
#pragma once

#include "daemon/server/varlink.h"
#include "daemon/store/history/history.h"

/* The highest rate that a lease gives to a user without privileges. */
#define METHODS_ORDINARY_MAX_HZ 999

struct service methods_service(struct history *history);

/* The rest is for the methods themselves. A call's session is its connection's lease. */
json_t *method_report(struct call *call, GError **error);
json_t *method_stacks(struct call *call, GError **error);
json_t *method_list_processes(struct call *call, GError **error);
json_t *method_get_profile(struct call *call, GError **error);
json_t *method_attach(struct call *call, GError **error);
json_t *method_check_lease(struct call *call, GError **error);
json_t *method_status(struct call *call, GError **error);

/* Who asks. Fails for a peer that may ask nothing. */
bool call_get_viewer(const struct call *call, struct viewer *viewer, GError **error);

/* The parameter "selection". Clear it after use. */
bool call_get_selection(struct call *call, struct selection *selection, GError **error);

/* Sets @error to the protocol's form of an error from capture. */
void methods_translate_error(const GError *cause, GError **error);

/* profile_apply_pruning(), with an error fit for a reply. */
bool methods_prune(struct profile **profile, const struct selection *selection,
		   struct profile **whole, GError **error);
