#include "client/status_formats.h"

#include "client/errors.h"
#include "client/render/render.h"
#include "client/status_settings.h"
#include "daemon/profile/duration.h"

#include <inttypes.h>

#define LABEL_WIDTH 10
#define LABEL "%-" G_STRINGIFY(LABEL_WIDTH) "s"

static uint64_t get_count(const json_t *object, const char *key)
{
	return MAX(json_integer_value(json_object_get(object, key)), 0);
}

static double get_mib(const json_t *object, const char *key)
{
	return (double)get_count(object, key) / (1 << 20);
}

static char *get_printable(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return render_escape(text ? text : "");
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
	g_autoptr(GDateTime) since = g_date_time_new_from_unix_local(
		(int64_t)(get_count(status, "store_since_unix_ns") / NS_PER_S));
	g_autofree char *date = g_date_time_format(since, "%F %T");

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
		"Sampling", get_count(status, "frequency_hz"),
		json_number_value(json_object_get(status, "sweep_hz")));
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
	uint64_t bpf_ns = get_count(status, "bpf_run_ns");
	uint64_t machine_ns = get_count(status, "uptime_ns") * get_count(status, "cpus");
	g_autofree char *daemon = duration_format(daemon_ns);
	g_autofree char *workers = duration_format(worker_ns);
	g_autofree char *bpf = bpf_ns ? duration_format(bpf_ns) : g_strdup("not counted");

	fprintf(out, LABEL "%.2f%% of the machine since the start: daemon %s, workers %s, BPF %s\n",
		"CPU", percent_of(daemon_ns + worker_ns + bpf_ns, machine_ns), daemon, workers,
		bpf);
	fprintf(out, LABEL "daemon %.1f MiB, workers %.1f MiB, BPF maps %.1f MiB\n", "Memory",
		get_mib(status, "daemon_rss_bytes"), get_mib(status, "worker_rss_bytes"),
		get_mib(status, "bpf_map_bytes"));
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

static void print_text(json_t *status, FILE *out)
{
	g_autofree char *version = get_printable(status, "daemon_version");
	g_autofree char *uptime = duration_format(get_count(status, "uptime_ns"));

	fprintf(out, "profd %s, PID %" PRIu64 ", up %s\n\n", version, get_count(status, "pid"),
		uptime);
	print_activity(status, out);
	print_cost(status, out);
	status_print_settings(status, LABEL_WIDTH, out);
	print_losses(status, out);
	fprintf(out, LABEL "%s\n", "You see",
		json_is_true(json_object_get(status, "privileged"))
			? "every process"
			: "your own processes, without kernel frames");
}

static void print_json(json_t *status, FILE *out)
{
	json_dumpf(status, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
	fputc('\n', out);
}

/* Names are identifiers and values are numbers, so nothing needs quoting. */
static void print_csv_row(const char *prefix, const char *name, const json_t *value, FILE *out)
{
	g_autofree char *identifier = g_strcanon(g_strdup(name), G_CSET_a_2_z G_CSET_DIGITS, '_');

	if (json_is_integer(value))
		fprintf(out, "%s%s,%" JSON_INTEGER_FORMAT "\n", prefix, identifier,
			json_integer_value(value));
	else if (json_is_real(value))
		fprintf(out, "%s%s,%g\n", prefix, identifier, json_real_value(value));
}

static void print_csv(json_t *status, FILE *out)
{
	const char *key;
	json_t *value;
	size_t i;

	fputs("name,value\n", out);
	json_object_foreach(status, key, value)
		print_csv_row("", key, value, out);
	json_array_foreach(json_object_get(status, "losses"), i, value) {
		g_autofree char *name = get_printable(value, "name");

		print_csv_row("losses.", name, json_object_get(value, "value"), out);
	}
}

static const struct status_format formats[] = {
	{"text", print_text},
	{"json", print_json},
	{"csv", print_csv},
};

const struct status_format *status_format_find(const char *name, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (g_str_equal(name, formats[i].name))
			return &formats[i];
	fail_usage(error, "--format cannot be \"%s\"; use text, json or csv", name);
	return NULL;
}
