#include "tests/unit/symbolizer/support.h"

#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

SCRATCH_SUITE(worker);

static pid_t worker_pid(const struct subject *self)
{
	return symbolizer_get_stats(self->symbolizer).worker_pid;
}

static void assert_confined(pid_t pid, int uid)
{
	shell("cd /proc/%d; grep -x 'Uid:.%d.%d.%d.%d' status; grep -x 'Seccomp:.2' status; "
	      "grep -x 'NoNewPrivs:.1' status; "
	      "test $(grep -cEx 'Cap(Inh|Prm|Eff|Amb):.0+' status) = 4; "
	      "test $(stat -c %%u status) != %d", /* as it would be were the worker dumpable */
	      pid, uid, uid, uid, uid, uid);
}

static bool exits_soon(int pidfd)
{
	return poll(&(struct pollfd){pidfd, POLLIN}, 1, 5000) == 1;
}

/* A stand-in for the worker, whose socket is descriptor 3. */
static struct subject *subject_with_script(const char *script, unsigned int timeout_ms)
{
	g_autofree char *text = g_strconcat("#!/bin/sh\n", script, "\n", NULL);

	cr_assert(
		g_file_set_contents_full("script", text, -1, G_FILE_SET_CONTENTS_NONE, 0755, NULL));
	return subject_new_with("script", (struct symbolizer_options){
						  .worker_path = "script",
						  .call_timeout_ms = timeout_ms,
					  });
}

static int layout_failure(struct subject *self)
{
	g_autoptr(GError) error = NULL;

	cr_assert_null(symbolizer_read_layout(self->symbolizer, &self->file, &error));
	cr_assert_eq(worker_pid(self), 0);
	return error->code;
}

Test(worker, can_open_no_socket_and_no_file)
{
	cr_assert_eq(shell_number("'" SANDBOX_PROBE "' unconfined || printf %%x $?"), 0x7f);
	cr_assert_eq(shell_number("'" SANDBOX_PROBE "' && echo 0 || printf %%x $?"), 0);
}

Test(worker, of_root_is_nobody_and_holds_nothing_but_its_socket)
{
	require_root();

	uint64_t probe = build_sample("gcc -g");
	g_autoptr(subject) self = subject_new("app");

	cr_assert_geq(dup(self->file.fd), 0); /* one that exec would not close */
	assert_chain(self, probe, FULL_CHAIN);
	assert_confined(worker_pid(self), 65534);
	shell("ls /proc/%d/fd | xargs | grep -xE '0 1 (2 )?3'", worker_pid(self));
}

static void become_capable_user(void)
{
	cap_t capabilities = cap_from_text("cap_dac_read_search,cap_sys_ptrace=eip");

	cr_assert(prctl(PR_SET_KEEPCAPS, 1) == 0 && setgroups(0, NULL) == 0 &&
		  setgid(UNPRIVILEGED_ID) == 0 && setuid(UNPRIVILEGED_ID) == 0 &&
		  cap_set_proc(capabilities) == 0 &&
		  cap_set_ambient(CAP_DAC_READ_SEARCH, CAP_SET) == 0 &&
		  cap_set_ambient(CAP_SYS_PTRACE, CAP_SET) == 0);
	cap_free(capabilities);
}

Test(worker, of_a_user_with_ambient_capabilities_has_none)
{
	require_root();

	uint64_t probe = build_sample("gcc -g");

	shell("objcopy --only-keep-debug app app.debug; strip app; cp '" WORKER "' worker; "
	      "objcopy --add-gnu-debuglink=app.debug app; chown -R %d .; chmod 600 app.debug",
	      UNPRIVILEGED_ID);
	become_capable_user();

	g_autoptr(subject) self =
		subject_new_with("app", (struct symbolizer_options){.worker_path = "worker"});

	assert_chain(self, probe, FULL_CHAIN);
	assert_confined(worker_pid(self), UNPRIVILEGED_ID);

	/* It cannot take on another user's identity, and must not lend that user its own. */
	self->file.uid = self->file.gid = UNPRIVILEGED_ID + 1;
	subject_switch(self, "app");
	assert_chain(self, probe, UNNAMED);
	shell("chmod 644 app.debug");
	subject_switch(self, "app");
	assert_chain(self, probe, FULL_CHAIN);
}

Test(worker, is_replaced_when_killed)
{
	uint64_t probe = build_sample("gcc -g");
	g_autoptr(subject) self = subject_new("app");

	cr_assert_eq(worker_pid(self), 0);
	for (unsigned int n_kills = 0; n_kills < 4; n_kills++) {
		assert_chain(self, probe, FULL_CHAIN);
		cr_assert_eq(symbolizer_get_stats(self->symbolizer).worker_restarts, n_kills);
		cr_assert_gt(worker_pid(self), 0);
		cr_assert_eq(kill(worker_pid(self), SIGKILL), 0);
	}
}

