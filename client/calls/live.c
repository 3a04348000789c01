#include "client/calls/live.h"

#include "client/calls/hold.h"
#include "client/cli/errors.h"
#include "client/output/progress.h"
#include "client/process/interrupts.h"
#include "client/remote/private_daemon.h"
#include "daemon/profile/duration.h"

#include <poll.h>
#include <unistd.h>

#define TICK_MS 100

static bool start_trace(struct remote *remote, const struct live_options *options, uint32_t pid,
			GError **error)
{
	json_t *globs = json_array();

	for (char *const *glob = options->globs; *glob; glob++)
		json_array_append_new(globs, json_string(*glob));

	json_auto_t *reply =
		remote_call(remote, PROTOCOL_INTERFACE ".StartTrace",
			    json_pack("{sI so sb}", "pid", (json_int_t)pid, "functions", globs,
				      "per_thread", options->per_thread),
			    REMOTE_QUERY_TIMEOUT_MS, error);

	return reply != NULL;
}

static bool check_trace(struct remote *remote, bool *running, GError **error)
{
	json_auto_t *reply = remote_call(remote, PROTOCOL_INTERFACE ".CheckTrace", NULL,
					 REMOTE_QUERY_TIMEOUT_MS, error);

	*running = json_is_true(json_object_get(reply, "running"));
	return reply != NULL;
}

static struct call_table *stop_trace(struct remote *remote, GError **error)
{
	json_auto_t *reply = remote_call(remote, PROTOCOL_INTERFACE ".StopTrace", NULL,
					 REMOTE_QUERY_TIMEOUT_MS, error);
	struct call_table *table =
		reply ? call_table_from_json(json_object_get(reply, "calls"), error) : NULL;

	if (reply && !table)
		g_prefix_error(error,
			       "the daemon's table makes no sense; is it of profctl's version? ");
	return table;
}

static bool await_duration(struct remote *remote, const struct interrupts *interrupts,
			   uint64_t duration_ns, GError **error)
{
	int64_t start_us = g_get_monotonic_time();
	bool running = true, answered = true, interrupted = false;
	uint64_t done_ns = 0;

	while (running && !interrupted && done_ns < duration_ns) {
		int timeout_ms = (int)MIN((duration_ns - done_ns) / NS_PER_MS + 1, TICK_MS);

		progress_draw("Tracing", done_ns, duration_ns);
		interrupted = becomes_readable(interrupts->fd, timeout_ms);
		answered = check_trace(remote, &running, error);
		done_ns = (g_get_monotonic_time() - start_us) * 1000;
	}
	progress_erase();

	g_autofree char *elapsed = duration_format(done_ns);

	if (interrupted && answered)
		notice("interrupted after %s; this is what there is", elapsed);
	return answered;
}

/* The signals are caught from before the probes go in, so that none finds the table unread. */
static struct call_table *trace_process(struct remote *remote, const struct live_options *options,
					GError **error)
{
	struct interrupts interrupts;

	if (!interrupts_open(&interrupts, error))
		return NULL;

	bool traced = start_trace(remote, options, options->pid, error) &&
		      await_duration(remote, &interrupts, options->duration_ns, error);

	interrupts_close(&interrupts);
	return traced ? stop_trace(remote, error) : NULL;
}

/* Until the command ends, a signal comes or the time is up. The trace may end before any. */
static bool await_command(struct remote *remote, const struct child *child,
			  const struct interrupts *interrupts, const struct live_options *options,
			  GError **error)
{
	struct pollfd fds[] = {{child_get_fd(child), POLLIN}, {interrupts->fd, POLLIN}};
	int64_t deadline_us = g_get_monotonic_time() + (int64_t)(options->duration_ns / 1000);
	bool running = true;

	while (poll(fds, G_N_ELEMENTS(fds), TICK_MS) <= 0) {
		if (options->duration_ns && (!running || g_get_monotonic_time() >= deadline_us))
			return true;
		if (!running) {
			notice("tracing has ended, and %s runs on; Ctrl-C ends it and prints the "
			       "table",
			       options->command[0]);
			break;
		}
		if (!check_trace(remote, &running, error))
			return false;
	}
	interrupts_await_child(interrupts, child);
	return true;
}

static struct call_table *trace_command(struct remote *remote, const struct live_options *options,
					GError **error)
{
	const char *name = options->command[0];
	g_autoptr(child_t) child = child_new(options->command, environ, error);
	struct interrupts interrupts;

	if (!child || !hold_at_entry(child, name, error))
		return NULL;
	if (!start_trace(remote, options, child_get_pid(child), error) ||
	    !interrupts_open(&interrupts, error)) {
		hold_abandon(child);
		return NULL;
	}
	hold_resume(child);

	bool traced = await_command(remote, child, &interrupts, options, error);

	interrupts_close(&interrupts);
	child_report_end(child);
	return traced ? stop_trace(remote, error) : NULL;
}

static struct remote *connect_or_start(const char *socket_path, struct private_daemon **daemon,
				       GError **error)
{
	struct remote *remote;

	if (!remote_try_connect(socket_path, &remote, error) || remote)
		return remote;
	if (!private_daemon_can_stand_in(socket_path, false, error))
		return NULL;
	*daemon = private_daemon_start(&remote, 1, error);
	if (*daemon)
		notice("no daemon is listening on %s, so a private one traces", socket_path);
	return remote;
}

struct call_table *live_trace(const struct live_options *options, GError **error)
{
	struct private_daemon *daemon = NULL;
	struct remote *remote = connect_or_start(options->socket_path, &daemon, error);
	struct call_table *table = NULL;

	/* A daemon that hangs must show before any signal is held back. */
	if (remote && remote_ping(remote, error))
		table = (options->command ? trace_command : trace_process)(remote, options, error);
	remote_free(remote);
	private_daemon_free(daemon);
	return table;
}
