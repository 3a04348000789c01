#include "daemon/server/question.h"

#include "daemon/profile/prune.h"
#include "daemon/summary/put.h"

void question_clear(struct question *question)
{
	selection_clear(&question->selection);
}

bool question_read(struct question *question, struct call *call, GError **error)
{
	question->call = call;
	return call_get_viewer(call, &question->viewer, error) &&
	       call_get_selection(call, &question->selection, error);
}

bool question_read_with_options(struct question *question, struct call *call,
				struct report_options *options, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (!report_options_from_json(call_get_parameter(call, "options"), options, &cause)) {
		call_reject_parameter(call, "options", cause->message, error);
		return false;
	}
	options->origin.selection = &question->selection;
	return question_read(question, call, error);
}

struct profile *question_ask(const struct question *question, GError **error)
{
	g_autoptr(GError) cause = NULL;
	struct profile *profile =
		history_query(call_get_history(question->call), &question->selection,
			      &question->viewer, call_get_lease(question->call), &cause);

	if (!profile) {
		methods_translate_error(cause, error);
		return NULL;
	}
	methods_note_cpus(profile);
	return profile;
}

bool question_prune(const struct question *question, struct profile **profile,
		    struct profile **whole, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (profile_apply_pruning(profile, &question->selection, whole, &cause))
		return true;
	methods_translate_error(cause, error);
	return false;
}

json_t *question_put_exclusions(const struct question *question, json_t *document)
{
	const struct selection *selection = &question->selection;
	struct capture_exclusions exclusions;

	if (selection->tid || (selection->pid && !selection->children))
		return document;
	capture_get_exclusions(call_get_capture(question->call), &question->viewer, &exclusions);

	g_autoptr(filter_rules_t) rules = exclusions.rules;

	if (!rules)
		return document;

	json_t *json = json_object();

	put_integer(json, "n_rules", filter_rules_count(rules));
	if (exclusions.is_counted) {
		put_integer(json, "n_processes", exclusions.processes);
		put_integer(json, "n_threads", exclusions.threads);
	}
	json_object_set_new(document, "exclusions", json);
	return document;
}
