#include "client/status/settings.h"

#include "client/render/render.h"
#include "daemon/profile/duration.h"

static long long get_count(const json_t *status, const char *key)
{
	return MAX(json_integer_value(json_object_get(status, key)), 0);
}

static char *get_printable(const json_t *text)
{
	return render_escape(json_string_value(text) ?: "");
}

static void print_reloads(const json_t *status, int width, FILE *out)
{
	g_autofree char *error = get_printable(json_object_get(status, "config_error"));
	g_autoptr(GString) keys = g_string_new(NULL);
	const json_t *key;
	size_t i;

	if (*error)
		fprintf(out,
			"%-*sthe last reload was refused, and the old ones still hold:\n%*s%s\n",
			width, "Settings", width, "", error);
	json_array_foreach(json_object_get(status, "config_needs_restart"), i, key) {
		g_autofree char *name = get_printable(key);

		g_string_append_printf(keys, "%s%s", i ? ", " : "", name);
	}
	if (keys->len)
		fprintf(out, "%-*srestart profd to change %s\n", width, *error ? "" : "Settings",
			keys->str);
}

static void print_exclusions(const json_t *status, int width, FILE *out)
{
	long long n_rules = get_count(status, "filter_rule_count");
	long long n_processes = get_count(status, "filter_processes");
	long long n_threads = get_count(status, "filter_threads");
	g_autofree char *running = duration_format(get_count(status, "filter_running_ns"));
	const json_t *rule;
	size_t i;

	if (!n_rules)
		return;
	fprintf(out, "%-*s", width, "Excluded");
	if (json_object_get(status, "filter_threads"))
		fprintf(out, "%lld process%s (%lld thread%s) now, and %s of CPU time so far, by:\n",
			n_processes, n_processes == 1 ? "" : "es", n_threads,
			n_threads == 1 ? "" : "s", running);
	else
		fprintf(out, "%lld rule%s in profd.conf may leave processes out\n", n_rules,
			n_rules == 1 ? "" : "s");
	json_array_foreach(json_object_get(status, "filter_rules"), i, rule) {
		g_autofree char *text = get_printable(rule);

		fprintf(out, "%*s%s\n", width, "", text);
	}
}

static void print_pins(const json_t *status, int width, FILE *out)
{
	long long n_pins = get_count(status, "pin_count");
	g_autofree char *cost = duration_format(get_count(status, "pinned_cpu_ns"));
	const json_t *pin;
	size_t i;

	if (!n_pins)
		return;
	fprintf(out, "%-*s%lld sweep rate%s, for %s of CPU time so far; %s %g%% of one CPU\n",
		width, "Pinned", n_pins, n_pins == 1 ? "" : "s", cost,
		json_is_true(json_object_get(status, "pins_at_ceiling")) ? "slowed to stay within"
									 : "the ceiling is",
		json_number_value(json_object_get(status, "pin_ceiling_percent")));
	json_array_foreach(json_object_get(status, "pins"), i, pin) {
		g_autofree char *unit = get_printable(json_object_get(pin, "unit"));
		long long n_processes = get_count(pin, "processes");

		fprintf(out, "%*s%s at %lld Hz: ", width, "", unit, get_count(pin, "hz"));
		if (n_processes)
			fprintf(out, "%lld process%s, swept at %.0f Hz\n", n_processes,
				n_processes == 1 ? "" : "es",
				json_number_value(json_object_get(pin, "achieved_hz")));
		else
			fputs("no process\n", out);
	}
}

void status_print_settings(const json_t *status, int label_width, FILE *out)
{
	print_reloads(status, label_width, out);
	print_pins(status, label_width, out);
	print_exclusions(status, label_width, out);
}
