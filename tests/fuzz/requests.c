/*
 * What a client sends, through a real connection and the real methods; or the configuration file.
 * A fixed profile stands for the daemon's history, and no lease or trace is granted.
 */
#include "daemon/config.h"
#include "daemon/profile/encoding.h"
#include "daemon/profile/filter.h"
#include "daemon/server/methods.h"
#include "daemon/server/server.h"
#include "tests/fuzz/support/profiles.h"

#include <sys/socket.h>
#include <unistd.h>

#define MAX_INPUT_BYTES (64 << 10) /* which a socket takes without blocking */

static void check_selection(const struct selection *selection)
{
	json_t *json = selection_to_json(selection);
	struct selection read;

	CHECK(selection_from_json(json, &read, NULL));

	json_t *again = selection_to_json(&read);

	CHECK(json_equal(json, again));
	json_decref(json);
	json_decref(again);
	selection_clear(&read);
}

typeof(history_query) __wrap_history_query;
struct profile *__wrap_history_query(struct history *history G_GNUC_UNUSED,
				     const struct selection *selection,
				     const struct viewer *viewer G_GNUC_UNUSED,
				     const struct capture_lease *lease G_GNUC_UNUSED,
				     GError **error)
{
	g_autoptr(profile_t) profile = sample_profile();

	check_selection(selection);
	return profile_filter(profile, selection, error);
}

typeof(history_query_moment) __wrap_history_query_moment;
struct profile *__wrap_history_query_moment(struct history *history G_GNUC_UNUSED,
					    const struct selection *selection G_GNUC_UNUSED,
					    const struct viewer *viewer G_GNUC_UNUSED,
					    GArray **testimonies, GError **error G_GNUC_UNUSED)
{
	*testimonies = NULL;
	return sample_profile();
}

typeof(history_read_run) __wrap_history_read_run;
bool __wrap_history_read_run(struct history *history G_GNUC_UNUSED, struct store_cursor after,
			     bool partial G_GNUC_UNUSED, struct store_run *run,
			     GError **error G_GNUC_UNUSED)
{
	*run = (struct store_run){g_array_new(false, false, sizeof(struct store_source)),
				  .place = after};
	return true;
}

typeof(capture_query) __wrap_capture_query;
struct profile *__wrap_capture_query(struct capture *capture G_GNUC_UNUSED,
				     const struct capture_request *request G_GNUC_UNUSED,
				     GError **no_match G_GNUC_UNUSED)
{
	return sample_profile();
}

typeof(history_get_capture) __wrap_history_get_capture;
struct capture *__wrap_history_get_capture(const struct history *history G_GNUC_UNUSED)
{
	return NULL;
}

typeof(capture_get_exclusions) __wrap_capture_get_exclusions;
void __wrap_capture_get_exclusions(struct capture *capture G_GNUC_UNUSED,
				   const struct viewer *viewer G_GNUC_UNUSED,
				   struct capture_exclusions *exclusions)
{
	*exclusions = (struct capture_exclusions){0};
}

typeof(capture_attach) __wrap_capture_attach;
struct capture_lease *__wrap_capture_attach(struct capture *capture G_GNUC_UNUSED,
					    const struct selection *selection,
					    const struct viewer *viewer, unsigned int frequency_hz,
					    GError **error)
{
	check_selection(selection);
	CHECK(frequency_hz <= (viewer->privileged ? CAPTURE_MAX_HZ : METHODS_ORDINARY_MAX_HZ));
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_LIMIT, "no lease");
	return NULL;
}

typeof(trace_start) __wrap_trace_start;
struct trace *__wrap_trace_start(struct traces *traces G_GNUC_UNUSED,
				 const struct trace_request *request, GError **error)
{
	CHECK(request->pid > 0 && request->globs[0]);
	CHECK(g_strv_length(request->globs) <= TRACES_MAX_GLOBS);
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH, "no process");
	return NULL;
}

static json_t *run_nothing(struct call *call G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	return json_object();
}

