/* The server and its clients share this thread: a client that waits turns the main loop. */
#include "daemon/server/listener.h"
#include "daemon/server/protocol.h"
#include "daemon/server/server.h"
#include "tests/unit/scratch.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

TestSuite(server, .timeout = 60);

#define SHORT_MS 50
#define LONG_MS 1000000
#define REPLY_LIMIT (4 << 20)

#define ECHO(value) "{\"method\": \"org.test.Echo\", \"parameters\": {\"value\": " value "}}"
#define FILL(size) "{\"method\": \"org.test.Fill\", \"parameters\": {\"size\": " size "}}"
#define BLOCK "{\"method\": \"org.test.Block\"}"
#define HOLD "{\"method\": \"org.test.Hold\"}"

struct rig {
	scratch_t *directory;
	struct sockaddr_un address;
	struct listener *listener;
	struct service service;
	struct server *server;
	int n_blocked;
	int may_end;
	int n_sessions;
	GString *log;
};

static json_t *run_echo(struct call *call, G_GNUC_UNUSED GError **error)
{
	return json_pack("{s:o?}", "value", json_deep_copy(call_get_parameter(call, "value")));
}

static json_t *run_fill(struct call *call, G_GNUC_UNUSED GError **error)
{
	g_autofree char *text =
		g_strnfill(json_integer_value(call_get_parameter(call, "size")), 'x');

	return json_pack("{s:s}", "value", text);
}

static json_t *run_hold(struct call *call, G_GNUC_UNUSED GError **error)
{
	struct rig *rig = call->service->context;

	g_atomic_int_inc(&rig->n_sessions);
	*call->session = rig;
	return json_object();
}

static json_t *run_block(struct call *call, GError **error)
{
	struct rig *rig = call->service->context;

	g_atomic_int_inc(&rig->n_blocked);
	while (!g_atomic_int_get(&rig->may_end))
		g_usleep(1000);
	return run_hold(call, error);
}

static void end_session(void *rig)
{
	g_atomic_int_add(&((struct rig *)rig)->n_sessions, -1);
}

static const struct method methods[] = {
	{"Echo", {"value"}, false, run_echo},
	{"Fill", {"size"}, true, run_fill},
	{"Hold", {NULL}, false, run_hold},
	{"Block", {NULL}, true, run_block},
};

static void record_log(G_GNUC_UNUSED const char *domain, GLogLevelFlags level, const char *message,
		       void *log)
{
	cr_expect_eq(level, G_LOG_LEVEL_MESSAGE, "%s", message);
	g_string_append_printf(log, "%s\n", message);
}

static struct rig *rig_new(struct connection_timeouts timeouts)
{
	struct user_limits limits = {4, 4, 1, 1, REPLY_LIMIT};
	struct server_options options = {PEER_NO_GROUP, timeouts, limits, limits};
	struct rig *rig = g_new0(struct rig, 1);

	rig->directory = scratch_new();
	rig->address.sun_family = AF_UNIX;
	g_snprintf(rig->address.sun_path, sizeof(rig->address.sun_path), "%s/s", rig->directory);
	rig->listener = listener_claim(rig->address.sun_path, NULL);
	rig->service =
		(struct service){"org.test", "", methods, G_N_ELEMENTS(methods), rig, end_session};
	rig->server = server_new(&rig->service, listener_open(rig->listener, NULL), &options, NULL);
	rig->log = g_string_new(NULL);
	g_log_set_default_handler(record_log, rig->log);
	return rig;
}

static struct rig *rig_new_patient(void)
{
	return rig_new((struct connection_timeouts){LONG_MS, LONG_MS, LONG_MS});
}

static void rig_free(struct rig *rig)
{
	g_atomic_int_set(&rig->may_end, true);
	server_free(rig->server);
	cr_expect_eq(rig->n_sessions, 0);
	listener_free(rig->listener);
	scratch_free(rig->directory);
	g_string_free(rig->log, true);
	g_free(rig);
}
typedef struct rig rig_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rig_t, rig_free)

static void turn_loop(void)
{
	if (!g_main_context_iteration(NULL, false))
		g_usleep(200);
}

static void await_log(const struct rig *rig, const char *text)
{
	while (!strstr(rig->log->str, text))
		turn_loop();
}

static void await_count(int *count, int value)
{
	while (g_atomic_int_get(count) != value)
		turn_loop();
}

