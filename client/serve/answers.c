#include "client/serve/answers.h"

#include "client/cli/errors.h"
#include "client/formats/pprof.h"
#include "client/query/sampling.h"
#include "client/remote/remote.h"
#include "client/serve/parameters.h"
#include "client/status/prometheus.h"
#include "daemon/profile/encoding.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MAX_PROFILES 32
#define N_TURNS 2 /* the daemon runs no more queries of one user at once */

/* Alloy asks for a second less than its interval, and Parca asks again once it has its answer. */
#define MAX_HOLE_US (INT64_C(3) * G_USEC_PER_SEC)

#define ON_CPU (1U << STATE_RUNNING | 1U << STATE_SPINNING)

G_DEFINE_QUARK(profctl_http_error, http_error)

struct scrape {
	const struct question *question;
	struct source *source;
	struct remote *remote;
	int64_t since_us, until_us; /* on the monotonic clock; 0 for a period of the past */
};

bool answers_open(struct answers *answers, const char *socket_path, GError **error)
{
	answers->socket_path = socket_path;
	answers->turns_fd = eventfd(N_TURNS, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC);
	return answers->turns_fd >= 0 ||
	       fail(error, "cannot create an eventfd: %s; raise the limit on open files",
		    g_strerror(errno));
}

void answers_close(const struct answers *answers)
{
	close(answers->turns_fd);
}

/* @remote may be NULL. */
static int choose_status(const struct remote *remote, const GError *cause)
{
	static const struct {
		const char *refusal;
		int status;
	} rows[] = {
		{PROTOCOL_INTERFACE ".PermissionDenied", MHD_HTTP_FORBIDDEN},
		{PROTOCOL_INTERFACE ".Failed", MHD_HTTP_INTERNAL_SERVER_ERROR},
		{"org.varlink.service.InvalidParameter", MHD_HTTP_BAD_REQUEST},
	};

	if (cause->domain == HTTP_ERROR)
		return cause->code;
	if (cause->domain != CLIENT_ERROR)
		return MHD_HTTP_INTERNAL_SERVER_ERROR;
	if (cause->code == CLIENT_ERROR_USAGE)
		return MHD_HTTP_BAD_REQUEST;
	if (cause->code == CLIENT_ERROR_NO_MATCH)
		return MHD_HTTP_NOT_FOUND;
	for (size_t i = 0; remote && i < G_N_ELEMENTS(rows); i++)
		if (g_strcmp0(remote_get_refusal(remote), rows[i].refusal) == 0)
			return rows[i].status;
	return MHD_HTTP_SERVICE_UNAVAILABLE;
}

static void translate_error(const struct remote *remote, const GError *cause, GError **error)
{
	if (cause)
		g_set_error_literal(error, HTTP_ERROR, choose_status(remote, cause),
				    cause->message);
}

static struct remote *connect_for(const struct question *question, GError **error)
{
	struct remote *remote = remote_connect(question->answers->socket_path, error);

	if (remote)
		remote_call_for(remote, question->visitor->fd);
	return remote;
}

/* Until @until_us, or until @fd, which may be -1, is readable. */
static bool scrape_await(const struct scrape *scrape, int fd, int64_t until_us, GError **error)
{
	struct pollfd fds[] = {{scrape->question->visitor->fd, POLLRDHUP}, {fd, POLLIN}};

	for (int64_t now_us; (now_us = g_get_monotonic_time()) < until_us;)
		if (poll(fds, G_N_ELEMENTS(fds), (int)((until_us - now_us) / 1000) + 1) > 0)
			break;
	return !fds[0].revents || fail(error, "the client has hung up");
}

/* The daemon samples all the time, so a scrape needs nothing of it until its period is over. */
static bool scrape_let_time_pass(struct scrape *scrape, const char *query, GError **error)
{
	const struct visitor *visitor = scrape->question->visitor;
	pid_t daemon_pid = remote_get_peer_pid(scrape->remote);
	struct selection *selection = &scrape->source->selection;

	if (g_strcmp0(query, visitor->last_query) == 0 &&
	    scrape->since_us - visitor->last_until_us <= MAX_HOLE_US)
		scrape->since_us = visitor->last_until_us;
	g_clear_pointer(&scrape->remote, remote_free);
	if (!scrape_await(scrape, -1, scrape->until_us, error))
		return false;
	scrape->remote = connect_for(scrape->question, error);
	if (!scrape->remote)
		return false;
	/* Its history would answer in whole windows, which reach outside the period. */
	if (remote_get_peer_pid(scrape->remote) != daemon_pid)
		return fail(error, "the daemon was restarted during the period; ask again");

	/* The wall clock may have been set meanwhile. */
	int64_t offset_us = g_get_real_time() - g_get_monotonic_time();

	selection->since_unix_ns = (scrape->since_us + offset_us) * 1000;
	selection->until_unix_ns = (scrape->until_us + offset_us) * 1000;
	return true;
}

static bool scrape_sample(struct scrape *scrape, const char *query, GError **error)
{
	const struct source *source = scrape->source;

	if (!source->duration_ns)
		return true;
	if (source->frequency_hz &&
	    !sample_attach(scrape->remote, &source->selection, source->frequency_hz, error))
		return false;
	scrape->since_us = g_get_monotonic_time();
	scrape->until_us = scrape->since_us + (int64_t)(source->duration_ns / 1000);
	return source->frequency_hz ? scrape_await(scrape, -1, scrape->until_us, error)
				    : scrape_let_time_pass(scrape, query, error);
}

