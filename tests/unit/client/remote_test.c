#include "client/cli/errors.h"
#include "client/remote/remote.h"

#include <criterion/criterion.h>
#include <sys/socket.h>
#include <unistd.h>

TestSuite(remote, .timeout = 60);

/* Calls a daemon that has sent @size bytes of @reply, and then hangs up or just hangs. */
static json_t *call(const char *reply, size_t size, bool hangs_up, GError **error)
{
	int fds[2];

	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
	cr_assert_eq(write(fds[1], reply, size), (ssize_t)size);
	if (hangs_up)
		close(fds[1]);

	g_autoptr(remote_t) remote = remote_new(fds[0], "the daemon");

	return remote_call(remote, "org.test.Method", NULL, 50, error);
}

static void expect_failure(const char *reply, size_t size, bool hangs_up, const char *part,
			   int status)
{
	g_autoptr(GError) error = NULL;

	cr_assert_null(call(reply, size, hangs_up, &error));
	cr_expect_not_null(strstr(error->message, part), "%s", error->message);
	cr_expect_eq(error_exit_status(error), status);
}

Test(remote, returns_the_parameters)
{
	static const char reply[] = "{\"parameters\": {\"n\": 7}}";
	json_auto_t *parameters = call(reply, sizeof(reply), false, NULL);

	cr_expect_eq(json_integer_value(json_object_get(parameters, "n")), 7);
}

Test(remote, a_daemon_that_hangs_or_dies_is_an_error)
{
	expect_failure("", 0, false, "did not answer within 0.05 s", 1);
	expect_failure("{\"para", 6, false, "did not answer", 1);
	expect_failure("", 0, true, "went away", 1);
	expect_failure("{\"para", 6, true, "went away", 1);
}

Test(remote, a_refusal_is_read_even_when_the_request_cannot_be_sent)
{
	static const char reply[] =
		"{\"error\": \"io.profd.LimitExceeded\", \"parameters\": {\"message\": \"full\"}}";

	expect_failure(reply, sizeof(reply), true, "full", 1);
}

Test(remote, no_match_has_its_own_exit_status)
{
	static const char reply[] =
		"{\"error\": \"io.profd.NoMatch\", \"parameters\": {\"message\": \"none\"}}";

	expect_failure(reply, sizeof(reply), false, "none", 3);
}

Test(remote, nonsense_is_called_that)
{
	static const char *const replies[] = {"", "HTTP/1.1 400", "[]", "{\"parameters\": 1}",
					      "{\"error\": \"a.B\"}"};

	for (size_t i = 0; i < G_N_ELEMENTS(replies); i++)
		expect_failure(replies[i], strlen(replies[i]) + 1, false, "makes no sense", 1);
}