static void send_bytes(int fd, const char *bytes, size_t size)
{
	cr_assert_eq(send(fd, bytes, size, MSG_NOSIGNAL), (ssize_t)size);
}

static void send_request(int fd, const char *request)
{
	send_bytes(fd, request, strlen(request) + 1);
}

/* @request may be NULL. */
static int dial(const struct rig *rig, const char *request)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	cr_assert_eq(connect(fd, (const struct sockaddr *)&rig->address, sizeof(rig->address)), 0);
	if (request)
		send_request(fd, request);
	return fd;
}

/* One message, or NULL at the end of the connection. */
static char *receive(int fd)
{
	g_autoptr(GString) text = g_string_new(NULL);
	char bytes[65536];

	for (;;) {
		ssize_t size = recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT | MSG_PEEK);

		if (size < 0 && errno == EAGAIN) {
			turn_loop();
			continue;
		}
		if (size <= 0)
			return NULL;

		const char *end = memchr(bytes, '\0', size);

		g_string_append_len(text, bytes, recv(fd, bytes, end ? end - bytes + 1 : size, 0));
		if (end)
			return g_string_free(g_steal_pointer(&text), false);
	}
}

static void expect_reply(int fd, const char *part)
{
	g_autofree char *reply = receive(fd);

	cr_assert(reply && strstr(reply, part), "%s is not in %.300s", part, reply);
}

static void expect_last_reply(int fd, const char *part)
{
	expect_reply(fd, part);
	cr_expect_null(receive(fd));
	close(fd);
}

Test(server, pipelined_calls_are_answered_in_order_and_oneway_ones_not_at_all)
{
	g_autoptr(rig_t) rig = rig_new_patient();
	int fd = dial(rig, FILL("3"));

	send_request(fd, "{\"method\": \"org.test.Fill\", \"oneway\": true}");
	send_request(fd, "{\"method\": \"org.test.Absent\", \"oneway\": true}");
	send_request(fd, ECHO("2"));
	shutdown(fd, SHUT_WR);
	expect_reply(fd, "{\"parameters\":{\"value\":\"xxx\"}}");
	expect_last_reply(fd, "{\"parameters\":{\"value\":2}}");
	cr_expect_str_empty(rig->log->str);
}

Test(server, a_request_may_come_a_byte_at_a_time)
{
	g_autoptr(rig_t) rig = rig_new_patient();
	int fd = dial(rig, NULL);

	for (size_t i = 0; i < sizeof(ECHO("1")); i++) {
		send_bytes(fd, &ECHO("1")[i], 1);
		turn_loop();
	}
	expect_reply(fd, "\"value\":1");
}

Test(server, a_wrong_name_is_blamed_and_the_connection_goes_on)
{
	g_autoptr(rig_t) rig = rig_new_patient();
	int fd = dial(rig, "{\"method\": \"org.other.Echo\"}");

	expect_reply(fd, "\"interface\":\"org.other\"");
	send_request(fd, "{\"method\": \"Echo\"}");
	expect_reply(fd, "\"method\":\"Echo\"");
	send_request(fd, "{\"method\": \"org.test.Echo\", \"parameters\": {\"valve\": 1}}");
	expect_reply(fd, "\"parameter\":\"valve\"");
	send_request(fd, ECHO("1"));
	expect_reply(fd, "\"value\":1");
}

Test(server, a_malformed_request_ends_the_connection)
{
	g_autoptr(rig_t) rig = rig_new_patient();
	g_autofree char *deep = g_strnfill(60000, '[');
	const char *const requests[] = {
		"",
		"[]",
		"{}",
		"\xff\xfe",
		"\033[2J",
		"{\"method\": 1}",
		"{\"method\": \"org.test.Echo\"} trailing",
		"{\"method\": \"org.test.Echo\", \"parameters\": []}",
		"{\"method\": \"org.test.Echo\", \"oneway\": 1}",
		"{\"method\": \"org.test.Echo\", \"upgrade\": true}",
		deep,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(requests); i++)
		expect_last_reply(dial(rig, requests[i]), "org.test.MalformedRequest");
	cr_expect_null(strpbrk(rig->log->str, "\033\xff"));
}

