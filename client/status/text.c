#include "client/status/text.h"

#include "client/render/document.h"
#include "client/render/render.h"
#include "daemon/profile/duration.h"

#include <inttypes.h>

#define LABEL "%-10s"

static uint64_t get_count(const json_t *object, const char *key)
{
	return MAX(get_integer(object, key), 0);
}

static double get_mib(const json_t *object, const char *key)
{
	return (double)get_count(object, key) / (1 << 20);
}

static char *get_printable(const json_t *object, const char *key)
{
	return render_escape(get_string(object, key));
}

static char *get_date(const json_t *object, const char *key)
{
	g_autoptr(GDateTime) date =
		g_date_time_new_from_unix_local((int64_t)(get_count(object, key) / NS_PER_S));

	return g_date_time_format(date, "%F %T");
}

static double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void print_store(const json_t *status, FILE *out)
{
	g_autofree char *state = get_printable(status, "store_state");
	g_autofree char *problem = get_printable(status, "store_problem");
	g_autofree char *set_aside = get_printable(status, "store_set_aside");
	g_autofree char *date = get_date(status, "store_since_unix_ns");

	if (get_count(status, "store_windows"))
		fprintf(out, LABEL "on disk since %s, in %.1f of %.0f MiB\n", "", date,
			get_mib(status, "store_bytes"), get_mib(status, "store_max_bytes"));
	else if (!*problem)
		fprintf(out, LABEL "%s\n", "",
			g_str_equal(state, "off") ? "none is kept on disk" : "none on disk yet");
	if (*problem)
		fprintf(out, LABEL "in memory only: %s\n", "", problem);
	if (*set_aside)
		fprintf(out, LABEL "a damaged store was set aside as %s\n", "", set_aside);
	if (get_count(status, "store_damaged_windows"))
		fprintf(out, LABEL "damaged windows, which reports show as gaps: %" PRIu64 "\n", "",
			get_count(status, "store_damaged_windows"));
}

static void print_activity(const json_t *status, FILE *out)
{
	g_autofree char *history = duration_format(get_count(status, "history_ns"));

	fprintf(out, LABEL "%" PRIu64 " Hz on each CPU; other threads %.1f times a second\n",
		"Sampling", get_count(status, "frequency_hz"), get_number(status, "sweep_hz"));
	fprintf(out, LABEL "%" PRIu64 " CPU samples, %" PRIu64 " sweeps\n", "Taken",
		get_count(status, "cpu_samples"), get_count(status, "sweeps"));
	fprintf(out, LABEL "the last %s, in %.1f MiB of memory\n", "History", history,
		get_mib(status, "timeline_bytes"));
	print_store(status, out);
	if (json_object_get(status, "processes"))
		fprintf(out,
			LABEL "%" PRIu64 " processes, %" PRIu64 " threads, %" PRIu64
			      " modules; clients attached: %" PRIu64 "\n",
			"Watching", get_count(status, "processes"), get_count(status, "threads"),
			get_count(status, "modules"), get_count(status, "leases"));
}

static void print_cost(const json_t *status, FILE *out)
{
	uint64_t daemon_ns = get_count(status, "daemon_cpu_ns");
	uint64_t worker_ns = get_count(status, "worker_cpu_ns");
	uint64_t bpf_ns = get_count(status, "bpf_timed_ns");
	uint64_t machine_ns = get_count(status, "uptime_ns") * get_count(status, "cpus");
	g_autofree char *daemon = duration_format(daemon_ns);
	g_autofree char *workers = duration_format(worker_ns);
	g_autofree char *bpf = json_object_get(status, "bpf_timed_ns") ? duration_format(bpf_ns)
								       : g_strdup("not counted");

	fprintf(out, LABEL "%.2f%% of the machine since the start: daemon %s, workers %s, BPF %s\n",
		"CPU", percent_of(daemon_ns + worker_ns + bpf_ns, machine_ns), daemon, workers,
		bpf);
	fprintf(out, LABEL "daemon %.1f MiB, workers %.1f MiB, BPF maps %.1f MiB\n", "Memory",
		get_mib(status, "daemon_rss_bytes"), get_mib(status, "worker_rss_bytes"),
		get_mib(status, "bpf_map_bytes"));
	if (json_object_get(status, "open_descriptors"))
		fprintf(out, LABEL "%" PRIu64 " descriptors open, of %" PRIu64 "\n", "Files",
			get_count(status, "open_descriptors"),
			get_count(status, "max_descriptors"));
}

