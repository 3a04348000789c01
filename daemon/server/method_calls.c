/* StartTrace, CheckTrace, GetCalls and StopTrace. */
#include "daemon/server/methods.h"

#define MAX_GLOB_BYTES 1024

static GStrv read_globs(const json_t *array)
{
	g_autoptr(GStrvBuilder) globs = g_strv_builder_new();
	size_t count = json_array_size(array);

	if (count < 1 || count > TRACES_MAX_GLOBS)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		const char *glob = json_string_value(json_array_get(array, i));

		if (!glob || !*glob || strlen(glob) > MAX_GLOB_BYTES)
			return NULL;
		g_strv_builder_add(globs, glob);
	}
	return g_strv_builder_end(globs);
}

static bool read_request(struct call *call, struct trace_request *request, GError **error)
{
	json_int_t pid = json_integer_value(call_get_parameter(call, "pid"));

	if (pid < 1 || pid > INT32_MAX) {
		call_reject_parameter(call, "pid", "it must be the number of a process", error);
		return false;
	}
	if (!call_get_flag(call, "per_thread", &request->per_thread, error))
		return false;
	request->pid = pid;
	request->client_pid = call->peer->pid;
	request->globs = read_globs(call_get_parameter(call, "functions"));
	if (!request->globs)
		call_reject_parameter(call, "functions",
				      "it must be an array of 1 to " G_STRINGIFY(
					      TRACES_MAX_GLOBS) " globs, none empty or over 1 KiB",
				      error);
	return request->globs != NULL;
}

/* @error may be NULL. */
static struct trace *call_get_trace(const struct call *call, GError **error)
{
	const struct session *session = *call->session;

	if (session && session->trace)
		return session->trace;
	g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_FAILED,
		    "this connection has no trace; call StartTrace first");
	return NULL;
}

json_t *method_start_trace(struct call *call, GError **error)
{
	const struct methods_context *context = call->service->context;
	g_autoptr(GError) cause = NULL;
	struct trace_request request;

	if (call_get_trace(call, NULL)) {
		g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_LIMIT,
			    "this connection already has a trace; call StopTrace, or open another");
		return NULL;
	}
	if (!call_require_privilege(call, "tracing changes a process's code, so it is", error) ||
	    !read_request(call, &request, error))
		return NULL;

	struct trace *trace = trace_start(context->traces, &request, &cause);

	g_strfreev(request.globs);
	if (!trace) {
		methods_translate_error(cause, error);
		return NULL;
	}
	g_message("UID %u traces calls in process %u", call->peer->uid, request.pid);
	call_open_session(call)->trace = trace;
	return json_pack("{s:i,s:b}", "functions", trace_count_functions(trace), "python",
			 trace_covers_python(trace));
}

json_t *method_check_trace(struct call *call, GError **error)
{
	struct trace *trace = call_get_trace(call, error);

	return trace ? json_pack("{s:b}", "running", trace_is_running(trace)) : NULL;
}

json_t *method_get_calls(struct call *call, GError **error)
{
	struct trace *trace = call_get_trace(call, error);

	return trace ? json_pack("{s:o}", "calls", trace_read_table(trace)) : NULL;
}

json_t *method_stop_trace(struct call *call, GError **error)
{
	struct trace *trace = call_get_trace(call, error);

	if (!trace)
		return NULL;
	trace_stop(trace);

	json_t *reply = method_get_calls(call, error);
	struct session *session = *call->session;

	g_clear_pointer(&session->trace, trace_release);
	if (!session->lease)
		g_clear_pointer(call->session, g_free);
	return reply;
}
