/* GetWindows. */
#include "daemon/profile/encoding.h"
#include "daemon/server/methods.h"

static bool read_time(struct call *call, const char *name, int64_t *time_ns, GError **error)
{
	const json_t *value = call_get_parameter(call, name);

	*time_ns = json_integer_value(value);
	if (!value || (json_is_integer(value) && *time_ns >= 0))
		return true;
	call_reject_parameter(call, name, "it must be a time from an earlier reply, or 0", error);
	return false;
}

static bool read_request(struct call *call, struct store_run_request *request, GError **error)
{
	return call_require_privilege(call, "windows hold every process, so they are", error) &&
	       call_get_flag(call, "partial", &request->partial, error) &&
	       read_time(call, "last_begin_ns", &request->after.begin_ns, error) &&
	       read_time(call, "last_end_ns", &request->after.end_ns, error);
}

static json_t *run_to_json(const struct store_run *run)
{
	if (run->profile)
		methods_note_cpus(run->profile);
	return json_pack("{s:I, s:I, s:o*}", "begin_ns", (json_int_t)run->place.begin_ns, "end_ns",
			 (json_int_t)run->place.end_ns, "profile",
			 run->profile ? profile_to_json(run->profile) : NULL);
}

json_t *method_get_windows(struct call *call, GError **error)
{
	struct store_run_request request = {0};
	g_auto(store_run_t) run = {0};
	g_autoptr(GError) cause = NULL;

	if (!read_request(call, &request, error))
		return NULL;
	if (!history_read_run(call_get_history(call), request.after, request.partial, &run,
			      &cause)) {
		methods_translate_error(cause, error);
		return NULL;
	}

	json_t *sources = json_array();

	for (uint32_t i = 0; i < run.sources->len; i++) {
		struct store_source source = g_array_index(run.sources, struct store_source, i);

		json_array_append_new(sources, json_pack("{s:I, s:I}", "id", (json_int_t)source.id,
							 "begin_ns", (json_int_t)source.begin_ns));
	}
	return json_pack("{s:o, s:I, s:I, s:o*}", "sources", sources, "oldest_ns",
			 (json_int_t)run.oldest_ns, "latest_ns", (json_int_t)run.latest_ns, "run",
			 run.place.end_ns ? run_to_json(&run) : NULL);
}
