#include "client/top/link.h"

#include "client/cli/errors.h"
#include "client/query/sampling.h"
#include "client/remote/private_daemon.h"
#include "daemon/profile/encoding.h"

struct top_link {
	const struct source *source;
	bool is_private;
	struct private_daemon *daemon;

	GMutex mutex; /* held to change what follows, and to read it from another thread */
	bool cancelled;
	struct remote *queries;
	/* A connection with a lease always covers all the time since, so it cannot serve both. */
	struct remote *lease;
};

struct top_link *top_link_new(const struct source *source, GError **error)
{
	struct remote *remote;

	if (!remote_try_connect(source->socket_path, &remote, error))
		return NULL;
	if (!remote && !private_daemon_can_stand_in(source->socket_path, source->needs_past, error))
		return NULL;

	struct top_link *link = g_new0(struct top_link, 1);

	g_mutex_init(&link->mutex);
	link->source = source;
	link->queries = remote;
	link->is_private = !remote;
	return link;
}

/* Returns false if the link has been cancelled. */
static bool link_replace(struct top_link *link, struct remote *queries, struct remote *lease)
{
	g_mutex_lock(&link->mutex);
	remote_free(link->queries);
	remote_free(link->lease);
	link->queries = queries;
	link->lease = lease;

	bool wanted = !link->cancelled;

	g_mutex_unlock(&link->mutex);
	return wanted;
}

void top_link_close(struct top_link *link)
{
	link_replace(link, NULL, NULL);
	private_daemon_free(g_steal_pointer(&link->daemon));
}

void top_link_free(struct top_link *link)
{
	if (!link)
		return;
	top_link_close(link);
	g_mutex_clear(&link->mutex);
	g_free(link);
}

bool top_link_is_private(const struct top_link *link)
{
	return link->is_private;
}

void top_link_cancel(struct top_link *link)
{
	g_mutex_lock(&link->mutex);
	link->cancelled = true;
	remote_interrupt(link->queries);
	remote_interrupt(link->lease);
	g_mutex_unlock(&link->mutex);
}

static bool link_open(struct top_link *link, GError **error)
{
	struct remote *remotes[2] = {NULL, NULL};

	if (!link_replace(link, NULL, NULL))
		return fail(error, "interrupted");
	if (link->is_private)
		link->daemon = private_daemon_start(remotes, G_N_ELEMENTS(remotes), error);
	else
		remotes[0] = remote_connect(link->source->socket_path, error);
	if (!remotes[0])
		return false;
	if (!link_replace(link, remotes[0], remotes[1]))
		return fail(error, "interrupted");
	return !link->is_private || sample_attach(link->lease, &link->source->selection, 0, error);
}

static json_t *link_ask(struct top_link *link, json_t *parameters, GError **error)
{
	if (!link->queries && !link_open(link, error)) {
		top_link_close(link);
		return NULL;
	}

	json_auto_t *reply = remote_call(link->queries, PROTOCOL_INTERFACE ".Report",
					 json_incref(parameters), REMOTE_QUERY_TIMEOUT_MS, error);
	json_t *report = json_object_get(reply, "report");

	if (reply && report_check(report, error))
		return json_incref(report);
	if (!g_error_matches(*error, CLIENT_ERROR, CLIENT_ERROR_NO_MATCH))
		top_link_close(link);
	return NULL;
}

json_t *top_link_report(struct top_link *link, const struct selection *selection,
			const struct report_options *options, GError **error)
{
	json_auto_t *parameters = json_pack("{s:o, s:o}", "selection", selection_to_json(selection),
					    "options", report_options_to_request(options));
	bool was_open = link->queries != NULL;
	GError *cause = NULL;
	json_t *report = link_ask(link, parameters, &cause);

	/* The daemon may only have restarted, or have hung up while profctl was suspended. */
	if (was_open && !link->queries) {
		g_clear_error(&cause);
		report = link_ask(link, parameters, &cause);
	}
	if (cause)
		g_propagate_error(error, cause);
	return report;
}

void top_link_keep_alive(struct top_link *link)
{
	if (link->daemon)
		json_decref(remote_call(link->queries, "org.varlink.service.GetInfo", NULL,
					REMOTE_QUERY_TIMEOUT_MS, NULL));
}
