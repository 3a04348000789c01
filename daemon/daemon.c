#include "daemon/daemon.h"

#include "daemon/server/listener.h"
#include "daemon/server/methods.h"
#include "daemon/server/server.h"
#include "daemon/watchdog.h"
#include "symbolizer/fetch/fetcher.h"
#include "symbolizer/pages.h"

#include <glib-unix.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#define STOP_GRACE_S 3
/* For the names of the last window. Past that it is written with those that there are. */
#define LAST_WINDOW_NS (1500 * NS_PER_MS)

struct daemon {
	const struct daemon_options *options;
	struct listener *listener;
	struct fetcher *fetcher;
	struct capture *capture;
	struct history *history;
	struct traces *traces;
	struct methods_context context;
	struct service service;
	struct server *server;
};

static gboolean on_stop_signal(void *loop)
{
	g_main_loop_quit(loop);
	return G_SOURCE_CONTINUE;
}

static bool daemon_start_fetcher(struct daemon *daemon, GError **error)
{
	const struct config *config = daemon->options->config;
	struct fetcher_options options = {
		.state_dir = daemon->options->state_dir,
		.urls = (const char *const *)config->debuginfod_urls,
		.cache_bytes = config->debuginfod_cache_bytes,
		.timeout_ms = config->debuginfod_timeout_s * 1000,
		.socket_path = g_getenv("PROFD_FETCH_SOCKET"),
	};

	if (!config->debuginfod_urls || daemon->options->on_demand)
		return true;
	daemon->fetcher = fetcher_new(&options, error);
	return daemon->fetcher != NULL;
}

static void want_debug_file(const char *build_id, void *fetcher)
{
	fetcher_want(fetcher, build_id);
}

static struct capture_options daemon_capture_options(const struct daemon *daemon,
						     const struct config *config)
{
	struct capture_options options = {
		.frequency_hz = config->frequency_hz,
		.sweep_hz = config->sweep_hz,
		.on_demand = daemon->options->on_demand,
		.record_command_lines = config->record_command_lines,
		.timeline_bytes = config->timeline_bytes,
		.filter_rules = config->filter_rules,
		.budgets = config->budgets,
		.wait_rules = (const char *const *)config->wait_rules,
		.pins = (const char *const *)config->pins,
		.debug_dirs = (const char *const *)config->debug_dirs,
	};

	if (daemon->fetcher) {
		options.debuginfod_cache = fetcher_get_cache_dir(daemon->fetcher);
		options.want_debug_file = want_debug_file;
		options.context = daemon->fetcher;
	}
	return options;
}

static bool daemon_start_capture(struct daemon *daemon, GError **error)
{
	struct capture_options options = daemon_capture_options(daemon, daemon->options->config);

	daemon->capture = capture_new(&options, error);
	return daemon->capture != NULL;
}

static struct history_options daemon_history_options(const struct daemon *daemon,
						     const struct config *config)
{
	bool is_kept = config->history && !daemon->options->on_demand;
	struct history_options options = {
		.directory = is_kept ? daemon->options->state_dir : NULL,
		.window_ns = config->history_window_ns,
		.max_age_ns = config->history_age_ns,
		.max_bytes = config->history_bytes,
	};

	return options;
}

static struct traces_options daemon_traces_options(const struct daemon *daemon,
						   const struct config *config)
{
	struct traces_options options = {
		.enabled = config->tracing,
		.max_traces = config->max_traces,
		.max_functions = config->trace_max_functions,
		.max_cost_percent = config->trace_max_cost_percent,
		.proc_root = "/proc",
		.capture = daemon->capture,
		.symbolizer.debug_dirs = (const char *const *)daemon->options->config->debug_dirs,
	};

	if (daemon->fetcher)
		options.symbolizer.debuginfod_cache = fetcher_get_cache_dir(daemon->fetcher);
	return options;
}

static struct server_options daemon_server_options(const struct config *config)
{
	struct server_options options;

	server_options_init(&options, config->client_timeout_s);
	options.privileged_group = config->group;
	return options;
}

static bool daemon_start_server(struct daemon *daemon, GError **error)
{
	int fd = listener_open(daemon->listener, error);
	struct server_options options = daemon_server_options(daemon->options->config);

	if (fd < 0)
		return false;
	daemon->context = (struct methods_context){daemon->history, daemon->traces};
	daemon->service = methods_service(&daemon->context);
	daemon->server = server_new(&daemon->service, fd, &options, error);
	return daemon->server != NULL;
}

