#include "client/serve/routes.h"

#include "client/cli/errors.h"
#include "client/render/render.h"
#include "client/serve/address.h"

#include <poll.h>

#define PROFILE_PATH "/debug/pprof/profile"
#define NOTE_INTERVAL_US (INT64_C(10) * G_USEC_PER_SEC)

static const struct route {
	const char *path;
	const char *type;
	const char *disposition;
	GBytes *(*answer)(const struct question *question, GError **error);
} table[] = {
	{PROFILE_PATH, "application/octet-stream", "attachment; filename=\"profile.pb.gz\"",
	 answer_profile},
	{"/metrics", "text/plain; version=0.0.4; charset=utf-8", NULL, answer_metrics},
};

static const struct route *find_route(const char *path)
{
	for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
		if (g_str_equal(table[i].path, path))
			return &table[i];
	return NULL;
}

static bool refuse(GError **error, int status, const char *message)
{
	g_set_error_literal(error, HTTP_ERROR, status, message);
	return false;
}

static bool routes_admit(const struct routes *routes, struct MHD_Connection *connection,
			 GError **error)
{
	const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
	const char *authorization =
		MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");

	if (routes->token)
		return token_accepts(routes->token, authorization) ||
		       refuse(error, MHD_HTTP_UNAUTHORIZED,
			      "the token is missing or wrong; send Authorization: Bearer TOKEN");
	/* A web page can read from loopback by pointing its own name there (DNS rebinding). */
	return !host || address_host_is_loopback(host) ||
	       refuse(error, MHD_HTTP_FORBIDDEN,
		      "the Host header is not localhost or a loopback address; use one of those, "
		      "or serve with --token-file");
}

struct gathering {
	GStrvBuilder *pairs;
	GError **error;
};

static enum MHD_Result gather_pair(void *data, enum MHD_ValueKind kind G_GNUC_UNUSED,
				   const char *name, size_t name_size, const char *value,
				   size_t value_size)
{
	const struct gathering *gathering = data;

	value = value ?: "";
	if (strlen(name) != name_size || strlen(value) != value_size) {
		g_set_error(gathering->error, HTTP_ERROR, MHD_HTTP_BAD_REQUEST,
			    "the parameter \"%s\" has a NUL in it; leave out the %%00", name);
		return MHD_NO;
	}
	/* A stray & leaves a pair that has neither. */
	if (*name || *value)
		g_strv_builder_add_many(gathering->pairs, name, value, NULL);
	return MHD_YES;
}

static GBytes *route_answer(const struct route *route, struct question question,
			    struct MHD_Connection *connection, GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, gather_pair,
				    &(struct gathering){builder, error});

	g_auto(GStrv) pairs = g_strv_builder_end(builder);

	question.pairs = pairs;
	return *error ? NULL : route->answer(&question, error);
}

struct header {
	const char *name;
	const char *value; /* NULL: it is left out */
};

/* @headers ends with one without a name. */
static enum MHD_Result queue(struct MHD_Connection *connection, unsigned int status,
			     const void *body, size_t size, const struct header *headers)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_MUST_COPY);

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, "Cache-Control", "no-store");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	for (; headers->name; headers++)
		if (headers->value)
			MHD_add_response_header(response, headers->name, headers->value);

	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

/* pprof shows the text of an error only if it has this type and X-Go-Pprof. */
static enum MHD_Result queue_error(struct MHD_Connection *connection, const GError *error)
{
	g_autofree char *safe = render_escape(error->message);
	g_autofree char *line = g_strconcat(safe, "\n", NULL);
	const struct header headers[] = {
		{"Content-Type", "text/plain; charset=utf-8"},
		{"X-Go-Pprof", "1"},
		{"Allow", error->code == MHD_HTTP_METHOD_NOT_ALLOWED ? "GET" : NULL},
		{"WWW-Authenticate",
		 error->code == MHD_HTTP_UNAUTHORIZED ? "Bearer realm=\"profd\"" : NULL},
		{NULL},
	};

	return queue(connection, error->code, line, strlen(line), headers);
}

/* Scrapers keep only the status, so the reason is logged too, though never in a flood. */
static void routes_note(struct routes *routes, const struct route *route, const GError *error)
{
	int64_t now_us = g_get_monotonic_time(), next_us = atomic_load(&routes->next_note_us);

	if (now_us >= next_us && atomic_compare_exchange_strong(&routes->next_note_us, &next_us,
								now_us + NOTE_INTERVAL_US))
		notice("%d for %s: %.300s", error->code, route->path, error->message);
}

static bool check_route(const struct route *route, const char *method, GError **error)
{
	if (!route)
		return refuse(error, MHD_HTTP_NOT_FOUND,
			      "there is no such page; use " PROFILE_PATH " or /metrics");
	return g_str_equal(method, MHD_HTTP_METHOD_GET) ||
	       refuse(error, MHD_HTTP_METHOD_NOT_ALLOWED, "there is no such method; use GET");
}

enum MHD_Result routes_respond(struct routes *routes, struct MHD_Connection *connection,
			       struct visitor *visitor, const char *method, const char *path)
{
	const struct route *route = find_route(path);
	g_autoptr(GError) error = NULL;
	g_autoptr(GBytes) body = NULL;

	if (routes_admit(routes, connection, &error) && check_route(route, method, &error))
		body = route_answer(route, (struct question){&routes->answers, visitor}, connection,
				    &error);
	if (body)
		return queue(connection, MHD_HTTP_OK, g_bytes_get_data(body, NULL),
			     g_bytes_get_size(body),
			     (struct header[]){{"Content-Type", route->type},
					       {"Content-Disposition", route->disposition},
					       {NULL}});
	if (route && poll(&(struct pollfd){visitor->fd, POLLRDHUP}, 1, 0) == 0)
		routes_note(routes, route, error);
	return queue_error(connection, error);
}
