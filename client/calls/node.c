#include "client/calls/node.h"

#include "client/calls/node_script.h"
#include "client/calls/node_table.h"
#include "client/cli/errors.h"
#include "client/process/child.h"
#include "client/process/interrupts.h"
#include "client/runtimes/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE_MS 3000 /* before saying that the program has not answered */

/* What node_preload.js takes. Both ask for the counts. */
#define REQUEST_STOP "s"
#define REQUEST_INTERRUPTED "i"		/* and the program has caught a SIGINT */
#define REPLY_RESEND "{\"resend\":true" /* how a reply starts if that SIGINT is still owed */

enum {
	OURS,
	THEIRS
};

typedef struct run {
	struct child *child;
	char *script;
	int request[2];
	int reply[2];
	GByteArray *received;
	bool asked;
	bool interrupted;
	int signal_to_pass; /* once the counts are safe */
} run_t;

bool node_calls_wanted(char *const *argv)
{
	if (node_is_program(argv[0]))
		return true;

	g_autofree char *path = g_find_program_in_path(argv[0]);
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	char head[256] = "";

	if (fd < 0)
		return false;

	bool is_script = read(fd, head, sizeof(head) - 1) > 2 && g_str_has_prefix(head, "#!");

	close(fd);
	if (!is_script)
		return false;
	head[strcspn(head, "\n")] = '\0';

	g_auto(GStrv) words = g_strsplit_set(head + 2, " \t", -1);

	for (char **word = words; *word; word++) {
		if (node_is_program(*word))
			return true;
	}
	return false;
}

const char *node_calls_hint(pid_t pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *program = g_file_read_link(link, NULL);

	if (!program || !node_is_program(program))
		return NULL;
	return "in a running Node only native functions can be traced; to count JavaScript, start "
	       "it with: profctl calls -- node app.js";
}

