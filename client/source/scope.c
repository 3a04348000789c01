#include "client/source/scope.h"

#include "client/cli/errors.h"
#include "daemon/profile/spelling.h"

/* A bit for each state that both masks pick, where 0 picks all. So 0 here is none. */
static uint32_t states_intersect(uint32_t one, uint32_t other)
{
	uint32_t both = 0;

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++)
		if (selection_matches_state(&(struct selection){.states = one}, state) &&
		    selection_matches_state(&(struct selection){.states = other}, state))
			both |= 1U << state;
	return both;
}

static void append_states(GString *words, uint32_t states)
{
	const char *separator = " --state ";

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
		if (!(states & 1U << state))
			continue;
		g_string_append_printf(words, "%s%s", separator, thread_state_name(state));
		separator = ",";
	}
}

void scope_record(struct profile *profile, const struct source *source)
{
	const struct selection *selection = &source->selection;
	struct profile_info info = *profile_get_info(profile);
	g_autofree char *who = spell_selection(selection);
	g_autofree char *pruning = spell_pruning(selection);
	g_autoptr(GString) words = g_string_new(info.exported_with);

	fleet_source_spell(&source->fleet, false, words);
	g_string_append(words, who);
	append_states(words, selection->states);
	g_string_append(words, pruning);
	if (words->len)
		info.exported_with = words->str + (*words->str == ' ');
	if (selection->states)
		info.exported_states = states_intersect(info.exported_states, selection->states);
	profile_set_info(profile, &info);
}

bool scope_share_states(const struct profile *base, const struct profile *current, uint32_t *states,
			GError **error)
{
	const struct profile_info *sides[] = {profile_get_info(base), profile_get_info(current)};

	for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
		if (!sides[i]->exported_states)
			continue;
		*states = states_intersect(*states, sides[i]->exported_states);
		if (!*states)
			return fail(error,
				    "no state is left to compare, as %s was exported with %s; "
				    "export it without --state",
				    i ? "--input" : "--base-input",
				    sides[i]->exported_with ?: "--state");
	}
	return true;
}

void scope_explain_no_match(const struct profile *profile, const char *name, GError **error)
{
	const char *options = profile_get_info(profile)->exported_with;

	if (!options || !error || !g_error_matches(*error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH))
		return;
	g_clear_error(error);
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH,
		    "nothing in %s matches the selection, as it was exported with %s; report on it "
		    "without one to see what it holds",
		    name, options);
}