/* All run in this thread, so that a run can be repeated. Those without parameters parse nothing. */
static struct method *methods_adapt(const struct service *service)
{
	struct method *methods = g_memdup2(service->methods, service->n_methods * sizeof(*methods));

	for (size_t i = 0; i < service->n_methods; i++) {
		methods[i].blocks = false;
		if (!methods[i].parameters[0])
			methods[i].run = run_nothing;
	}
	return methods;
}

static void check_complaint(void *data G_GNUC_UNUSED, const struct peer *peer G_GNUC_UNUSED,
			    const char *message)
{
	for (; *message; message++)
		CHECK(g_ascii_isprint(*message));
}

static void note_closed(void *is_closed, struct connection *connection G_GNUC_UNUSED)
{
	*(bool *)is_closed = true;
}

/* Its threads stay idle, and would be slow to start for each input. */
static struct scheduler *get_scheduler(const struct server_options *options)
{
	static struct scheduler *scheduler;

	if (!scheduler)
		scheduler = scheduler_new(&options->privileged, &options->ordinary, NULL);
	return scheduler;
}

static GByteArray *converse(const struct service *service, bool privileged, struct cursor input)
{
	struct peer peer = {1, !privileged, !privileged, privileged};
	GByteArray *replies = g_byte_array_new();
	struct server_options options;
	bool is_closed = false;
	int fds[2];

	server_options_init(&options, 600);

	struct connection_host host = {service, options.timeouts, check_complaint, note_closed,
				       &is_closed};

	CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0);
	CHECK(write(fds[0], input.next, input.left) == (ssize_t)input.left);
	shutdown(fds[0], SHUT_WR);
	connection_new(&host, fds[1], &peer, scheduler_admit(get_scheduler(&options), &peer, NULL));
	while (!is_closed) {
		char bytes[4096];

		g_main_context_iteration(NULL, true);
		for (ssize_t size; (size = read(fds[0], bytes, sizeof(bytes))) > 0;)
			payload_add(replies, bytes, size);
	}
	close(fds[0]);
	return replies;
}

/* Each request gets one well-formed reply at most, and so does an unfinished one. */
static void check_replies(struct cursor requests, struct cursor replies)
{
	while (replies.left) {
		json_t *reply = json_loads(cursor_string(&replies), 0, NULL);
		const json_t *parameters = json_object_get(reply, "parameters");

		CHECK(requests.left && json_is_object(parameters));
		CHECK(!json_object_get(reply, "error") ||
		      json_string_length(json_object_get(parameters, "message")));
		cursor_string(&requests);
		json_decref(reply);
	}
}

static void read_config(struct cursor input)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(config_t) config =
		config_parse((const char *)input.next, input.left, "in", &error);

	check_outcome(config, error);
	CHECK(!config || (config->frequency_hz >= 1 && config->frequency_hz <= CAPTURE_MAX_HZ));
	CHECK(!error || g_str_has_prefix(error->message, "in"));
}

void fuzz_run(unsigned int choices, struct cursor input)
{
	if (choose(&choices, 2))
		return read_config(input);
	input.left = MIN(input.left, MAX_INPUT_BYTES);

	struct methods_context context = {0};
	struct service service = methods_service(&context);
	g_autofree struct method *methods = methods_adapt(&service);

	service.methods = methods;

	g_autoptr(GByteArray) replies = converse(&service, !choose(&choices, 2), input);

	check_replies(input, array_cursor(replies));
}

void fuzz_write_seeds(const char *directory)
{
	g_autoptr(GBytes) config = sample_read("profd.conf");
	g_autoptr(GBytes) requests = sample_read("requests.jsonl");
	struct cursor text = bytes_cursor(requests);
	g_autofree char *all = g_strndup((const char *)text.next, text.left);

	seed_write(directory, 1, bytes_cursor(config));
	for (char *line = all, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		seed_write(directory, 0, cursor_over(line, end + 1 - line));
	}
	seed_write(directory, 2, cursor_over(all, text.left));
}