static void close_end(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static void run_clear(struct run *run)
{
	for (int end = OURS; end <= THEIRS; end++) {
		close_end(&run->request[end]);
		close_end(&run->reply[end]);
	}
	/* The helper would too, but perhaps only after profctl has ended. */
	if (run->script && (!run->child || becomes_readable(child_get_fd(run->child), 0)))
		unlink(run->script);
	child_free(run->child);
	g_free(run->script);
	g_byte_array_unref(run->received);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(run_t, run_clear)

static bool open_channel(int ends[2], GError **error)
{
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
	    fcntl(ends[THEIRS], F_SETFD, 0) < 0)
		return fail(error, "cannot talk to Node: %s; raise the limit on open files",
			    g_strerror(errno));
	return true;
}

/* The script comes first, so that the user's own preloads are counted. */
static char **make_environment(const struct run *run)
{
	const char *own = g_getenv("NODE_OPTIONS");
	g_autoptr(GString) options = g_string_new("--require \"");
	g_autofree char *valid = own ? g_utf8_make_valid(own, -1) : NULL;
	struct stat reply = {0};

	for (const char *c = run->script; *c; c++)
		g_string_append_printf(options, "%s%c", strchr("\"\\", *c) ? "\\" : "", *c);
	g_string_append_printf(options, "\" %s", own ?: "");
	fstat(run->reply[THEIRS], &reply);

	json_auto_t *setup =
		json_pack("{s:i,s:{s:i,s:I},s:s?}", "request", run->request[THEIRS], "reply", "fd",
			  run->reply[THEIRS], "inode", (json_int_t)reply.st_ino, "options", valid);
	g_autofree char *text = json_dumps(setup, JSON_COMPACT);
	char **environment = g_environ_setenv(g_get_environ(), "NODE_OPTIONS", options->str, true);

	return g_environ_setenv(environment, "PROFCTL_CALLS", text, true);
}

/* Leaves the child held. */
static bool prepare(struct run *run, char *const *argv, GError **error)
{
	run->script = node_script_write(error);
	if (!run->script || !open_channel(run->request, error) || !open_channel(run->reply, error))
		return false;

	g_auto(GStrv) environment = make_environment(run);

	run->child = child_new(argv, environment, error);
	close_end(&run->request[THEIRS]);
	close_end(&run->reply[THEIRS]);
	return run->child && node_script_remove_after(run->script, child_get_fd(run->child), error);
}

static bool has_reply(const struct run *run)
{
	return run->received->len > 0 && run->received->data[run->received->len - 1] == '\n';
}

/* Takes what has come, without waiting. */
static bool receive(struct run *run, GError **error)
{
	uint8_t block[1 << 16];
	ssize_t size;

	while ((size = recv(run->reply[OURS], block, sizeof(block), MSG_DONTWAIT)) > 0) {
		if (run->received->len + (size_t)size > NODE_MAX_REPLY_BYTES)
			return fail(error,
				    "Node's counts take over %zu MiB; use a shorter --duration",
				    NODE_MAX_REPLY_BYTES >> 20);
		g_byte_array_append(run->received, block, size);
	}
	if (size == 0 || errno != EAGAIN)
		close_end(&run->reply[OURS]);
	return true;
}

static void ask(struct run *run, const char *request)
{
	send(run->request[OURS], request, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
	run->asked = true;
}

/* False if it is the second one, which gives up. */
static bool take_interrupt(struct run *run, const struct signalfd_siginfo *signal)
{
	bool is_first = !run->interrupted;
	/* The terminal signals its whole foreground group, so the command has had that one. */
	bool from_terminal = signal->ssi_code == SI_KERNEL;

	run->interrupted = true;
	run->signal_to_pass = from_terminal ? 0 : (int)signal->ssi_signo;
	ask(run, from_terminal ? REQUEST_INTERRUPTED : REQUEST_STOP);
	return is_first;
}

static int ms_until(int64_t deadline_us)
{
	return (int)CLAMP((deadline_us - g_get_monotonic_time()) / 1000, 0, INT_MAX);
}

/* Until the reply is whole, the program has ended, or the user gives up. */
static bool await_reply(struct run *run, const struct interrupts *interrupts, uint64_t duration_ns,
			GError **error)
{
	int64_t deadline_us =
		duration_ns ? g_get_monotonic_time() + (int64_t)(duration_ns / 1000) : INT64_MAX;
	struct signalfd_siginfo signal;

	while (!has_reply(run)) {
		struct pollfd fds[] = {{child_get_fd(run->child), POLLIN},
				       {run->reply[OURS], POLLIN},
				       {interrupts->fd, POLLIN}};
		bool had_asked = run->asked;
		bool is_late = poll(fds, G_N_ELEMENTS(fds), ms_until(deadline_us)) == 0 &&
			       ms_until(deadline_us) == 0;

		if (!receive(run, error))
			return false;
		if (interrupts_take(interrupts, &signal) && !take_interrupt(run, &signal))
			break;
		if (fds[0].revents)
			break;
		if (is_late && had_asked) {
			notice("waiting for Node, which may be in a blocking call; %s gives up",
			       run->interrupted ? "Ctrl-C" : "Ctrl-C twice");
			deadline_us = INT64_MAX;
		} else if (is_late) {
			ask(run, REQUEST_STOP);
		}
		if (run->asked && !had_asked)
			deadline_us = g_get_monotonic_time() + (int64_t)PATIENCE_MS * 1000;
	}
	return true;
}

/* A program that replied unasked is on its way out, or has had a SIGINT of its own. */
static void see_off(struct run *run)
{
	if (has_reply(run) && run->received->len > strlen(REPLY_RESEND) &&
	    memcmp(run->received->data, REPLY_RESEND, strlen(REPLY_RESEND)) == 0)
		run->signal_to_pass = SIGINT;
	if (run->signal_to_pass)
		kill(child_get_pid(run->child), run->signal_to_pass);
	if (run->interrupted || !run->asked)
		child_allow_to_end(run->child);
	child_report_end(run->child);
}

static bool execute(struct run *run, uint64_t duration_ns, GError **error)
{
	struct interrupts interrupts;

	if (!interrupts_open(&interrupts, error))
		return false;

	bool released = child_release(run->child, error);
	bool ok = released && await_reply(run, &interrupts, duration_ns, error);

	if (released)
		see_off(run);
	interrupts_close(&interrupts);
	return ok;
}

struct call_table *node_calls_run(char *const *argv, char *const *globs, uint64_t duration_ns,
				  GError **error)
{
	g_auto(run_t) run = {
		.request = {-1, -1}, .reply = {-1, -1}, .received = g_byte_array_new()};
	int64_t since_unix_ns = g_get_real_time() * 1000;

	if (!prepare(&run, argv, error) || !execute(&run, duration_ns, error))
		return NULL;
	if (!has_reply(&run)) {
		fail(error,
		     "%s gave no counts: it was killed, is blocked, or ran no script; end the "
		     "count earlier with --duration or Ctrl-C",
		     argv[0]);
		return NULL;
	}

	g_autoptr(GBytes) reply = g_bytes_new_static(run.received->data, run.received->len);
	struct call_table *table = node_table_read(reply, globs, error);

	if (!table)
		return NULL;
	table->pid = child_get_pid(run.child);
	table->comm = call_table_intern(table, runtime_program_name(argv[0]));
	table->since_unix_ns = since_unix_ns;
	return table;
}
