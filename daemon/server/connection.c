#include "daemon/server/connection.h"

#include "daemon/server/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_BYTES 4096
#define NO_DEADLINE (-1)

enum connection_state {
	CONNECTION_IDLE,    /* no byte of a request has come */
	CONNECTION_READING, /* some have */
	CONNECTION_PENDING, /* a whole request is buffered */
	CONNECTION_CALLING, /* the scheduler has the call */
	CONNECTION_WRITING,
	CONNECTION_CLOSED, /* but its call is still running */
};

struct connection {
	GSource source; /* its ready time is the state's deadline */
	void *fd_tag;
	int fd;
	const struct connection_host *host;
	struct peer peer;
	struct account *account;
	enum connection_state state;
	GByteArray *input;

	/* While the state is CALLING or CLOSED, these are the job's. */
	struct call call;
	struct job job;
	void *session;
	GBytes *reply;

	size_t sent_bytes;
	int64_t reply_deadline_us;
};

static int64_t from_now_us(unsigned int ms)
{
	return g_get_monotonic_time() + (int64_t)ms * 1000;
}

static void connection_enter(struct connection *connection, enum connection_state state,
			     GIOCondition events, int64_t deadline_us)
{
	connection->state = state;
	g_source_modify_unix_fd(&connection->source, connection->fd_tag, events);
	g_source_set_ready_time(&connection->source, deadline_us);
}

static void connection_free(struct connection *connection)
{
	if (connection->session)
		connection->host->service->session_free(connection->session);
	call_clear(&connection->call);
	g_clear_pointer(&connection->reply, g_bytes_unref);
	g_byte_array_unref(connection->input);
	account_release(connection->account);
	g_source_unref(&connection->source);
}

void connection_close(struct connection *connection)
{
	bool running = connection->state == CONNECTION_CALLING &&
		       !account_cancel(connection->account, &connection->job);

	if (connection->state == CONNECTION_WRITING)
		account_charge(connection->account, -(gssize)g_bytes_get_size(connection->reply));
	connection->state = CONNECTION_CLOSED;
	g_source_destroy(&connection->source);
	close(connection->fd);
	connection->host->closed(connection->host->data, connection);
	if (!running)
		connection_free(connection);
}

void connection_send_refusal(int fd, const struct service *service, const GError *error)
{
	g_autoptr(GBytes) reply = varlink_encode_error(service, error, NULL);

	send(fd, g_bytes_get_data(reply, NULL), g_bytes_get_size(reply), MSG_NOSIGNAL);
}

/* Hangs up, and tells the log why; and the client, unless that would land inside a reply. */
G_GNUC_PRINTF(3, 4)
static void connection_fail(struct connection *connection, enum varlink_error code,
			    const char *format, ...)
{
	const struct connection_host *host = connection->host;
	va_list arguments;

	va_start(arguments, format);
	g_autoptr(GError) error = g_error_new_valist(VARLINK_ERROR, code, format, arguments);
	va_end(arguments);

	host->complain(host->data, &connection->peer, error->message);
	if (connection->state != CONNECTION_WRITING)
		connection_send_refusal(connection->fd, host->service, error);
	connection_close(connection);
}

static void connection_fail_vanished(struct connection *connection)
{
	connection_fail(connection, VARLINK_ERROR_FAILED,
			"the client went away before it had its reply; keep the connection open "
			"until the reply's NUL byte, or call with \"oneway\"");
}

static const uint8_t *connection_find_request_end(const struct connection *connection)
{
	const GByteArray *input = connection->input;

	return input->len ? memchr(input->data, '\0', input->len) : NULL;
}

/* A buffered request waits for the loop's next round, so that a pipeline starves nobody. */
static void connection_await_request(struct connection *connection)
{
	const struct connection_timeouts *timeouts = &connection->host->timeouts;

	if (connection_find_request_end(connection))
		connection_enter(connection, CONNECTION_PENDING, 0, 0);
	else if (connection->input->len == 0)
		connection_enter(connection, CONNECTION_IDLE, G_IO_IN,
				 connection->session ? NO_DEADLINE
						     : from_now_us(timeouts->idle_ms));
	else if (connection->state != CONNECTION_READING)
		connection_enter(connection, CONNECTION_READING, G_IO_IN,
				 from_now_us(timeouts->stall_ms));
}

static void connection_await_room(struct connection *connection)
{
	int64_t stall_us = from_now_us(connection->host->timeouts.stall_ms);

	connection_enter(connection, CONNECTION_WRITING, G_IO_OUT,
			 MIN(stall_us, connection->reply_deadline_us));
}

static void connection_write(struct connection *connection)
{
	size_t size;
	const char *bytes = g_bytes_get_data(connection->reply, &size);
	ssize_t sent = send(connection->fd, bytes + connection->sent_bytes,
			    size - connection->sent_bytes, MSG_NOSIGNAL);

	if (sent < 0) {
		if (errno != EAGAIN && errno != EINTR)
			connection_fail_vanished(connection);
		return;
	}
	connection->sent_bytes += sent;
	if (connection->sent_bytes < size) {
		connection_await_room(connection);
		return;
	}
	g_clear_pointer(&connection->reply, g_bytes_unref);
	account_charge(connection->account, -(gssize)size);
	connection_await_request(connection);
}

/* Returns the method's answer, which has been encoded. */
static json_t *connection_run_call(struct connection *connection)
{
	json_t *answer;

	connection->reply = call_run(&connection->call,
				     account_get_limits(connection->account)->reply_bytes, &answer);
	return answer;
}

static void answer_free(void *answer)
{
	json_decref(answer);
}

static void connection_run_job(void *data)
{
	struct connection *connection = data;

	connection->job.remains = connection_run_call(connection);
}

