/* Where the daemon does less than it could because it was told to, or was told something wrong. */
#include "client/doctor/checks.h"

#define MAX_LISTED 3

static char *join_some(const json_t *words)
{
	GString *text = g_string_new(NULL);
	size_t count = json_array_size(words);

	for (size_t i = 0; i < MIN(count, MAX_LISTED); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "",
				       json_string_value(json_array_get(words, i)) ?: "?");
	if (count > MAX_LISTED)
		g_string_append_printf(text, " and %zu more", count - MAX_LISTED);
	return g_string_free(text, false);
}

void check_governor(struct exam *exam)
{
	const json_t *status = exam->patient->status;
	bool slowed = json_object_get(status, "cpu_limited_since_unix_ns");
	bool shedding = json_object_get(status, "memory_limited_since_unix_ns");

	if (slowed)
		row_set_remedy(
			exam_add(exam, VERDICT_WARNING,
				 "To keep to its CPU budget of %g%% of the machine, the daemon has "
				 "lowered its rates%s: it samples at %lld of %lld Hz. Total times "
				 "are right.",
				 get_number(status, "cpu_budget_percent"),
				 get_flag(status, "cpu_at_floor") ? " as far as they go" : "",
				 get_integer(status, "base_frequency_hz"),
				 get_integer(status, "configured_frequency_hz")),
			"Raise cpu_budget in /etc/profd.conf, or exclude busy units there.");
	if (shedding)
		row_set_remedy(exam_add(exam, VERDICT_WARNING,
					"To keep to its memory budget of %.0f MiB, the daemon is "
					"shedding detail. Total times are right.",
					get_number(status, "memory_budget_bytes") / MIB),
			       "Raise memory_budget in /etc/profd.conf.");
	if (!slowed && !shedding)
		exam_add(exam, VERDICT_OK, "full rates and detail");
}

void check_configuration(struct exam *exam)
{
	const char *problem = get_string(exam->patient->status, "config_error");
	g_autofree char *waiting =
		join_some(json_object_get(exam->patient->status, "config_needs_restart"));

	if (*problem)
		row_set_remedy(
			exam_add(exam, VERDICT_BROKEN,
				 "The last reload failed, and the old settings stay: %s.", problem),
			"Correct the file, or the daemon will not start again; then run sudo "
			"systemctl reload profd.");
	if (*waiting)
		row_set_remedy(exam_add(exam, VERDICT_WARNING,
					"Changed, but not in force until a restart: %s.", waiting),
			       "Run sudo systemctl restart profd.");
	if (!*problem && !*waiting)
		exam_add(exam, VERDICT_OK, "configuration");
}

/* The rules themselves are for privileged callers. */
void check_exclusions(struct exam *exam)
{
	const json_t *status = exam->patient->status;
	g_autofree char *rules = join_some(json_object_get(status, "filter_rules"));

	if (*rules || get_integer(status, "filter_rule_count"))
		row_set_remedy(
			exam_add(exam, VERDICT_NOTE,
				 "The settings leave some processes out of every profile%s%s.",
				 *rules ? ": " : "", rules),
			"To see them, change the exclude_ and include_ lines of "
			"/etc/profd.conf, and run sudo systemctl reload profd.");
}
