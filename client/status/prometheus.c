#include "client/status/prometheus.h"

#include <glib.h>
#include <stdbool.h>

#define PREFIX "profd_"
#define NANO 1e9
#define PERCENT 100

/* One sample. A row without @help is a further one of the metric above it. */
struct metric {
	const char *name; /* a counter's ends in _total, and any other is a gauge */
	const char *key;
	const char *help;
	double per_unit; /* how many of the field's units make a base unit; 0 is 1 */
	const char *labels;
	/* The sample is whether the reply has @key, and is there if the reply has this. */
	const char *flag_beside;
};

static const struct metric metrics[] = {
	{"uptime_seconds", "uptime_ns", "Time since the daemon started.", NANO},
	{"cpus", "cpus", "Online CPUs."},
	{"cpu_seconds_total", "daemon_cpu_ns", "CPU time used, work for clients included.", NANO,
	 "part=\"daemon\""},
	{"cpu_seconds_total", "worker_cpu_ns", NULL, NANO, "part=\"workers\""},
	{"cpu_seconds_total", "bpf_timed_ns", NULL, NANO, "part=\"bpf\""},
	{"resident_memory_bytes", "daemon_rss_bytes", "Memory in use.", 0, "part=\"daemon\""},
	{"resident_memory_bytes", "worker_rss_bytes", NULL, 0, "part=\"workers\""},
	{"resident_memory_bytes", "bpf_map_bytes", NULL, 0, "part=\"bpf\""},
	{"unwind_table_bytes", "unwind_table_bytes", "Memory that unwind tables take."},
	{"open_fds", "open_descriptors", "Descriptors that the daemon has open."},
	{"max_fds", "max_descriptors", "The daemon's limit on descriptors."},

	{"configured_frequency_hertz", "configured_frequency_hz", "The configured sampling rate."},
	{"base_frequency_hertz", "base_frequency_hz",
	 "The sampling rate that the governor allows."},
	{"timer_frequency_hertz", "frequency_hz",
	 "The rate of each CPU's timer; clients raise it."},
	{"sweep_frequency_hertz", "sweep_hz", "How often threads off the CPU are looked at."},
	{"cpu_samples_total", "cpu_samples", "Samples of running threads."},
	{"walked_samples_total", "walked_samples", "Samples whose user stack the kernel walked."},
	{"sweeps_total", "sweeps", "Sweeps of all threads."},
	{"processes", "processes", "Processes being watched."},
	{"threads", "threads", "Threads being watched."},
	{"modules", "modules", "Programs and libraries known."},
	{"leases", "leases", "Clients attached."},

	{"governor_limited", "cpu_limited_since_unix_ns",
	 "Whether a budget makes profd lower its rates or shed detail.", 0, "budget=\"cpu\"",
	 "cpu_budget_percent"},
	{"governor_limited", "memory_limited_since_unix_ns", NULL, 0, "budget=\"memory\"",
	 "memory_budget_bytes"},
	{"governor_limited_since_timestamp_seconds", "cpu_limited_since_unix_ns",
	 "When that began, while it lasts.", NANO, "budget=\"cpu\""},
	{"governor_limited_since_timestamp_seconds", "memory_limited_since_unix_ns", NULL, NANO,
	 "budget=\"memory\""},
	{"governor_cpu_budget_ratio", "cpu_budget_percent",
	 "The share of the machine that profd may use; 0 is no limit.", PERCENT},
	{"governor_cpu_charged_seconds_total", "cpu_charged_ns",
	 "CPU time that counts against the budget.", NANO},
	{"governor_cpu_credit_seconds", "cpu_credit_ns",
	 "CPU time that may be spent beyond the budget before a rate falls.", NANO},
	{"governor_cpu_at_floor", "cpu_at_floor",
	 "Whether profd is over its CPU budget with no rate left that would help."},
	{"governor_sweep_slowdown_ratio", "sweep_slowdown",
	 "How many times rarer the governor makes sweeps, at most."},
	{"governor_rate_reductions_total", "rate_reductions", "Times that a rate was halved."},
	{"governor_memory_budget_bytes", "memory_budget_bytes",
	 "The memory that profd may use; 0 is no limit."},
	{"governor_memory_charged_bytes", "memory_charged_bytes",
	 "Memory that counts against the budget."},

	{"pinned_sweeps_total", "pinned_sweeps", "Sweeps of the units whose rate is pinned."},
	{"pinned_cpu_seconds_total", "pinned_cpu_ns", "CPU time of those sweeps.", NANO},
	{"pins_at_ceiling", "pins_at_ceiling", "Whether their cost keeps them below their rates."},

	{"config_reloads_total", "config_reloads", "Reloads of the configuration."},
	{"config_reload_failed", "config_error", "Whether the last reload was refused.", 0, NULL,
	 "config_reloads"},
	{"filter_rules", "filter_rule_count", "Rules in force that include or exclude processes."},

	{"timeline_seconds", "history_ns", "How far back the samples in memory reach.", NANO},
	{"timeline_bytes", "timeline_bytes", "Memory that those samples take."},
	{"history_bytes", "store_bytes", "The size of the history on disk."},
	{"history_max_bytes", "store_max_bytes", "The limit on that size."},
	{"history_free_bytes", "store_free_bytes", "Free space on the disk that holds it."},
	{"history_windows", "store_windows", "Windows of history on disk."},
	{"history_damaged_windows", "store_damaged_windows", "Windows that were found damaged."},
	{"history_oldest_timestamp_seconds", "store_since_unix_ns",
	 "When the history on disk begins; 0 if it is empty.", NANO},
	{"history_set_aside", "store_set_aside", "Whether a damaged history was set aside.", 0,
	 NULL, "store_state"},
};

