#include "daemon/daemon.h"

#include "daemon/server/listener.h"
#include "daemon/server/methods.h"
#include "daemon/server/server.h"
#include "daemon/watchdog.h"
#include "symbolizer/fetch/fetcher.h"

#include <glib-unix.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#define STOP_GRACE_S 3
/* For the names of the last window. Past that it is written with those that there are. */
#define LAST_WINDOW_NS (3 * STORE_SECOND_NS / 2)

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};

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

static bool is_ignored(int signal_number)
{
	struct sigaction action;

	return sigaction(signal_number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* A signal that comes during the start, or that the parent held back, is acted on by the loop. */
static void watch_signals(GMainLoop *loop)
{
	sigset_t none;

	for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
		bool nohup = stop_signals[i] == SIGHUP && is_ignored(SIGHUP);

		if (!nohup)
			g_unix_signal_add(stop_signals[i], on_stop_signal, loop);
	}
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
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
		.wait_rules = (const char *const *)config->wait_rules,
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

static void daemon_start_history(struct daemon *daemon)
{
	const struct config *config = daemon->options->config;
	bool is_kept = config->history && !daemon->options->on_demand;
	struct history_options options = {
		.directory = is_kept ? daemon->options->state_dir : NULL,
		.window_ns = config->history_window_ns,
		.max_age_ns = config->history_age_ns,
		.max_bytes = config->history_bytes,
	};

	daemon->history = history_new(daemon->capture, &options);
}

static void daemon_start_traces(struct daemon *daemon)
{
	const struct config *config = daemon->options->config;
	struct traces_options options = {
		.enabled = config->tracing,
		.max_traces = config->max_traces,
		.max_functions = config->trace_max_functions,
		.max_cost_percent = config->trace_max_cost_percent,
		.proc_root = "/proc",
		.symbolizer.debug_dirs = (const char *const *)config->debug_dirs,
	};

	if (daemon->fetcher)
		options.symbolizer.debuginfod_cache = fetcher_get_cache_dir(daemon->fetcher);
	daemon->traces = traces_new(&options);
}

static bool daemon_start_server(struct daemon *daemon, GError **error)
{
	int fd = listener_open(daemon->listener, error);
	struct server_options options;

	if (fd < 0)
		return false;
	server_options_init(&options, daemon->options->config->client_timeout_s);
	options.privileged_group = daemon->options->config->group;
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
	daemon_start_history(daemon);
	daemon_start_traces(daemon);
	return daemon_start_server(daemon, error);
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

	/* Nothing interrupts the building of a huge report, and by now nobody is left to read it.
	 */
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
	if (daemon->capture)
		capture_free(daemon->capture);
	fetcher_free(daemon->fetcher);
	alarm(0);
}

bool daemon_run(const struct daemon_options *options, GError **error)
{
	g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, false);
	struct daemon daemon = {.options = options};

	watch_signals(loop);

	bool started = daemon_start(&daemon, error);

	if (started) {
		g_message("version " PROFD_VERSION " is sampling %sat %u Hz and listening on %s",
			  options->on_demand ? "on demand " : "", options->config->frequency_hz,
			  options->socket_path);
		sd_notify(false, "READY=1");

		struct watchdog *watchdog = watchdog_new(daemon.capture);

		g_main_loop_run(loop);
		watchdog_free(watchdog);
		sd_notify(false, "STOPPING=1");
	}
	daemon_stop(&daemon);
	return started;
}
