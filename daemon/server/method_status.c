/*
 * Status: what the daemon costs, holds and has lost. It runs on the main loop, and reads only what
 * other threads have published, so it waits for none of them.
 */
#include "daemon/capture/clock.h"
#include "daemon/capture/governor/usage.h"
#include "daemon/server/methods.h"

#include <math.h>
#include <sys/resource.h>
#include <unistd.h>

#define STATUS_VERSION 1

static void set_count(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_integer((json_int_t)value));
}

static void add_cost(json_t *reply, const struct capture_status *status)
{
	size_t n_workers = G_N_ELEMENTS(status->worker_pids);
	uint64_t worker_rss_bytes = 0;

	for (size_t i = 0; i < n_workers; i++)
		if (status->worker_pids[i])
			worker_rss_bytes +=
				usage_read_memory(status->worker_pids[i]).resident_bytes;
	set_count(reply, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
	set_count(reply, "daemon_cpu_ns", usage_read_cpu_ns(getpid()));
	set_count(reply, "worker_cpu_ns",
		  usage_read_workers_cpu_ns(status->worker_pids, n_workers));
	set_count(reply, "bpf_run_ns", status->bpf_run_ns);
	set_count(reply, "bpf_timed_ns", status->bpf_timed_ns);
	set_count(reply, "daemon_rss_bytes", usage_read_memory(getpid()).resident_bytes);
	set_count(reply, "worker_rss_bytes", worker_rss_bytes);
	set_count(reply, "bpf_map_bytes", status->bpf_map_bytes);
	set_count(reply, "timeline_bytes", status->timeline_bytes);
	set_count(reply, "unwind_table_bytes", status->unwind_table_bytes);
}

static void set_real(json_t *object, const char *key, double value)
{
	json_object_set_new(object, key, json_real(isfinite(value) ? value : 0));
}

static void add_governor(json_t *reply, const struct governor_status *status)
{
	int64_t offset_ns = clock_unix_offset_ns();

	set_count(reply, "configured_frequency_hz", status->configured_hz);
	set_count(reply, "base_frequency_hz", status->base_hz);
	set_count(reply, "sweep_slowdown", status->sweep_slowdown);
	set_count(reply, "rate_reductions", status->rate_reductions);
	set_real(reply, "cpu_budget_percent", status->budgets.cpu_percent);
	set_count(reply, "cpu_charged_ns", status->cpu_charged_ns);
	set_real(reply, "cpu_charged_percent", status->cpu_charged_percent);
	set_count(reply, "cpu_credit_ns", status->cpu_credit_ns);
	json_object_set_new(reply, "cpu_at_floor", json_boolean(status->cpu_at_floor));
	if (status->cpu_limited_since_ns) {
		set_count(reply, "cpu_limited_since_unix_ns",
			  status->cpu_limited_since_ns + offset_ns);
		set_real(reply, "cpu_limited_percent", status->cpu_limited_percent);
	}
	set_count(reply, "memory_budget_bytes", status->budgets.memory_bytes);
	set_count(reply, "memory_charged_bytes", status->memory_charged_bytes);
	if (status->memory_limited_since_ns) {
		set_count(reply, "memory_limited_since_unix_ns",
			  status->memory_limited_since_ns + offset_ns);
		set_count(reply, "memory_limited_bytes", status->memory_limited_bytes);
	}
}

static void add_pins(json_t *reply, const struct pins_status *status, bool privileged)
{
	set_count(reply, "pin_count", status->count);
	set_count(reply, "pinned_sweeps", status->sweeps);
	set_count(reply, "pinned_cpu_ns", status->cpu_ns);
	set_real(reply, "pin_ceiling_percent", PINS_CEILING_PERCENT);
	json_object_set_new(reply, "pins_at_ceiling", json_boolean(status->at_ceiling));
	if (!privileged)
		return;

	json_t *list = json_array();

	for (const struct pin_status *pin = status->pins; pin < status->pins + status->count; pin++)
		json_array_append_new(list,
				      json_pack("{s:s, s:i, s:f, s:i}", "unit", pin->pin.unit, "hz",
						pin->pin.hz, "achieved_hz", pin->achieved_hz,
						"processes", pin->processes));
	json_object_set_new(reply, "pins", list);
}

static void add_descriptors(json_t *reply)
{
	struct rlimit limit;
	uint64_t count;

	if (!usage_count_descriptors(&count) || getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	set_count(reply, "open_descriptors", count);
	set_count(reply, "max_descriptors", limit.rlim_cur);
}

/* By watching these, a user could tell when others start programs or profile them. */
static void add_census(json_t *reply, const struct capture_status *status)
{
	json_t *workers = json_array();

	set_count(reply, "processes", status->processes);
	set_count(reply, "threads", status->threads);
	set_count(reply, "modules", status->modules);
	set_count(reply, "leases", status->leases);
	add_descriptors(reply);
	for (size_t i = 0; i < G_N_ELEMENTS(status->worker_pids); i++)
		if (status->worker_pids[i])
			json_array_append_new(workers, json_integer(status->worker_pids[i]));
	json_object_set_new(reply, "worker_pids", workers);
}

static json_t *text_to_json(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	return json_string(valid);
}

static void set_text(json_t *object, const char *key, const char *text)
{
	if (*text)
		json_object_set_new(object, key, text_to_json(text));
}

static void add_store(json_t *reply, struct history *history)
{
	struct history_status status;

	history_get_status(history, &status);
	set_text(reply, "store_state",
		 !status.enabled   ? "off"
		 : *status.problem ? "failing"
				   : "writing");
	set_text(reply, "store_problem", status.problem);
	set_text(reply, "store_set_aside", status.set_aside);
	if (status.damaged_windows)
		set_count(reply, "store_damaged_windows", status.damaged_windows);
	if (!status.readable)
		return;
	set_count(reply, "store_bytes", status.usage.bytes);
	set_count(reply, "store_max_bytes", status.max_bytes);
	if (status.knows_free_bytes)
		set_count(reply, "store_free_bytes", status.free_bytes);
	set_count(reply, "store_windows", status.usage.windows);
	set_count(reply, "store_since_unix_ns", status.usage.since_unix_ns);
}

/* The file may be closed to other users, so they learn nothing of what it says. */
static void add_reloads(json_t *reply, const struct reload_status *reloads, bool privileged)
{
	json_t *keys = json_array();

	set_count(reply, "config_reloads", reloads->count);
	if (reloads->error)
		json_object_set_new(reply, "config_error",
				    text_to_json(privileged
							 ? reloads->error
							 : "run profd --check-config to see why"));
	for (char **key = reloads->needs_restart; key && *key; key++)
		json_array_append_new(keys, json_string(*key));
	json_object_set_new(reply, "config_needs_restart", keys);
}

static void add_filter(json_t *reply, struct capture *capture, const struct viewer *viewer)
{
	struct capture_exclusions exclusions;

	/* Counting visits every thread, which just anyone may not have the main loop do. */
	capture_get_exclusions(capture, viewer->privileged ? viewer : NULL, &exclusions);

	g_autoptr(filter_rules_t) rules = exclusions.rules;
	size_t n_rules = rules ? filter_rules_count(rules) : 0;

	set_count(reply, "filter_rule_count", n_rules);
	if (!viewer->privileged)
		return;

	json_t *list = json_array();

	for (size_t i = 0; i < n_rules; i++)
		json_array_append_new(list, text_to_json(filter_rules_describe(rules, i)));
	json_object_set_new(reply, "filter_rules", list);
	set_count(reply, "filter_samples", exclusions.samples);
	set_count(reply, "filter_running_ns", exclusions.running_ns);
	if (exclusions.is_counted) {
		set_count(reply, "filter_processes", exclusions.processes);
		set_count(reply, "filter_threads", exclusions.threads);
	}
}

static json_t *losses_to_json(const struct capture_status *status)
{
	json_t *losses = json_array();

	for (size_t i = 0; i < status->n_losses; i++) {
		const struct capture_counter *loss = &status->losses[i];

		json_array_append_new(losses,
				      json_pack("{s:s, s:s, s:I}", "name", loss->name, "help",
						loss->help, "value", (json_int_t)loss->value));
	}
	return losses;
}

json_t *method_status(struct call *call, GError **error)
{
	const struct methods_context *context = call->service->context;
	struct capture_status status = {0};
	struct viewer viewer;

	if (!call_get_viewer(call, &viewer, error))
		return NULL;
	capture_get_status(call_get_capture(call), &status);

	json_t *reply = json_pack("{s:i, s:s, s:i, s:b, s:i, s:f}", "version", STATUS_VERSION,
				  "daemon_version", PROFD_VERSION, "pid", getpid(), "privileged",
				  viewer.privileged, "frequency_hz", status.frequency_hz,
				  "sweep_hz", isfinite(status.sweep_hz) ? status.sweep_hz : 0.0);

	if (call->peer->privileged_group != PEER_NO_GROUP)
		set_count(reply, "group_id", call->peer->privileged_group);
	set_count(reply, "uptime_ns", status.uptime_ns);
	set_count(reply, "history_ns", status.history_ns);
	set_count(reply, "cpu_samples", status.cpu_samples);
	set_count(reply, "walked_samples", status.walked_samples);
	set_count(reply, "sweeps", status.sweeps);
	add_cost(reply, &status);
	add_governor(reply, &status.governor);
	add_pins(reply, &status.pins, viewer.privileged);
	add_store(reply, call_get_history(call));
	if (viewer.privileged)
		add_census(reply, &status);
	add_reloads(reply, &context->reloads, viewer.privileged);
	add_filter(reply, call_get_capture(call), &viewer);
	json_object_set_new(reply, "losses", losses_to_json(&status));
	return reply;
}