Test(worker, dies_with_its_parent_even_when_stopped)
{
	uint64_t probe = build_sample("gcc");
	g_autoptr(subject) self = subject_new("app");
	int pipe_fds[2];
	pid_t pid = 0;

	cr_assert(pipe(pipe_fds) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);

	pid_t parent = fork();

	if (parent == 0) {
		/* Or the kernel would hang up on the worker's orphaned process group. */
		setsid();
		pid = symbol_at(self, probe) ? worker_pid(self) : 0;
		if (write(pipe_fds[1], &pid, sizeof(pid)) > 0)
			pause();
		_exit(1);
	}
	cr_assert(read(pipe_fds[0], &pid, sizeof(pid)) > 0 && pid > 0 && parent > 0);

	int pidfd = pidfd_open(pid, 0);

	kill(pid, SIGSTOP);
	kill(parent, SIGKILL);
	waitpid(parent, NULL, 0);
	cr_assert(exits_soon(pidfd));
	waitpid(pid, NULL, 0);
}

Test(worker, lets_go_of_files_and_then_ends)
{
	uint64_t probe = build_sample("gcc -g");
	g_autoptr(subject) self = subject_new("app");

	assert_chain(self, probe, FULL_CHAIN);

	int pidfd = pidfd_open(worker_pid(self), 0);

	symbolizer_trim(self->symbolizer, 60000);
	cr_assert_neq(worker_pid(self), 0);
	symbolizer_forget(self->symbolizer, self->file.id);
	if (geteuid() == 0)
		shell("grep libelf /proc/%d/maps; ! grep $PWD/app /proc/%d/maps", worker_pid(self),
		      worker_pid(self));
	symbolizer_trim(self->symbolizer, 60000);
	cr_assert(worker_pid(self) == 0 && exits_soon(pidfd));
	assert_chain(self, probe, FULL_CHAIN);
	symbolizer_trim(self->symbolizer, 0);
	cr_assert_eq(worker_pid(self), 0);
	cr_assert_eq(symbolizer_get_stats(self->symbolizer).worker_restarts, 0);
}

Test(worker, that_is_missing_is_reported_at_once)
{
	g_autoptr(GError) error = NULL;

	cr_assert_null(
		symbolizer_new(&(struct symbolizer_options){.worker_path = "absent"}, &error));
	cr_assert(strstr(error->message, "absent"));
}

Test(worker, that_stalls_is_killed_and_its_file_given_up, .timeout = 30)
{
	g_autoptr(subject) self = subject_with_script("exec sleep 60", 50);

	cr_assert_eq(layout_failure(self), SYMBOLIZER_ERROR_TIMEOUT);
	assert_chain(self, 0, "failed");
	assert_chain(self, 0, "failed");
	cr_assert_eq(symbolizer_get_stats(self->symbolizer).worker_restarts, 3);
}

Test(worker, that_talks_nonsense_is_killed)
{
	static const char *const replies[] = {
		"\\7\\0\\0\\0\\377\\377\\377\\377",	    /* too long */
		"\\77\\0\\0\\0\\0\\0\\0\\0",		    /* of no type */
		"\\7\\0\\0\\0\\1\\0\\0\\0x",		    /* too short for a layout */
		"\\6\\0\\0\\0\\6\\0\\0\\0\\0\\0\\0\\0x\\0", /* an open that a layout has no use for
							     */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(replies); i++) {
		g_autofree char *script =
			g_strdup_printf("printf '%s' >&3; exec sleep 60", replies[i]);
		g_autoptr(subject) self = subject_with_script(script, 0);

		cr_assert_eq(layout_failure(self), SYMBOLIZER_ERROR_BAD_REPLY, "reply %zu", i);
	}
}

static void *interrupt_once_started(void *data)
{
	struct subject *self = data;

	while (!worker_pid(self))
		g_usleep(1000);
	symbolizer_interrupt(self->symbolizer);
	return NULL;
}

Test(worker, is_not_waited_for_after_an_interrupt, .timeout = 30)
{
	g_autoptr(subject) self = subject_with_script("exec sleep 60", 60000);
	GThread *thread = g_thread_new("interrupter", interrupt_once_started, self);

	cr_assert_eq(layout_failure(self), SYMBOLIZER_ERROR_INTERRUPTED);
	g_thread_join(thread);
	cr_assert_eq(layout_failure(self), SYMBOLIZER_ERROR_INTERRUPTED);
}