static bool daemon_start(struct daemon *daemon, GError **error)
{
	daemon->listener = listener_claim(daemon->options->socket_path, error);
	if (!daemon->listener || !daemon_start_fetcher(daemon, error) ||
	    !daemon_start_capture(daemon, error))
		return false;

	struct history_options history = daemon_history_options(daemon, daemon->options->config);
	struct traces_options traces = daemon_traces_options(daemon, daemon->options->config);

	daemon->history = history_new(daemon->capture, &history);
	daemon->traces = traces_new(&traces);
	return daemon_start_server(daemon, error);
}

/* Nothing here can fail, so a reload is never half done. No part keeps a pointer into @config. */
static void daemon_reconfigure(struct daemon *daemon, const struct config *config)
{
	struct capture_options capture = daemon_capture_options(daemon, config);
	struct history_options history = daemon_history_options(daemon, config);
	struct traces_options traces = daemon_traces_options(daemon, config);
	struct server_options server = daemon_server_options(config);

	capture_reconfigure(daemon->capture, &capture);
	history_reconfigure(daemon->history, &history);
	traces_reconfigure(daemon->traces, &traces);
	server_reconfigure(daemon->server, &server);
}

static void daemon_reload(struct daemon *daemon)
{
	struct reload_status *status = &daemon->context.reloads;
	g_autoptr(GError) error = NULL;
	g_autoptr(config_t) config = daemon->options->load_config(daemon->options->context, &error);

	g_clear_pointer(&status->error, g_free);
	if (!config) {
		status->error = g_strdup(error->message);
		g_message("not reloaded, and the old settings still hold: %s", error->message);
		return;
	}
	daemon_reconfigure(daemon, config);
	status->count++;
	g_strfreev(status->needs_restart);
	status->needs_restart = config_list_restart_keys(daemon->options->config, config);

	g_autofree char *keys = g_strjoinv(", ", status->needs_restart);

	g_message("reloaded the settings%s%s", *keys ? "; restart profd to change " : "", keys);
}

/* Only systemd 253 and later read MONOTONIC_USEC. */
static gboolean on_reload_signal(void *daemon)
{
	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" G_GINT64_FORMAT, g_get_monotonic_time());
	daemon_reload(daemon);
	sd_notify(false, "READY=1");
	return G_SOURCE_CONTINUE;
}

/* A signal that comes during the start, or that the parent held back, is acted on by the loop. */
static void watch_signals(struct daemon *daemon, GMainLoop *loop)
{
	sigset_t none;

	g_unix_signal_add(SIGTERM, on_stop_signal, loop);
	g_unix_signal_add(SIGINT, on_stop_signal, loop);
	g_unix_signal_add(SIGHUP, on_reload_signal, daemon);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static void on_grace_over(G_GNUC_UNUSED int signal_number)
{
	static const char line[] = "profd: stopped, without waiting for work in progress\n";
	G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, line, sizeof(line) - 1);

	_exit(EXIT_SUCCESS);
}

static void daemon_stop(struct daemon *daemon)
{
	listener_free(daemon->listener);
	/* profctl lends a directory, and may not be alive to take it back. */
	if (daemon->options->on_demand && daemon->options->state_dir)
		rmdir(daemon->options->state_dir);

	/* Nothing interrupts the building of a huge report, and nobody is left to read it. */
	if (daemon->server) {
		signal(SIGALRM, on_grace_over);
		alarm(STOP_GRACE_S);
	}
	if (daemon->history)
		history_stop(daemon->history, LAST_WINDOW_NS);
	if (daemon->capture)
		capture_interrupt(daemon->capture);
	server_free(daemon->server);
	traces_free(daemon->traces);
	history_free(daemon->history);
	capture_free(daemon->capture);
	fetcher_free(daemon->fetcher);
	g_free(daemon->context.reloads.error);
	g_strfreev(daemon->context.reloads.needs_restart);
	alarm(0);
}

bool daemon_run(const struct daemon_options *options, GError **error)
{
	g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, false);
	struct daemon daemon = {.options = options};

	watch_signals(&daemon, loop);

	bool started = daemon_start(&daemon, error);

	if (started) {
		g_message("version " PROFD_VERSION " is sampling %sat %u Hz and listening on %s",
			  options->on_demand ? "on demand " : "", options->config->frequency_hz,
			  options->socket_path);
		sd_notify(false, "READY=1");

		struct watchdog *watchdog = watchdog_new(daemon.capture);

		if (!options->on_demand)
			pages_release_loaded(LOADED_PAGES_READ_ONLY);
		g_main_loop_run(loop);
		watchdog_free(watchdog);
		sd_notify(false, "STOPPING=1");
	}
	daemon_stop(&daemon);
	return started;
}