Test(server, the_limit_on_a_request_is_exact)
{
	g_autoptr(rig_t) rig = rig_new_patient();
	g_autofree char *longest =
		g_strdup_printf("%*s", (int)PROTOCOL_MAX_REQUEST_BYTES - 1, ECHO("1"));
	g_autofree char *too_long = g_strconcat(" ", longest, NULL);

	expect_reply(dial(rig, longest), "\"value\":1");
	expect_last_reply(dial(rig, too_long), "larger than the limit of 64 KiB");
}

Test(server, a_large_reply_arrives_whole_and_a_huge_one_is_refused)
{
	g_autoptr(rig_t) rig = rig_new_patient();
	int fd = dial(rig, FILL("4000000"));
	g_autofree char *reply = receive(fd);

	cr_expect_eq(strlen(reply), 4000000 + strlen("{\"parameters\":{\"value\":\"\"}}"));
	send_request(fd, FILL("5000000"));
	expect_reply(fd, "org.test.LimitExceeded");
}

Test(server, a_quick_call_passes_a_blocked_one)
{
	g_autoptr(rig_t) rig = rig_new_patient();
	int blocked = dial(rig, BLOCK);

	await_count(&rig->n_blocked, 1);
	expect_reply(dial(rig, ECHO("1")), "\"value\":1");
	g_atomic_int_set(&rig->may_end, true);
	expect_reply(blocked, "{\"parameters\":{}}");
}

Test(server, a_client_may_vanish_while_its_call_runs_or_waits)
{
	g_autoptr(rig_t) rig = rig_new_patient();
	int running = dial(rig, BLOCK);

	await_count(&rig->n_blocked, 1);
	close(dial(rig, BLOCK));
	await_log(rig, "went away");
	g_string_truncate(rig->log, 0);
	close(running);
	await_log(rig, "went away");

	g_atomic_int_set(&rig->may_end, true);
	expect_reply(dial(rig, FILL("1")), "\"x\"");
	cr_expect_eq(rig->n_blocked, 1, "the call that was waiting should never run");
	cr_expect_eq(rig->n_sessions, 0);
}

Test(server, a_stalled_request_is_cut_off)
{
	g_autoptr(rig_t) rig = rig_new((struct connection_timeouts){SHORT_MS, LONG_MS, LONG_MS});
	int fd = dial(rig, NULL);

	/* Progress does not put the deadline off. */
	while (send(fd, " ", 1, MSG_NOSIGNAL) == 1) {
		g_usleep(1000);
		turn_loop();
	}
	expect_last_reply(fd, "the request stalled");
}

Test(server, a_reader_that_stalls_is_cut_off_and_its_reply_is_not_held_against_its_user)
{
	g_autoptr(rig_t) rig = rig_new((struct connection_timeouts){SHORT_MS, LONG_MS, LONG_MS});

	for (int i = 0; i < 3; i++) {
		int fd = dial(rig, FILL("4000000"));

		g_string_truncate(rig->log, 0);
		await_log(rig, "stalled while reading");
		cr_expect_null(receive(fd));
		close(fd);
	}
}

Test(server, only_a_connection_with_a_session_may_idle)
{
	g_autoptr(rig_t) rig = rig_new((struct connection_timeouts){LONG_MS, 500, LONG_MS});
	int holder = dial(rig, HOLD);

	expect_reply(holder, "{}");
	expect_last_reply(dial(rig, NULL), "idle");
	cr_expect_eq(rig->n_sessions, 1);
	close(holder);
	await_count(&rig->n_sessions, 0);
}

Test(server, a_call_that_overruns_gets_an_error)
{
	g_autoptr(rig_t) rig = rig_new((struct connection_timeouts){LONG_MS, LONG_MS, SHORT_MS});

	expect_last_reply(dial(rig, BLOCK), "was not done after 0.05 s");
}

Test(server, one_connection_too_many_is_told_so_and_the_log_is_rationed)
{
	g_autoptr(rig_t) rig = rig_new_patient();

	for (int i = 0; i < 4; i++)
		dial(rig, NULL);
	for (int i = 0; i < 50; i++)
		expect_last_reply(dial(rig, NULL), "already has 4 connections");
	server_free(g_steal_pointer(&rig->server));

	g_auto(GStrv) lines = g_strsplit(g_strchomp(rig->log->str), "\n", -1);

	cr_assert_eq(g_strv_length(lines), 21);
	cr_expect_str_eq(lines[20], "30 more lines about clients were left out of the log");
}
