/*
 * Varlink messages (https://varlink.org): a request's bytes in, a reply's bytes out. No I/O.
 *
 * A service is a table of methods. This module checks a request against that table, and adds
 * org.varlink.service, by which a client asks what the table holds.
 */
#pragma once

#include "daemon/server/peer.h"

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

#define VARLINK_ERROR (varlink_error_quark())
GQuark varlink_error_quark(void);

/* Each has a name on the wire. An error of any other domain is sent as Failed. */
enum varlink_error {
	VARLINK_ERROR_FAILED,
	VARLINK_ERROR_NO_MATCH,
	VARLINK_ERROR_DENIED,
	VARLINK_ERROR_MALFORMED,
	VARLINK_ERROR_LIMIT,
	VARLINK_ERROR_INTERFACE_NOT_FOUND,
	VARLINK_ERROR_METHOD_NOT_FOUND,
	VARLINK_ERROR_INVALID_PARAMETER,
};

struct call;

struct method {
	const char *name;
	const char *parameters[4]; /* the names that it accepts, then NULL */
	bool blocks;		   /* so it runs off the main loop */
	/* Returns the reply's parameters, or NULL with @error set. */
	json_t *(*run)(struct call *call, GError **error);
};

struct service {
	const char *interface;
	const char *description; /* the text of the interface file */
	const struct method *methods;
	size_t n_methods;
	void *context;
	GDestroyNotify session_free;
};

struct call {
	const struct service *service;
	const struct peer *peer;
	/*
	 * What the methods keep for this connection, which has one call at a time. While it is set
	 * the connection may stay idle.
	 */
	void **session;

	const struct method *method; /* NULL if the request was refused */
	bool oneway;
	json_t *request;
	char *culprit; /* the interface, method or parameter that an error is about */
};

/* Fills in the rest of @call from a request without its NUL. Clear the call even on failure. */
bool call_parse(struct call *call, const char *request, size_t size, GError **error);
void call_clear(struct call *call);

/* NULL if it is absent or null. */
const json_t *call_get_parameter(const struct call *call, const char *name);

/* One that is absent or null gives a false @flag. Fails for anything else but a boolean. */
bool call_get_flag(struct call *call, const char *name, bool *flag, GError **error);

/* Sets @error to say that the parameter @name is wrong, for @reason. */
void call_reject_parameter(struct call *call, const char *name, const char *reason, GError **error);

/*
 * Runs the method. Its reply, or its error, comes back ready to send; NULL for a oneway call.
 * @answer is what the method returned, for the caller to release.
 */
GBytes *call_run(struct call *call, size_t max_reply_bytes, json_t **answer);

/* @culprit may be NULL. */
GBytes *varlink_encode_error(const struct service *service, const GError *error,
			     const char *culprit);
