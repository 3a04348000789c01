#include "daemon/profile/encoding.h"
#include "daemon/profile/fields.h"
#include "daemon/profile/prune.h"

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

static void put_globs(json_t *json, const char *key, char *const *globs)
{
	if (!globs)
		return;

	json_t *list = json_array();

	for (; *globs; globs++)
		json_array_append_new(list, json_string(*globs));
	json_object_set_new(json, key, list);
}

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
	put_globs(json, "focus", selection->focus);
	put_globs(json, "skip", selection->skip);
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

/* Moves @key out of @json. */
static bool take_globs(json_t *json, const char *key, GStrv *globs, GError **error)
{
	const json_t *list = json_object_get(json, key);
	g_autofree char *name = g_strconcat("selection.", key, NULL);
	size_t count = json_array_size(list);
	bool well_typed = !list || json_is_null(list) || json_is_array(list);

	*globs = count ? g_new0(char *, count + 1) : NULL;
	for (size_t i = 0; well_typed && i < count; i++) {
		(*globs)[i] = g_strdup(json_string_value(json_array_get(list, i)));
		well_typed = (*globs)[i] != NULL;
	}
	json_object_del(json, key);
	if (!well_typed)
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "%s must be an array of globs", name);
	return well_typed && pruning_check_globs(*globs, name, error);
}

bool selection_from_json(const json_t *json, struct selection *selection, GError **error)
{
	struct selection borrowed = {0};
	json_auto_t *rest = json_copy((json_t *)json);
	g_auto(GStrv) focus = NULL;
	g_auto(GStrv) skip = NULL;

	if (json && !json_is_null(json) &&
	    (!take_globs(rest, "focus", &focus, error) || !take_globs(rest, "skip", &skip, error) ||
	     !fields_from_json(selection_fields, rest, "states", &borrowed, "selection", error) ||
	     !states_from_json(json_object_get(json, "states"), &borrowed.states, error)))
		return false;
	borrowed.focus = focus;
	borrowed.skip = skip;
	borrowed.totals_only &= !focus;
	selection_copy(selection, &borrowed);
	return true;
}
