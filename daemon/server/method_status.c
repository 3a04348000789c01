/* Status: what the daemon costs, holds and has lost. */
#include "daemon/server/methods.h"

#include <math.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define STATUS_VERSION 1
#define NS_PER_S UINT64_C(1000000000)

/* Like the next, 0 for a process that is gone. */
static uint64_t process_cpu_ns(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
		return 0;
	return used.tv_sec * NS_PER_S + used.tv_nsec;
}

static uint64_t process_rss_bytes(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/statm", pid);
	g_autofree char *statm = NULL;

	if (!g_file_get_contents(path, &statm, NULL, NULL))
		return 0;

	const char *resident = strchr(statm, ' ');

	return resident ? g_ascii_strtoull(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

static uint64_t ended_children_cpu_ns(void)
{
	struct rusage usage;

	if (getrusage(RUSAGE_CHILDREN, &usage) < 0)
		return 0;
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static void set_count(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_integer((json_int_t)value));
}

static void add_cost(json_t *reply, const struct capture_status *status)
{
	uint64_t worker_cpu_ns = ended_children_cpu_ns();
	uint64_t worker_rss_bytes = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(status->worker_pids); i++) {
		if (status->worker_pids[i] == 0)
			continue;
		worker_cpu_ns += process_cpu_ns(status->worker_pids[i]);
		worker_rss_bytes += process_rss_bytes(status->worker_pids[i]);
	}
	set_count(reply, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
	set_count(reply, "daemon_cpu_ns", process_cpu_ns(getpid()));
	set_count(reply, "worker_cpu_ns", worker_cpu_ns);
	set_count(reply, "bpf_run_ns", status->bpf_run_ns);
	set_count(reply, "daemon_rss_bytes", process_rss_bytes(getpid()));
	set_count(reply, "worker_rss_bytes", worker_rss_bytes);
	set_count(reply, "bpf_map_bytes", status->bpf_map_bytes);
	set_count(reply, "timeline_bytes", status->timeline_bytes);
	set_count(reply, "unwind_table_bytes", status->unwind_table_bytes);
}

/* By watching these, a user could tell when others start programs or profile them. */
static void add_census(json_t *reply, const struct capture_status *status)
{
	json_t *workers = json_array();

	set_count(reply, "processes", status->processes);
	set_count(reply, "threads", status->threads);
	set_count(reply, "modules", status->modules);
	set_count(reply, "leases", status->leases);
	for (size_t i = 0; i < G_N_ELEMENTS(status->worker_pids); i++)
		if (status->worker_pids[i])
			json_array_append_new(workers, json_integer(status->worker_pids[i]));
	json_object_set_new(reply, "worker_pids", workers);
}

static void set_text(json_t *object, const char *key, const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	if (*text)
		json_object_set_new(object, key, json_string(valid));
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
	struct capture_status status = {0};
	struct viewer viewer;

	if (!call_get_viewer(call, &viewer, error))
		return NULL;
	capture_get_status(history_get_capture(call_get_history(call)), &status);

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
	add_store(reply, call_get_history(call));
	if (viewer.privileged)
		add_census(reply, &status);
	settings_put_status(reply,
			    &((const struct methods_context *)call->service->context)->reloads,
			    history_get_capture(call_get_history(call)), &viewer);
	json_object_set_new(reply, "losses", losses_to_json(&status));
	return reply;
}