static void print_budgets(const json_t *status, FILE *out)
{
	if (!json_object_get(status, "cpu_budget_percent"))
		return;
	fprintf(out, LABEL "CPU ", "Budgets");
	if (get_number(status, "cpu_budget_percent") == 0)
		fputs("off", out);
	else if (get_count(status, "cpu_charged_ns") == 0)
		fprintf(out, "%g%%, not reviewed yet", get_number(status, "cpu_budget_percent"));
	else
		fprintf(out, "%.2g%% of %g%% lately", get_number(status, "cpu_charged_percent"),
			get_number(status, "cpu_budget_percent"));
	if (get_count(status, "memory_budget_bytes"))
		fprintf(out, "; memory %.1f of %.0f MiB\n", get_mib(status, "memory_charged_bytes"),
			get_mib(status, "memory_budget_bytes"));
	else
		fputs("; memory off\n", out);
}

static void print_cpu_limit(const json_t *status, FILE *out)
{
	g_autofree char *since = get_date(status, "cpu_limited_since_unix_ns");
	uint64_t base_hz = get_count(status, "base_frequency_hz");
	uint64_t configured_hz = get_count(status, "configured_frequency_hz");
	bool is_slowed = base_hz < configured_hz || get_count(status, "sweep_slowdown") > 1;

	if (!get_count(status, "cpu_limited_since_unix_ns"))
		return;
	fprintf(out, LABEL "since %s, when profd used %.3g%% of the machine for a budget of %g%%\n",
		is_slowed ? "Slowed" : "Costly", since, get_number(status, "cpu_limited_percent"),
		get_number(status, "cpu_budget_percent"));
	if (base_hz < configured_hz)
		fprintf(out, LABEL "CPU samples at %" PRIu64 " Hz instead of %" PRIu64 "\n", "",
			base_hz, configured_hz);
	if (get_count(status, "sweep_slowdown") > 1)
		fprintf(out,
			LABEL "other threads are looked at up to %" PRIu64 " times more rarely\n",
			"", get_count(status, "sweep_slowdown"));
	if (get_flag(status, "cpu_at_floor"))
		fprintf(out, LABEL "still over budget, and no rate is left that would help\n", "");
	fprintf(out, LABEL "totals stay right; for more detail use --freq, or raise cpu_budget\n",
		"");
}

static void print_memory_limit(const json_t *status, FILE *out)
{
	g_autofree char *since = get_date(status, "memory_limited_since_unix_ns");

	if (!get_count(status, "memory_limited_since_unix_ns"))
		return;
	fprintf(out, LABEL "since %s, when profd held %.1f MiB for a budget of %.0f\n", "Shedding",
		since, get_mib(status, "memory_limited_bytes"),
		get_mib(status, "memory_budget_bytes"));
	fprintf(out,
		LABEL
		"idle caches and the oldest samples leave memory early; raise memory_budget\n",
		"");
}

static void print_reloads(const json_t *status, FILE *out)
{
	g_autofree char *error = get_printable(status, "config_error");
	g_autoptr(GString) keys = g_string_new(NULL);
	const json_t *key;
	size_t i;

	if (*error)
		fprintf(out,
			LABEL "the last reload was refused, and the old ones still hold:\n" LABEL
			      "%s\n",
			"Settings", "", error);
	json_array_foreach(json_object_get(status, "config_needs_restart"), i, key) {
		g_autofree char *name = render_escape(json_string_value(key) ?: "");

		g_string_append_printf(keys, "%s%s", i ? ", " : "", name);
	}
	if (keys->len)
		fprintf(out, LABEL "restart profd to change %s\n", *error ? "" : "Settings",
			keys->str);
}

