#include "symbolizer/fetch/fetcher.h"

#include "symbolizer/fetch/backlog.h"
#include "symbolizer/fetch/cache.h"
#include "symbolizer/fetch/download.h"
#include "symbolizer/fetch/service.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define FAILURE_LOG_INTERVAL_US (INT64_C(60) * G_USEC_PER_SEC)

struct fetcher {
	char *program;
	char *socket_path;
	char *urls;
	char *cache_dir;
	char *scratch_dir;
	size_t cache_bytes;
	unsigned int timeout_ms;
	int stop_fd;
	GThread *thread;
	int64_t quiet_until_us; /* the thread's own */

	GMutex lock; /* of what follows */
	GCond changed;
	struct backlog *backlog;
	bool stopping;
};

/* Of the daemon's own, only how to reach a server and whom to trust: no $DEBUGINFOD_URLS. */
static GStrv download_environment(void)
{
	static const char *const kept[] = {"http_proxy", "https_proxy",	  "HTTPS_PROXY", "no_proxy",
					   "NO_PROXY",	 "SSL_CERT_FILE", "SSL_CERT_DIR"};
	GStrv environment = g_new0(char *, 1);

	for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
		if (g_getenv(kept[i]))
			environment =
				g_environ_setenv(environment, kept[i], g_getenv(kept[i]), true);
	return environment;
}

/* The wait status of @pid, which is killed if its time runs out or the fetcher stops. */
static int fetcher_await(const struct fetcher *fetcher, pid_t pid)
{
	struct pollfd fds[] = {{pidfd_open(pid, 0), POLLIN}, {fetcher->stop_fd, POLLIN}};
	int status = 0;

	if (fds[0].fd >= 0) {
		TEMP_FAILURE_RETRY(poll(fds, G_N_ELEMENTS(fds), (int)fetcher->timeout_ms));
		close(fds[0].fd);
	}
	if (!fds[0].revents)
		kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return status;
}

static char *describe_failure(int wait_status, int stderr_fd)
{
	char line[200] = "";

	if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGKILL)
		return g_strdup("it took too long");
	if (WIFSIGNALED(wait_status))
		return g_strdup(g_strsignal(WTERMSIG(wait_status)));
	if (fcntl(stderr_fd, F_SETFL, O_NONBLOCK) < 0 ||
	    read(stderr_fd, line, sizeof(line) - 1) <= 0)
		return g_strdup(DOWNLOAD_PROGRAM " failed");
	return g_strescape(g_strchomp(line), NULL);
}

static bool fetcher_run_child(const struct fetcher *fetcher, const char *build_id, int draft_fd,
			      GError **error)
{
	g_autofree char *max_bytes = g_strdup_printf("%zu", fetcher->cache_bytes);
	const char *argv[] = {fetcher->program, build_id, max_bytes, fetcher->urls, NULL};
	g_auto(GStrv) environment = download_environment();
	int stderr_fd;
	GPid pid;

	if (!g_spawn_async_with_pipes_and_fds(
		    fetcher->scratch_dir, argv, (const char *const *)environment,
		    G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES, NULL, NULL, -1, draft_fd, -1,
		    NULL, NULL, 0, &pid, NULL, NULL, &stderr_fd, error))
		return false;

	int wait_status = fetcher_await(fetcher, pid);
	int status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : DOWNLOAD_FAILED;

	if (status != DOWNLOAD_DONE && status != DOWNLOAD_NOT_FOUND) {
		g_autofree char *cause = describe_failure(wait_status, stderr_fd);

		g_set_error_literal(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED, cause);
	}
	close(stderr_fd);
	return status == DOWNLOAD_DONE;
}

/* Where no server has the file, fails and leaves @error unset. */
static bool fetcher_download(const struct fetcher *fetcher, const char *build_id, int draft_fd,
			     GError **error)
{
	struct service_request request = {
		.socket_path = fetcher->socket_path,
		.build_id = build_id,
		.urls = fetcher->urls,
		.max_bytes = fetcher->cache_bytes,
		.timeout_ms = fetcher->timeout_ms,
		.stop_fd = fetcher->stop_fd,
	};

	return fetcher->socket_path ? service_download(&request, draft_fd, error)
				    : fetcher_run_child(fetcher, build_id, draft_fd, error);
}

static void fetcher_fetch(const struct fetcher *fetcher, const char *build_id, GError **error)
{
	if (debug_cache_has(fetcher->cache_dir, build_id))
		return;

	int draft_fd = debug_cache_open_draft(fetcher->cache_dir, error);

	if (draft_fd < 0)
		return;
	if (fetcher_download(fetcher, build_id, draft_fd, error) &&
	    debug_cache_commit_draft(fetcher->cache_dir, build_id, error)) {
		debug_cache_trim(fetcher->cache_dir, fetcher->cache_bytes);
		g_message("fetched the debug file of build ID %s", build_id);
	} else {
		debug_cache_discard_draft(fetcher->cache_dir);
	}
	close(draft_fd);
}