static void append_header(GString *text, const char *name, const char *help)
{
	g_string_append_printf(text, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help,
			       name, g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void append_sample(GString *text, const char *name, const char *labels, double value)
{
	char number[G_ASCII_DTOSTR_BUF_SIZE];

	g_string_append_printf(text, PREFIX "%s", name);
	if (labels)
		g_string_append_printf(text, "{%s}", labels);
	g_string_append_printf(text, " %s\n",
			       g_ascii_formatd(number, sizeof(number), "%.15g", value));
}

/* The format escapes just these three. Other control characters could act on a terminal. */
static char *label_format(const char *name, const char *value)
{
	GString *label = g_string_new(name);

	g_string_append(label, "=\"");
	for (const char *at = value; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (character == '\\' || character == '"' || character == '\n')
			g_string_append_printf(label, "\\%c", character == '\n' ? 'n' : *at);
		else
			g_string_append_unichar(label,
						g_unichar_iscntrl(character) ? 0xfffd : character);
	}
	g_string_append_c(label, '"');
	return g_string_free(label, false);
}

static bool metric_read(const struct metric *metric, const json_t *status, double *value)
{
	const json_t *field = json_object_get(status, metric->key);

	if (metric->flag_beside) {
		*value = field != NULL;
		return json_object_get(status, metric->flag_beside) != NULL;
	}
	*value = json_is_true(field) ? 1 : json_number_value(field) / (metric->per_unit ?: 1);
	return json_is_number(field) || json_is_boolean(field);
}

static void append_metrics(GString *text, const json_t *status)
{
	const char *help = NULL; /* until it is written */

	for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
		double value;

		help = metrics[i].help ?: help;
		if (!metric_read(&metrics[i], status, &value))
			continue;
		if (help)
			append_header(text, metrics[i].name, g_steal_pointer(&help));
		append_sample(text, metrics[i].name, metrics[i].labels, value);
	}
}

static void append_version(GString *text, const json_t *status)
{
	const char *version = json_string_value(json_object_get(status, "daemon_version"));
	g_autofree char *label = label_format("version", version ?: "");

	append_header(text, "build_info", "The daemon's version, as a label of the value 1.");
	append_sample(text, "build_info", label, 1);
}

static void append_history_state(GString *text, const json_t *status)
{
	static const char *const states[] = {"off", "writing", "failing"};
	const char *state = json_string_value(json_object_get(status, "store_state"));

	if (!state)
		return;
	append_header(text, "history_state", "1 for the state that the history on disk is in.");
	for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
		g_autofree char *label = label_format("state", states[i]);

		append_sample(text, "history_state", label, g_str_equal(state, states[i]));
	}
}

static void append_losses(GString *text, const json_t *status)
{
	const json_t *loss;
	size_t i;

	append_header(text, "losses_total", "What was lost; profctl status describes each kind.");
	json_array_foreach(json_object_get(status, "losses"), i, loss) {
		const char *name = json_string_value(json_object_get(loss, "name"));
		g_autofree char *label = name ? label_format("kind", name) : NULL;

		if (label)
			append_sample(text, "losses_total", label,
				      json_number_value(json_object_get(loss, "value")));
	}
}

char *status_to_prometheus(const json_t *status)
{
	GString *text = g_string_new(NULL);

	append_version(text, status);
	append_metrics(text, status);
	append_history_state(text, status);
	append_losses(text, status);
	return g_string_free(text, false);
}