static void print_exclusions(const json_t *status, FILE *out)
{
	uint64_t n_rules = get_count(status, "filter_rule_count");
	uint64_t n_processes = get_count(status, "filter_processes");
	uint64_t n_threads = get_count(status, "filter_threads");
	g_autofree char *running = duration_format(get_count(status, "filter_running_ns"));
	const json_t *rule;
	size_t i;

	if (!n_rules)
		return;
	fprintf(out, LABEL, "Excluded");
	if (json_object_get(status, "filter_threads"))
		fprintf(out,
			"%" PRIu64 " process%s (%" PRIu64
			" thread%s) now, and %s of CPU time so far, by:\n",
			n_processes, n_processes == 1 ? "" : "es", n_threads,
			n_threads == 1 ? "" : "s", running);
	else
		fprintf(out, "%" PRIu64 " rule%s in profd.conf may leave processes out\n", n_rules,
			n_rules == 1 ? "" : "s");
	json_array_foreach(json_object_get(status, "filter_rules"), i, rule) {
		g_autofree char *text = render_escape(json_string_value(rule) ?: "");

		fprintf(out, LABEL "%s\n", "", text);
	}
}

static void print_pins(const json_t *status, FILE *out)
{
	uint64_t n_pins = get_count(status, "pin_count");
	g_autofree char *cost = duration_format(get_count(status, "pinned_cpu_ns"));
	const json_t *pin;
	size_t i;

	if (!n_pins)
		return;
	fprintf(out,
		LABEL "%" PRIu64 " sweep rate%s, for %s of CPU time so far; %s %g%% of one CPU\n",
		"Pinned", n_pins, n_pins == 1 ? "" : "s", cost,
		get_flag(status, "pins_at_ceiling") ? "slowed to stay within" : "the ceiling is",
		get_number(status, "pin_ceiling_percent"));
	json_array_foreach(json_object_get(status, "pins"), i, pin) {
		g_autofree char *unit = get_printable(pin, "unit");
		uint64_t n_processes = get_count(pin, "processes");

		fprintf(out, LABEL "%s at %" PRIu64 " Hz: ", "", unit, get_count(pin, "hz"));
		if (n_processes)
			fprintf(out, "%" PRIu64 " process%s, swept at %.0f Hz\n", n_processes,
				n_processes == 1 ? "" : "es", get_number(pin, "achieved_hz"));
		else
			fputs("no process\n", out);
	}
}

static void print_losses(const json_t *status, FILE *out)
{
	const char *label = "Losses";
	const json_t *loss;
	size_t i;

	json_array_foreach(json_object_get(status, "losses"), i, loss) {
		g_autofree char *name = get_printable(loss, "name");
		g_autofree char *help = get_printable(loss, "help");

		if (get_count(loss, "value") == 0)
			continue;
		fprintf(out, LABEL "%" PRIu64 " %s: %s\n", label, get_count(loss, "value"), name,
			help);
		label = "";
	}
	if (*label)
		fprintf(out, LABEL "none\n", label);
}

void status_print_text(json_t *status, FILE *out)
{
	g_autofree char *version = get_printable(status, "daemon_version");
	g_autofree char *uptime = duration_format(get_count(status, "uptime_ns"));

	fprintf(out, "profd %s, PID %" PRIu64 ", up %s\n\n", version, get_count(status, "pid"),
		uptime);
	print_cpu_limit(status, out);
	print_memory_limit(status, out);
	print_activity(status, out);
	print_cost(status, out);
	print_budgets(status, out);
	print_reloads(status, out);
	print_pins(status, out);
	print_exclusions(status, out);
	print_losses(status, out);
	fprintf(out, LABEL "%s\n", "You see",
		get_flag(status, "privileged") ? "every process"
					       : "your own processes, without kernel frames");
}
