#include "daemon/server/settings.h"

static void put_count(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_integer((json_int_t)value));
}

static json_t *text_to_json(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	return json_string(valid);
}

/* The file may be closed to other users, so they learn nothing of what it says. */
static void put_reloads(json_t *reply, const struct reload_status *reloads, bool privileged)
{
	json_t *keys = json_array();

	put_count(reply, "config_reloads", reloads->count);
	if (reloads->error)
		json_object_set_new(reply, "config_error",
				    text_to_json(privileged
							 ? reloads->error
							 : "run profd --check-config to see why"));
	for (char **key = reloads->needs_restart; key && *key; key++)
		json_array_append_new(keys, json_string(*key));
	json_object_set_new(reply, "config_needs_restart", keys);
}

void settings_put_status(json_t *reply, const struct reload_status *reloads,
			 struct capture *capture, const struct viewer *viewer)
{
	struct capture_exclusions exclusions;

	put_reloads(reply, reloads, viewer->privileged);
	/* Counting visits every thread, which just anyone may not have the main loop do. */
	capture_get_exclusions(capture, viewer->privileged ? viewer : NULL, &exclusions);

	g_autoptr(filter_rules_t) rules = exclusions.rules;
	size_t n_rules = rules ? filter_rules_count(rules) : 0;

	put_count(reply, "filter_rule_count", n_rules);
	if (!viewer->privileged)
		return;

	json_t *list = json_array();

	for (size_t i = 0; i < n_rules; i++)
		json_array_append_new(list, text_to_json(filter_rules_describe(rules, i)));
	json_object_set_new(reply, "filter_rules", list);
	put_count(reply, "filter_samples", exclusions.samples);
	put_count(reply, "filter_running_ns", exclusions.running_ns);
	if (exclusions.is_counted) {
		put_count(reply, "filter_processes", exclusions.processes);
		put_count(reply, "filter_threads", exclusions.threads);
	}
}

json_t *settings_put_exclusions(json_t *document, struct capture *capture,
				const struct selection *selection, const struct viewer *viewer)
{
	struct capture_exclusions exclusions;

	if (selection->tid || (selection->pid && !selection->children))
		return document;
	capture_get_exclusions(capture, viewer, &exclusions);

	g_autoptr(filter_rules_t) rules = exclusions.rules;

	if (!rules)
		return document;

	json_t *json = json_object();

	put_count(json, "n_rules", filter_rules_count(rules));
	if (exclusions.is_counted) {
		put_count(json, "n_processes", exclusions.processes);
		put_count(json, "n_threads", exclusions.threads);
	}
	json_object_set_new(document, "exclusions", json);
	return document;
}
