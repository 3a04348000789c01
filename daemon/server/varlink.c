#include "daemon/server/varlink.h"

#include "daemon/server/interfaces.h"
#include "daemon/server/json_text.h"

#include <string.h>

#define SERVICE_INTERFACE "org.varlink.service"

G_DEFINE_QUARK(profd_varlink_error, varlink_error)

static const struct {
	const char *name;
	const char *culprit_key; /* set for the errors that SERVICE_INTERFACE defines */
} error_names[] = {
	[VARLINK_ERROR_FAILED] = {"Failed"},
	[VARLINK_ERROR_NO_MATCH] = {"NoMatch"},
	[VARLINK_ERROR_DENIED] = {"PermissionDenied"},
	[VARLINK_ERROR_MALFORMED] = {"MalformedRequest"},
	[VARLINK_ERROR_LIMIT] = {"LimitExceeded"},
	[VARLINK_ERROR_INTERFACE_NOT_FOUND] = {"InterfaceNotFound", "interface"},
	[VARLINK_ERROR_METHOD_NOT_FOUND] = {"MethodNotFound", "method"},
	[VARLINK_ERROR_INVALID_PARAMETER] = {"InvalidParameter", "parameter"},
};

/* Takes @message. Returns NULL if it needs more than @limit bytes. */
static GBytes *encode(json_t *message, size_t limit)
{
	g_autoptr(GString) text = g_string_new(NULL);
	bool fits = json_text_write(text, message, limit);

	json_decref(message);
	if (!fits)
		return NULL;
	g_string_append_c(text, '\0');
	return g_string_free_to_bytes(g_steal_pointer(&text));
}

GBytes *varlink_encode_error(const struct service *service, const GError *error,
			     const char *culprit)
{
	int code = error->domain == VARLINK_ERROR ? error->code : VARLINK_ERROR_FAILED;
	const char *key = error_names[code].culprit_key;
	g_autofree char *name = g_strconcat(key ? SERVICE_INTERFACE : service->interface, ".",
					    error_names[code].name, NULL);
	g_autofree char *message = g_utf8_make_valid(error->message, -1);
	json_t *parameters = json_pack("{s:s}", "message", message);

	if (key)
		json_object_set_new(parameters, key, json_string(culprit ? culprit : ""));
	return encode(json_pack("{s:s, s:o}", "error", name, "parameters", parameters), SIZE_MAX);
}

const json_t *call_get_parameter(const struct call *call, const char *name)
{
	const json_t *value = json_object_get(json_object_get(call->request, "parameters"), name);

	return json_is_null(value) ? NULL : value;
}

static void call_blame(struct call *call, const char *culprit)
{
	g_free(call->culprit);
	call->culprit = g_strdup(culprit);
}

void call_reject_parameter(struct call *call, const char *name, const char *reason, GError **error)
{
	call_blame(call, name);
	g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_INVALID_PARAMETER,
		    "parameter \"%s\": %s; " SERVICE_INTERFACE
		    ".GetInterfaceDescription lists what each method takes",
		    name, reason);
}

bool call_get_flag(struct call *call, const char *name, bool *flag, GError **error)
{
	const json_t *value = call_get_parameter(call, name);

	if (value && !json_is_boolean(value)) {
		call_reject_parameter(call, name, "it must be true or false", error);
		return false;
	}
	*flag = json_is_true(value);
	return true;
}

static void call_reject_interface(struct call *call, const char *name, GError **error)
{
	call_blame(call, name);
	g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_INTERFACE_NOT_FOUND,
		    "there is no interface \"%s\" here; use %s", name, call->service->interface);
}

static json_t *run_get_info(struct call *call, G_GNUC_UNUSED GError **error)
{
	return json_pack("{s:s, s:s, s:s, s:s, s:[s, s]}", "vendor", "profd", "product", "profd",
			 "version", PROFD_VERSION, "url", "", "interfaces", SERVICE_INTERFACE,
			 call->service->interface);
}

static json_t *run_get_interface_description(struct call *call, GError **error)
{
	const char *name = json_string_value(call_get_parameter(call, "interface"));

	if (!name) {
		call_reject_parameter(call, "interface", "a string is needed", error);
		return NULL;
	}
	if (g_str_equal(name, SERVICE_INTERFACE))
		return json_pack("{s:s}", "description", INTERFACE_ORG_VARLINK_SERVICE);
	if (g_str_equal(name, call->service->interface))
		return json_pack("{s:s}", "description", call->service->description);
	call_reject_interface(call, name, error);
	return NULL;
}