static struct profile *scrape_ask(const struct scrape *scrape, const struct selection *selection,
				  GError **error)
{
	json_auto_t *reply =
		remote_call(scrape->remote, PROTOCOL_INTERFACE ".GetProfile",
			    json_pack("{s:o}", "selection", selection_to_json(selection)),
			    REMOTE_QUERY_TIMEOUT_MS, error);

	return reply ? profile_from_json(json_object_get(reply, "profile"), error) : NULL;
}

/* A service that was idle has an empty profile. Only one that was not there is an error. */
static struct profile *scrape_fetch(const struct scrape *scrape, GError **error)
{
	struct selection who = scrape->source->selection;
	g_autoptr(GError) cause = NULL;
	struct profile *profile = scrape_ask(scrape, &who, &cause);

	if (!g_error_matches(cause, CLIENT_ERROR, CLIENT_ERROR_NO_MATCH)) {
		if (cause)
			g_propagate_error(error, g_steal_pointer(&cause));
		return profile;
	}
	who.states = 0;
	who.focus = who.skip = NULL;
	who.totals_only = true;

	g_autoptr(profile_t) totals = scrape_ask(scrape, &who, error);

	if (!totals)
		return NULL;
	profile = profile_new();
	profile_set_info(profile, profile_get_info(totals));
	return profile;
}

static GBytes *encode(const struct profile *profile, uint32_t states, GError **error)
{
	struct format_options options = {.cpu_only = !(states & ~ON_CPU)};
	char *bytes = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&bytes, &size);
	bool encoded = out && pprof_export(profile, &options, out, error);
	bool whole = out && !ferror(out);

	if (out && fclose(out) != 0)
		whole = false;
	if (encoded && whole)
		return g_bytes_new_with_free_func(bytes, size, free, bytes);
	if (!*error)
		fail(error, "out of memory; choose a shorter period, or fewer processes");
	free(bytes);
	return NULL;
}

static GBytes *scrape_take_turn(const struct scrape *scrape, GError **error)
{
	int turns_fd = scrape->question->answers->turns_fd;
	int64_t deadline_us = g_get_monotonic_time() + PROTOCOL_CALL_TIMEOUT_MS * INT64_C(1000) / 2;

	for (eventfd_t turn; eventfd_read(turns_fd, &turn) < 0;) {
		if (g_get_monotonic_time() >= deadline_us) {
			fail(error, "other requests take too long; try again later");
			return NULL;
		}
		if (!scrape_await(scrape, turns_fd, deadline_us, error))
			return NULL;
	}

	struct profile *profile = scrape_fetch(scrape, error);
	GBytes *body = profile ? encode(profile, scrape->source->selection.states, error) : NULL;

	profile_free(profile);
	eventfd_write(turns_fd, 1);
	return body;
}

static GBytes *scrape_run(struct scrape *scrape, GError **error)
{
	struct visitor *visitor = scrape->question->visitor;
	struct selection *selection = &scrape->source->selection;
	g_autofree char *query = g_strjoinv("\n", (char **)scrape->question->pairs);

	/* At this path, tools expect a profile of the CPU. */
	selection->states = selection->states ?: 1U << STATE_RUNNING;
	scrape->remote = connect_for(scrape->question, error);
	if (!scrape->remote || !scrape_sample(scrape, query, error))
		return NULL;

	GBytes *body = scrape_take_turn(scrape, error);

	if (body) {
		g_free(visitor->last_query);
		visitor->last_query = g_steal_pointer(&query);
		visitor->last_until_us = scrape->until_us;
	}
	return body;
}

GBytes *answer_profile(const struct question *question, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(source_t) source = parameters_read(question->pairs, &cause);
	struct scrape scrape = {question, source};
	bool has_room = atomic_fetch_add(&question->answers->n_profiles, 1) < MAX_PROFILES;
	GBytes *body = source && has_room ? scrape_run(&scrape, &cause) : NULL;

	if (source && !has_room)
		g_set_error(&cause, HTTP_ERROR, MHD_HTTP_TOO_MANY_REQUESTS,
			    "%d profiles are in progress already; try again later", MAX_PROFILES);
	translate_error(scrape.remote, cause, error);
	remote_free(scrape.remote);
	atomic_fetch_sub(&question->answers->n_profiles, 1);
	return body;
}

GBytes *answer_metrics(const struct question *question, GError **error)
{
	if (question->pairs[0]) {
		g_set_error(error, HTTP_ERROR, MHD_HTTP_BAD_REQUEST,
			    "there is no parameter \"%s\"; /metrics takes none",
			    question->pairs[0]);
		return NULL;
	}

	g_autoptr(GError) cause = NULL;
	g_autoptr(remote_t) remote = connect_for(question, &cause);
	json_auto_t *status = remote ? remote_get_status(remote, &cause) : NULL;
	char *text = status ? status_to_prometheus(status) : NULL;

	translate_error(remote, cause, error);
	return text ? g_bytes_new_take(text, strlen(text)) : NULL;
}