static void connection_finish_call(void *data)
{
	struct connection *connection = data;

	if (connection->state == CONNECTION_CLOSED) {
		connection_free(connection);
		return;
	}
	call_clear(&connection->call);
	if (!connection->reply) {
		connection_await_request(connection);
		return;
	}
	account_charge(connection->account, (gssize)g_bytes_get_size(connection->reply));
	connection->sent_bytes = 0;
	connection->reply_deadline_us = from_now_us(connection->host->timeouts.call_ms);
	connection_await_room(connection);
}

static void connection_start_call(struct connection *connection)
{
	const struct connection_host *host = connection->host;
	struct call *call = &connection->call;
	size_t size = connection_find_request_end(connection) - connection->input->data;
	g_autoptr(GError) error = NULL;
	bool accepted = call_parse(call, (const char *)connection->input->data, size, &error);

	g_byte_array_remove_range(connection->input, 0, size + 1);
	if (g_error_matches(error, VARLINK_ERROR, VARLINK_ERROR_MALFORMED)) {
		/* There is no telling whether it wanted a reply, so later ones could be misread. */
		connection_fail(connection, VARLINK_ERROR_MALFORMED, "%s", error->message);
	} else if (!accepted) {
		if (!call->oneway)
			connection->reply =
				varlink_encode_error(host->service, error, call->culprit);
		connection_finish_call(connection);
	} else if (call->method->blocks) {
		connection_enter(connection, CONNECTION_CALLING, 0,
				 from_now_us(host->timeouts.call_ms));
		account_submit(connection->account, &connection->job);
	} else {
		json_decref(connection_run_call(connection));
		connection_finish_call(connection);
	}
}

static void connection_read(struct connection *connection)
{
	GByteArray *input = connection->input;
	uint8_t bytes[READ_BYTES];
	ssize_t size = recv(connection->fd, bytes,
			    MIN(sizeof(bytes), PROTOCOL_MAX_REQUEST_BYTES - input->len), 0);

	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (size > 0)
		g_byte_array_append(input, bytes, size);

	if (size <= 0 && input->len > 0)
		connection_fail(connection, VARLINK_ERROR_MALFORMED,
				"the connection ended in the middle of a request; end each request "
				"with a NUL byte");
	else if (size < 0)
		connection_fail_vanished(connection);
	else if (size == 0)
		connection_close(connection);
	else if (input->len == PROTOCOL_MAX_REQUEST_BYTES &&
		 !connection_find_request_end(connection))
		connection_fail(connection, VARLINK_ERROR_LIMIT,
				"the request is larger than the limit of %zu KiB; send a shorter "
				"one, ended by a NUL byte",
				PROTOCOL_MAX_REQUEST_BYTES >> 10);
	else
		connection_await_request(connection);
}

static void connection_time_out(struct connection *connection)
{
	const struct connection_timeouts *timeouts = &connection->host->timeouts;

	if (connection->state == CONNECTION_IDLE)
		connection_fail(connection, VARLINK_ERROR_LIMIT,
				"the connection was idle for %g s; connect again when there is "
				"something to ask",
				timeouts->idle_ms / 1000.0);
	else if (connection->state == CONNECTION_READING)
		connection_fail(
			connection, VARLINK_ERROR_LIMIT,
			"the request stalled, unfinished after %g s; send it whole, ended by "
			"a NUL byte",
			timeouts->stall_ms / 1000.0);
	else if (connection->state == CONNECTION_CALLING)
		connection_fail(connection, VARLINK_ERROR_LIMIT,
				"the query was not done after %g s; ask for fewer processes or a "
				"shorter period, or make fewer queries at once",
				timeouts->call_ms / 1000.0);
	else
		connection_fail(connection, VARLINK_ERROR_LIMIT,
				"the client stalled while reading its reply; read each reply as it "
				"comes, with no pause of %g s",
				timeouts->stall_ms / 1000.0);
}

static gboolean connection_dispatch(GSource *source, G_GNUC_UNUSED GSourceFunc callback,
				    G_GNUC_UNUSED void *data)
{
	struct connection *connection = (struct connection *)source;
	GIOCondition events = g_source_query_unix_fd(source, connection->fd_tag);
	int64_t deadline_us = g_source_get_ready_time(source);
	bool late = deadline_us != NO_DEADLINE && deadline_us <= g_source_get_time(source);

	if (connection->state == CONNECTION_PENDING)
		connection_start_call(connection);
	else if (late)
		connection_time_out(connection);
	else if (connection->state == CONNECTION_WRITING)
		connection_write(connection);
	else if (connection->state != CONNECTION_CALLING)
		connection_read(connection);
	else if (events && connection->call.oneway)
		connection_close(connection);
	else if (events)
		connection_fail_vanished(connection);
	return G_SOURCE_CONTINUE;
}

struct connection *connection_new(const struct connection_host *host, int fd,
				  const struct peer *peer, struct account *account)
{
	static const GSourceFuncs functions = {.dispatch = connection_dispatch};
	GSource *source = g_source_new((GSourceFuncs *)&functions, sizeof(struct connection));
	struct connection *connection = (struct connection *)source;

	connection->fd_tag = g_source_add_unix_fd(source, fd, G_IO_IN);
	connection->fd = fd;
	connection->host = host;
	connection->peer = *peer;
	connection->account = account;
	connection->input = g_byte_array_new();
	connection->call = (struct call){host->service, &connection->peer, &connection->session};
	connection->job = (struct job){connection_run_job, connection_finish_call, connection,
				       .free_remains = answer_free};
	connection_await_request(connection);
	g_source_attach(source, NULL);
	return connection;
}

const struct peer *connection_get_peer(const struct connection *connection)
{
	return &connection->peer;
}