static const struct method service_methods[] = {
	{"GetInfo", {NULL}, false, run_get_info},
	{"GetInterfaceDescription", {"interface"}, false, run_get_interface_description},
};

static const struct method *find_method(struct call *call, const char *name, GError **error)
{
	const char *dot = strrchr(name, '.');
	g_autofree char *interface = g_strndup(name, dot ? (size_t)(dot - name) : 0);
	bool standard = g_str_equal(interface, SERVICE_INTERFACE);
	const struct method *methods = standard ? service_methods : call->service->methods;
	size_t n_methods = standard ? G_N_ELEMENTS(service_methods) : call->service->n_methods;

	if (dot && !standard && !g_str_equal(interface, call->service->interface)) {
		call_reject_interface(call, interface, error);
		return NULL;
	}
	for (size_t i = 0; dot && i < n_methods; i++)
		if (g_str_equal(dot + 1, methods[i].name))
			return &methods[i];
	call_blame(call, name);
	g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_METHOD_NOT_FOUND,
		    "there is no method \"%s\"; " SERVICE_INTERFACE
		    ".GetInterfaceDescription lists the methods of %s",
		    name, call->service->interface);
	return NULL;
}

static bool check_parameters(struct call *call, const struct method *method, GError **error)
{
	json_t *parameters = json_object_get(call->request, "parameters");
	const char *name;
	json_t *value;

	json_object_foreach(parameters, name, value) {
		if (!g_strv_contains(method->parameters, name)) {
			call_reject_parameter(call, name, "the method does not take it", error);
			return false;
		}
	}
	return true;
}

static bool is_unset(const json_t *value)
{
	return !value || json_is_null(value);
}

/* What is wrong with the shape of @request, or NULL. */
static const char *find_flaw(const json_t *request)
{
	const json_t *parameters = json_object_get(request, "parameters");
	const json_t *oneway = json_object_get(request, "oneway");

	if (!json_is_string(json_object_get(request, "method")))
		return "no \"method\" string";
	if (!is_unset(parameters) && !json_is_object(parameters))
		return "\"parameters\" is not an object";
	if (!is_unset(oneway) && !json_is_boolean(oneway))
		return "\"oneway\" is not a boolean";
	if (json_is_true(json_object_get(request, "upgrade")))
		return "no method here can \"upgrade\"";
	return NULL;
}

bool call_parse(struct call *call, const char *request, size_t size, GError **error)
{
	json_error_t syntax;

	call->request = json_loadb(request, size, JSON_REJECT_DUPLICATES, &syntax);

	const char *flaw = call->request ? find_flaw(call->request) : syntax.text;

	if (flaw) {
		/* The parser quotes the client's bytes, and this line goes to the log. */
		g_autofree char *printable = g_strescape(flaw, "\"");

		g_set_error(
			error, VARLINK_ERROR, VARLINK_ERROR_MALFORMED,
			"malformed request (%s); send {\"method\": NAME, \"parameters\": {...}} "
			"and a NUL byte",
			printable);
		return false;
	}
	call->oneway = json_is_true(json_object_get(call->request, "oneway"));

	const char *name = json_string_value(json_object_get(call->request, "method"));
	const struct method *method = find_method(call, name, error);

	if (!method || !check_parameters(call, method, error))
		return false;
	call->method = method;
	return true;
}

void call_clear(struct call *call)
{
	json_decref(g_steal_pointer(&call->request));
	g_clear_pointer(&call->culprit, g_free);
	call->method = NULL;
	call->oneway = false;
}

GBytes *call_run(struct call *call, size_t max_reply_bytes, json_t **answer)
{
	g_autoptr(GError) error = NULL;
	json_t *parameters = call->method->run(call, &error);

	*answer = parameters;
	if (call->oneway)
		return NULL;
	if (parameters) {
		GBytes *reply =
			encode(json_pack("{s:O}", "parameters", parameters), max_reply_bytes);

		if (reply)
			return reply;

		g_autofree char *limit =
			g_format_size_full(max_reply_bytes, G_FORMAT_SIZE_IEC_UNITS);

		g_set_error(&error, VARLINK_ERROR, VARLINK_ERROR_LIMIT,
			    "the reply is larger than the limit of %s; ask for fewer processes, "
			    "fewer sections or a shorter period",
			    limit);
	}
	return varlink_encode_error(call->service, error, call->culprit);
}
