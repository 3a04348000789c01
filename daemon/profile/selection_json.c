#include "daemon/profile/encoding.h"
#include "daemon/profile/fields.h"
#include "daemon/profile/filter.h"

static const struct field selection_fields[] = {
	FIELD(struct selection, pid, FIELD_U32),
	FIELD(struct selection, children, FIELD_BOOL),
	FIELD(struct selection, after_exec, FIELD_BOOL),
	FIELD(struct selection, tid, FIELD_U32),
	FIELD(struct selection, comm, FIELD_STRING),
	FIELD(struct selection, cmdline, FIELD_STRING),
	FIELD(struct selection, thread, FIELD_STRING),
	FIELD(struct selection, unit, FIELD_STRING),
	FIELD(struct selection, cgroup, FIELD_STRING),
	FIELD(struct selection, container, FIELD_STRING),
	FIELD(struct selection, last_ns, FIELD_U64),
	FIELD(struct selection, since_unix_ns, FIELD_I64),
	FIELD(struct selection, until_unix_ns, FIELD_I64),
	FIELD(struct selection, totals_only, FIELD_BOOL),
	FIELD(struct selection, period_buckets, FIELD_U32),
	FIELD(struct selection, recent_buckets, FIELD_U32),
	{0},
};

json_t *selection_to_json(const struct selection *selection)
{
	json_t *json = fields_to_json(selection_fields, selection);
	json_auto_t *states = json_array();

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
		if (selection->states & (1U << state))
			json_array_append_new(states, json_string(thread_state_name(state)));
	}
	if (selection->states)
		json_object_set(json, "states", states);
	return json;
}

static bool states_from_json(const json_t *json, uint32_t *states, GError **error)
{
	bool well_typed = !json || json_is_null(json) || json_is_array(json);

	for (size_t i = 0; well_typed && i < json_array_size(json); i++) {
		const char *name = json_string_value(json_array_get(json, i));
		uint32_t state = 0;

		well_typed = name != NULL;
		if (name && !selection_parse_states(name, &state, error)) {
			g_prefix_error(error, "selection.states: ");
			return false;
		}
		*states |= state;
	}
	if (!well_typed)
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "selection.states must be an array of names");
	return well_typed;
}

bool selection_from_json(const json_t *json, struct selection *selection, GError **error)
{
	struct selection borrowed = {0};

	if (json && !json_is_null(json) &&
	    (!fields_from_json(selection_fields, json, "states", &borrowed, "selection", error) ||
	     !states_from_json(json_object_get(json, "states"), &borrowed.states, error)))
		return false;
	selection_copy(selection, &borrowed);
	return true;
}