/* A server that is down fails every wish alike, so most failures are not worth a line. */
static void fetcher_log_failure(struct fetcher *fetcher, const char *build_id, const GError *error)
{
	int64_t now_us = g_get_monotonic_time();

	if (now_us < fetcher->quiet_until_us)
		return;
	fetcher->quiet_until_us = now_us + FAILURE_LOG_INTERVAL_US;
	g_message(
		"cannot fetch the debug file of build ID %s: %s; check the debuginfod settings in "
		"the configuration",
		build_id, error->message);
}

/* Waits for a wish. NULL once the fetcher is stopping. */
static char *fetcher_next(struct fetcher *fetcher)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fetcher->lock);

	while (!fetcher->stopping && !backlog_peek(fetcher->backlog))
		g_cond_wait(&fetcher->changed, &fetcher->lock);
	return fetcher->stopping ? NULL : g_strdup(backlog_peek(fetcher->backlog));
}

static void *fetcher_run(void *data)
{
	struct fetcher *fetcher = data;

	debug_cache_trim(fetcher->cache_dir, fetcher->cache_bytes);
	for (;;) {
		g_autofree char *build_id = fetcher_next(fetcher);
		g_autoptr(GError) error = NULL;

		if (!build_id)
			return NULL;
		fetcher_fetch(fetcher, build_id, &error);

		g_mutex_lock(&fetcher->lock);
		backlog_finish(fetcher->backlog, g_get_monotonic_time());
		bool stopping = fetcher->stopping;
		g_mutex_unlock(&fetcher->lock);

		if (error && !stopping)
			fetcher_log_failure(fetcher, build_id, error);
	}
}

static char *find_program(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *bin_dir = g_path_get_dirname(self ? self : "/");

	return g_canonicalize_filename("../" PROFD_LIBEXEC "/" DOWNLOAD_PROGRAM, bin_dir);
}

static bool fail_errno(GError **error, const char *action, const char *path, const char *remedy)
{
	int cause = errno;

	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause),
		    "cannot %s %s: %s; %s, or remove debuginfod_urls from the configuration",
		    action, path, g_strerror(cause), remedy);
	return false;
}

/* The scratch directory is lent to profd-fetch; its parent keeps others out. */
static bool fetcher_prepare(const struct fetcher *fetcher, GError **error)
{
	if (access(fetcher->program, X_OK) < 0)
		return fail_errno(error, "run", fetcher->program, "reinstall profd");
	if (g_mkdir_with_parents(fetcher->cache_dir, 0755) < 0)
		return fail_errno(error, "create", fetcher->cache_dir, "change --state-dir");
	if (g_mkdir_with_parents(fetcher->scratch_dir, 0700) < 0)
		return fail_errno(error, "create", fetcher->scratch_dir, "change --state-dir");
	return true;
}

struct fetcher *fetcher_new(const struct fetcher_options *options, GError **error)
{
	struct fetcher *fetcher = g_new0(struct fetcher, 1);

	fetcher->program = options->program ? g_strdup(options->program) : find_program();
	fetcher->socket_path = g_strdup(options->socket_path);
	fetcher->urls = g_strjoinv(" ", (char **)options->urls);
	fetcher->cache_dir = g_build_filename(options->state_dir, "debuginfod", NULL);
	fetcher->scratch_dir = g_build_filename(options->state_dir, "fetch", "scratch", NULL);
	fetcher->cache_bytes = options->cache_bytes;
	fetcher->timeout_ms = options->timeout_ms;
	fetcher->backlog = backlog_new();
	g_mutex_init(&fetcher->lock);
	g_cond_init(&fetcher->changed);

	fetcher->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (fetcher->stop_fd < 0)
		fail_errno(error, "create", "an eventfd", "raise the limit on open files");
	else if (fetcher_prepare(fetcher, error))
		fetcher->thread = g_thread_try_new("fetch", fetcher_run, fetcher, error);
	if (!fetcher->thread) {
		fetcher_free(fetcher);
		return NULL;
	}
	return fetcher;
}

void fetcher_free(struct fetcher *fetcher)
{
	if (!fetcher)
		return;
	if (fetcher->thread) {
		g_mutex_lock(&fetcher->lock);
		fetcher->stopping = true;
		g_cond_signal(&fetcher->changed);
		g_mutex_unlock(&fetcher->lock);
		eventfd_write(fetcher->stop_fd, 1);
		g_thread_join(fetcher->thread);
	}
	if (fetcher->stop_fd >= 0)
		close(fetcher->stop_fd);
	backlog_free(fetcher->backlog);
	g_cond_clear(&fetcher->changed);
	g_mutex_clear(&fetcher->lock);
	g_free(fetcher->program);
	g_free(fetcher->socket_path);
	g_free(fetcher->urls);
	g_free(fetcher->cache_dir);
	g_free(fetcher->scratch_dir);
	g_free(fetcher);
}

const char *fetcher_get_cache_dir(const struct fetcher *fetcher)
{
	return fetcher->cache_dir;
}

void fetcher_want(struct fetcher *fetcher, const char *build_id)
{
	g_mutex_lock(&fetcher->lock);
	if (backlog_add(fetcher->backlog, build_id, g_get_monotonic_time()))
		g_cond_signal(&fetcher->changed);
	g_mutex_unlock(&fetcher->lock);
}
