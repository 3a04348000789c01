/* profd: reads its command line and configuration, prepares the process, and runs the daemon. */
#include "daemon/daemon.h"
#include "daemon/priority.h"
#include "daemon/server/protocol.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_STATE_DIR "/var/lib/profd"
#define EXIT_USAGE 2
#define LARGE_BLOCK_BYTES (1 << 20)

static const char help_text[] =
	"Usage: profd [--socket PATH] [--state-dir DIR] [--config FILE] [--freq HZ]\n"
	"\n"
	"Samples every thread on this host, running or not, keeps a history of it, and answers\n"
	"profctl. It needs root or CAP_SYS_ADMIN, stays in the foreground and logs to stderr.\n"
	"SIGHUP makes it read its settings again.\n"
	"\n"
	"  --socket PATH     where to listen (" PROTOCOL_DEFAULT_SOCKET ")\n"
	"  --state-dir DIR   where to keep files (" DEFAULT_STATE_DIR ")\n"
	"  --config FILE     the settings (" CONFIG_DEFAULT_PATH ", which may be missing)\n"
	"  --freq HZ         samples per second on each CPU (99); overrides the settings\n"
	"  --on-demand       sample only what clients attach to, as profctl's private daemon\n"
	"  --check-config    report the first bad line of the settings, if any, and exit\n"
	"  -h, --help        print this and exit\n"
	"  --version         print the version and exit\n";

struct flags {
	char *socket_path;
	char *state_dir;
	char *config_path;
	char *frequency;
	gboolean on_demand;
	gboolean check_config;
	gboolean help;
	gboolean version;
};

static void flags_clear(struct flags *flags)
{
	g_free(flags->socket_path);
	g_free(flags->state_dir);
	g_free(flags->config_path);
	g_free(flags->frequency);
}

static bool flags_parse(struct flags *flags, int argc, char **argv, GError **error)
{
	const GOptionEntry entries[] = {
		{"socket", 0, 0, G_OPTION_ARG_FILENAME, &flags->socket_path},
		{"state-dir", 0, 0, G_OPTION_ARG_FILENAME, &flags->state_dir},
		{"config", 0, 0, G_OPTION_ARG_FILENAME, &flags->config_path},
		{"freq", 0, 0, G_OPTION_ARG_FILENAME, &flags->frequency},
		{"on-demand", 0, 0, G_OPTION_ARG_NONE, &flags->on_demand},
		{"check-config", 0, 0, G_OPTION_ARG_NONE, &flags->check_config},
		{"help", 'h', 0, G_OPTION_ARG_NONE, &flags->help},
		{"version", 0, 0, G_OPTION_ARG_NONE, &flags->version},
		{NULL},
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);

	g_option_context_set_help_enabled(context, false);
	g_option_context_add_main_entries(context, entries, NULL);
	if (!g_option_context_parse(context, &argc, &argv, error))
		return false;
	if (argc > 1) {
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "Unexpected argument %s",
			    argv[1]);
		return false;
	}
	if (g_strcmp0(flags->socket_path, "") == 0 || g_strcmp0(flags->state_dir, "") == 0) {
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "A path is empty");
		return false;
	}
	return true;
}

/* Criticals, which are our own bugs, and debugging lines keep GLib's form and its filter. */
static void log_line(const char *domain, GLogLevelFlags level, const char *message, void *data)
{
	if (level & (G_LOG_LEVEL_MESSAGE | G_LOG_LEVEL_WARNING))
		fprintf(stderr, "profd: %s\n", message);
	else
		g_log_default_handler(domain, level, message, data);
}

/* Otherwise a log line could go to whatever is opened first. */
static void fill_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			return;
}

static void set_own_attribute(const char *path, int value)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd >= 0) {
		dprintf(fd, "%d", value);
		close(fd);
	}
}

static void prepare_process(void)
{
	struct rlimit files;

	/*
	 * Other processes' stack bytes pass through this one's memory. A core_pattern that is a
	 * pipe ignores the limit, and a thread that takes on a target's rights can reset the flag.
	 */
	set_own_attribute("/proc/self/coredump_filter", 0);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

	/*
	 * Outside a CPU cgroup the scheduler shares by session, and each PostgreSQL backend has its
	 * own. This gives the daemon's about the share that it has as a service.
	 */
	if (getsid(0) == getpid())
		set_own_attribute("/proc/self/autogroup", -PRIORITY_STEPS);

	/* Only now, since it gives the files in /proc/self to root. */
	prctl(PR_SET_DUMPABLE, 0);

	/* Every mapped file and every client takes a descriptor. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

	/*
	 * Left alone, glibc raises both limits to suit the largest block ever freed. Each thread
	 * that has answered a query then keeps up to 64 MiB, which even malloc_trim() does not take
	 * back.
	 */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	mallopt(M_TRIM_THRESHOLD, LARGE_BLOCK_BYTES);
	/* A report's many small blocks would wait in the fast bins, and hold up the next one. */
	mallopt(M_MXFAST, 0);
	fill_standard_descriptors();
	umask(022);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
}

/* The flags override the file. */
static bool flags_apply(const struct flags *flags, struct config *config, GError **error)
{
	return !flags->frequency || config_set(config, "frequency", flags->frequency, error);
}

static struct config *load_config_again(const void *data, GError **error)
{
	const struct flags *flags = data;
	g_autoptr(config_t) config = config_load(flags->config_path, error);

	return config && flags_apply(flags, config, error) ? g_steal_pointer(&config) : NULL;
}

static int run(const struct flags *flags)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(config_t) config = config_load(flags->config_path, &error);
	const char *default_state_dir = flags->on_demand ? NULL : DEFAULT_STATE_DIR;
	struct daemon_options options = {
		.socket_path = flags->socket_path ? flags->socket_path : PROTOCOL_DEFAULT_SOCKET,
		.state_dir = flags->state_dir ? flags->state_dir : default_state_dir,
		.on_demand = flags->on_demand,
		.config = config,
		.load_config = load_config_again,
		.context = flags,
	};

	if (config && !flags_apply(flags, config, &error)) {
		g_message("--freq: %s", error->message);
		return EXIT_USAGE;
	}
	if (config && flags->check_config)
		return EXIT_SUCCESS;
	prepare_process();
	if (!config || !daemon_run(&options, &error)) {
		g_message("%s", error->message);
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	struct flags flags = {0};
	int status = EXIT_SUCCESS;

	g_log_set_default_handler(log_line, NULL);
	if (!flags_parse(&flags, argc, argv, &error)) {
		g_message("%s; see profd --help", error->message);
		status = EXIT_USAGE;
	} else if (flags.help) {
		fputs(help_text, stdout);
	} else if (flags.version) {
		puts("profd " PROFD_VERSION);
	} else {
		status = run(&flags);
	}
	flags_clear(&flags);
	return status;
}
